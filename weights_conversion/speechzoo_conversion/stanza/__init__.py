"""Stanza's packages: a catalogue, and one file for each processor and for what they share."""

from typing import TYPE_CHECKING

from speechzoo.lazy import lazy_exports

if TYPE_CHECKING:
    from speechzoo_conversion.stanza.converter import convert

__all__ = ["convert"]
__getattr__ = lazy_exports(__name__, {"convert": "converter"})
