"""Stanza. Start at `model`; `graphs` declares what is exported."""
