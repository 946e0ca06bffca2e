"""Opus in WebM and MP4 as the reference decoder gives it, which browsers and libsndfile use.

FFmpeg's own decoder gives other samples for speech at low bitrates, which moves quality scores.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

DECODER = "libopus"
_RATE = 48_000


def decoder_options(stream: Any) -> dict[str, str]:
    """For floats, and for timestamps that count what is skipped."""
    return {"request_sample_fmt": "flt", "pkt_timebase": str(stream.time_base)}


def with_whole_lead_in(av: Any, packets: Iterator[Any], head: bytes | None) -> Iterator[Any]:
    """A track's packets from its start, so that no less is skipped than its `OpusHead` says.

    For a source below 48 kHz, FFmpeg 5 wrote too short a lead-in into the container.
    """
    first = next(packets)
    lead_in = Fraction(int.from_bytes((head or b"")[10:12], "little"), _RATE)
    if first.pts is not None and -first.pts * first.time_base <= lead_in:
        bare = av.Packet(bytes(first))  # It lacks the container's count of samples to skip.
        bare.pts, bare.time_base = first.pts, first.time_base
        first = bare
    yield first
    yield from packets
