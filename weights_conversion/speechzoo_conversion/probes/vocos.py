"""The released path of `speechzoo_conversion.vocos.probes`."""

from speechzoo_conversion.vocos.probes import probes

__all__ = ["probes"]
