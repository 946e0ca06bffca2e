"""The bounds that keep time linear and memory constant. `docs/stanza.md` states them."""

LONGEST_WORD = 1000
"""Characters. The networks read a longer word as `PLACEHOLDER`, as in the original."""

PLACEHOLDER = "<UNK>"

LONGEST_CONTEXT = 10_000
"""Words. A longer sentence stays whole, but is tagged in stretches of this length."""

PASSAGE = 1 << 18
"""Characters that are held at a time, and so the longest possible sentence or token."""
