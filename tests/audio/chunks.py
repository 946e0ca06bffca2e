"""Cutting a recording into the chunks of a live stream."""

import itertools

from hypothesis import strategies as st

# Empty and tiny chunks among ordinary ones, so that an example does not take thousands of calls.
CHUNK_SIZES = st.builds(
    lambda small, large: [*small, large],
    st.lists(st.integers(0, 600), max_size=4),
    st.integers(400, 30_000),
)


def chunked(samples, sizes):
    """Consecutive pieces, whose lengths go round `sizes`."""
    chunks, position = [], 0
    for size in itertools.cycle(sizes):
        if position >= len(samples):
            return chunks
        chunks.append(samples[position : position + size])
        position += size
