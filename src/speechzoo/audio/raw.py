"""PCM with no header, read as it arrives from a microphone or another program."""

import contextlib
import io
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from speechzoo.audio.arrays import MAX_CHANNELS, pcm_to_float
from speechzoo.audio.decoder import Samples, check_sample_rate
from speechzoo.audio.refusals import no_samples, unusable
from speechzoo.audio.sources import Excerpt
from speechzoo.errors import AudioError, OptionError

SAMPLE_FORMATS = {"s16le": "<i2", "s32le": "<i4", "f32le": "<f4", "u8": "u1"}
"""By ffmpeg's names."""

_MOST_BYTES = 1 << 16
_HEADER_BYTES = 8
# Not the two-byte marks in `signatures`, with which quiet samples can begin.
_HEADER = re.compile(
    rb"""RIF[FX] | RF64 | fLaC | OggS | FORM | \.snd | caff | NIST_1A
    | ID3[\2-\4]      # MP3
    | ....ftyp        # MP4, M4A
    | \x1aE\xdf\xa3   # WebM
    """,
    re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True)
class RawPcm:
    """What a header would have said. Channels are interleaved."""

    sample_rate: int
    channels: int = 1
    sample_format: str = "s16le"

    def __post_init__(self) -> None:
        check_sample_rate(self.sample_rate)
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise OptionError(
                "`channels` must be from 1 to {most}, not {given}.",
                most=MAX_CHANNELS,
                given=self.channels,
                option="channels",
            )
        if self.sample_format not in SAMPLE_FORMATS:
            raise OptionError(
                "`sample_format` must be one of {choices}, not {given!r}.",
                choices=", ".join(SAMPLE_FORMATS),
                given=self.sample_format,
                option="sample_format",
            )

    def chunks(self, audio: Excerpt) -> Iterator[Samples]:
        """`[samples, channels]` of whatever has arrived, never waiting for more. `-` is stdin."""
        path = audio.source
        if not isinstance(path, str) or (audio.start, audio.end, audio.channels) != (None,) * 3:
            raise AudioError("Raw PCM must be a whole file or a pipe, not a part of one.")
        name = "standard input" if path == "-" else audio.name or path
        dtype = np.dtype(SAMPLE_FORMATS[self.sample_format])
        frame_bytes = dtype.itemsize * self.channels
        held, has_begun = b"", False
        with _opened(path) as file:
            while data := file.read1(_MOST_BYTES):
                held += data
                if not has_begun and len(held) < _HEADER_BYTES:
                    continue
                if not has_begun and _HEADER.match(held):
                    raise AudioError(
                        "{path} has a header, so it is not raw PCM. Leave out `sample_rate`, or "
                        "send it raw: arecord -t raw, or ffmpeg -f s16le.",
                        path=name,
                        option="sample_rate",
                    )
                has_begun = True
                whole = len(held) - len(held) % frame_bytes
                yield pcm_to_float(np.frombuffer(held[:whole], dtype)).reshape(-1, self.channels)
                held = held[whole:]
        if not has_begun:
            raise no_samples(name)
        if held:
            raise AudioError(
                "{path} ends in mid-sample. Check `sample_format` and `channels`.",
                path=name,
                option="sample_format",
            )


def _opened(path: str) -> contextlib.AbstractContextManager[io.BufferedIOBase]:
    if path == "-":
        if sys.stdin.isatty():
            raise AudioError("Standard input is a terminal. Pipe raw PCM in.")
        return contextlib.nullcontext(cast("io.BufferedIOBase", sys.stdin.buffer))
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise unusable(path, f"cannot be read: {error.strerror}. Check the path.") from error
