"""The released path of `speechzoo_conversion.stanza.probes`."""

from speechzoo_conversion.stanza.probes import probes

__all__ = ["probes"]
