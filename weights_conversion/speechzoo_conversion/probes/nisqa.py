"""The released path of `speechzoo_conversion.nisqa.probes`."""

from speechzoo_conversion.nisqa.probes import probes

__all__ = ["probes"]
