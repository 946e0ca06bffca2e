"""The released path of `speechzoo_conversion.stanza.reference`."""

from speechzoo_conversion.stanza.reference import Reference

__all__ = ["Reference"]
