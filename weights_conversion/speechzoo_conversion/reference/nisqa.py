"""The released path of `speechzoo_conversion.nisqa.reference`."""

from speechzoo_conversion.nisqa.reference import Reference

__all__ = ["Reference"]
