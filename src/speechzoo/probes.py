"""The public path of `speechzoo.bundle.probes`."""

from speechzoo.bundle.probes import Observation, Probe

__all__ = ["Observation", "Probe"]
