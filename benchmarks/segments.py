"""Segments of compressed shards and of long recordings, whose cost must not grow with the file."""

import io
import itertools
import tarfile
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile

from benchmarks.harness import Bench, Result
from speechzoo.audio import builtin_speech, read_audio, resample
from speechzoo.audio.decoder import Samples
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.lists import ListOptions

_RATE = 48_000
_MEMBER_SECONDS = 15
_SEGMENT_SECONDS = 3
_NOTE = "Listing and reading alone, with no model and no start-up."
_CODECS = {"m4a": "aac", "mp3": "libmp3lame"}

Start = tuple[str, float]
"""A recording, as a list names it, and the second at which a segment of it begins."""


def run(bench: Bench) -> Iterator[Result]:
    few, many = (_shard(bench.scratch / f"{count}.tar.gz", count) for count in (10, 100))
    for order, arrange in (("in order", list), ("shuffled", _shuffled)):
        yield bench.longer(
            f"{len(many):,} segments of a .tar.gz shard, {order}",
            f"{len(few)} segments of a tenth of it",
            *(_reading(bench, arrange(starts)) for starts in (few, many)),
            at_most=11,
            note=_NOTE,
        )
    for suffix, codec in _CODECS.items():
        short, long = (_spread(bench.scratch / f"{s}.{suffix}", codec, s) for s in (1800, 18_000))
        yield bench.longer(
            f"300 segments of an .{suffix} of 5 hours",
            "30 minutes",
            *(_reading(bench, starts) for starts in (short, long)),
            rounds=3,
            at_most=1.3 if suffix == "m4a" else None,
            note=_NOTE,
        )


def _reading(bench: Bench, starts: list[Start]) -> Callable[[], None]:
    """What a run does with a list of these segments, but for the model."""
    path = bench.scratch / f"{starts[0][0].partition('/')[0]}.csv"
    lines = (f"{name},{start:.2f},{_SEGMENT_SECONDS}\n" for name, start in starts)
    path.write_text("path,offset,duration\n" + "".join(lines))

    def read() -> None:
        path.with_suffix("").touch()  # A changed file, so that no round gains from the one before.
        with Inputs() as inputs:
            inputs.add_arguments([str(path)], ListOptions())
            seconds = sum(read_audio(item.audio).duration for item in inputs)
        if round(seconds) != len(starts) * _SEGMENT_SECONDS:
            raise RuntimeError(f"{path} gave {seconds} s.")

    return read


def _shuffled(starts: list[Start]) -> list[Start]:
    return [starts[index] for index in np.random.default_rng(0).permutation(len(starts))]


def _speech(seconds: int) -> Samples:
    speech = read_audio(builtin_speech())
    return np.resize(resample(speech.samples, speech.sample_rate, _RATE), seconds * _RATE)


def _shard(path: Path, count: int) -> list[Start]:
    """Write a shard of FLAC files, and give the segments that fill them."""
    file = io.BytesIO()
    soundfile.write(file, _speech(_MEMBER_SECONDS), _RATE, format="FLAC")
    with tarfile.open(path, "w:gz", compresslevel=1) as shard:
        for index in range(count):
            member = tarfile.TarInfo(f"{index}.flac")
            member.size = len(file.getvalue())
            shard.addfile(member, io.BytesIO(file.getvalue()))
    starts = range(0, _MEMBER_SECONDS, _SEGMENT_SECONDS)
    return [(f"{path.name}/{index}.flac", start) for index in range(count) for start in starts]


def _spread(path: Path, codec: str, seconds: int) -> list[Start]:
    """Write a recording by repeating the packets of a short one, and give segments all over it."""
    with av.open(path, "w") as container:
        stream: Any = container.add_stream(codec, rate=_RATE, layout="mono", bit_rate=32_000)
        frame = av.AudioFrame.from_ndarray(_speech(8)[None], format="flt", layout="mono")
        frame.sample_rate = _RATE
        packets = itertools.cycle([bytes(packet) for packet in stream.encode(frame)])
        for pts in range(0, seconds * _RATE, stream.frame_size):
            packet = av.Packet(next(packets))
            packet.stream, packet.time_base = stream, Fraction(1, _RATE)
            packet.pts = packet.dts = pts
            packet.duration = stream.frame_size
            container.mux(packet)
    return [(path.name, start) for start in np.linspace(0, seconds - 2 * _SEGMENT_SECONDS, 300)]
