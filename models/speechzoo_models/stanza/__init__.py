"""Stanza. Start at `model`; `graphs` declares what is exported."""

from speechzoo_models.stanza.graphs import Stanza

__all__ = ["Stanza"]
