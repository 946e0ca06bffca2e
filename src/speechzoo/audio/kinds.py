"""Every kind of audio input, opened as the recording that it stands for."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np

from speechzoo.audio.arrays import ArrayDecoder, frames_of
from speechzoo.audio.decoder import KEPT_VALUES, SAMPLE_RATES, Decoder, Limit, Samples, is_whole
from speechzoo.audio.refusals import no_samples, no_such_track
from speechzoo.audio.sources import AudioSource, Excerpt
from speechzoo.audio.stretch import StretchDecoder, check_times
from speechzoo.errors import AudioError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_NO_EXCERPT = Excerpt("")
"""Chooses no stretch, channel or track, and gives no name."""


@dataclass(frozen=True, eq=False)
class Audio:
    """A decoded clip: mono float32 `samples` with a full scale of 1, and a `name` for messages."""

    samples: Samples
    sample_rate: int
    name: str = "the audio array"
    start: float = 0.0
    """Where it begins in its recording, in seconds. Times in results count from the recording."""

    @property
    def duration(self) -> float:
        """The length in seconds."""
        return len(self.samples) / self.sample_rate


AudioLike: TypeAlias = (
    "str | os.PathLike[str] | bytes | IO[bytes] | Audio | AudioSource | Excerpt"
    " | Mapping[str, object] | ArrayLike"
)
"""A path, an encoded file as bytes or a file object, an array of samples, or a dictionary with
`array` and `sample_rate` (or `sampling_rate`). torchcodec's `AudioDecoder` works too."""


@dataclass(frozen=True)
class Recording:
    """The chosen stretch and channels of one track, ready to decode."""

    decoder: Decoder
    name: str
    start: float
    channels: Sequence[int]
    """Their numbers in the file."""
    limit: Limit


@contextlib.contextmanager
def open_recording(
    audio: AudioLike,
    sample_rate: int | None,
    track: int | None,
    start: float | None,
    end: float | None,
    limit: Limit,
) -> Iterator[Recording]:
    """`start` and `end` count from the beginning of `audio`, which may itself be an excerpt."""
    check_times(start, end)
    excerpt = audio if isinstance(audio, Excerpt) else _NO_EXCERPT
    given_rate = None if sample_rate is None else _as_hertz(sample_rate)
    source, sample_rate = _unwrapped(audio, given_rate)
    name = excerpt.name or (audio.name if isinstance(audio, Audio) else _name_of(source))
    track = excerpt.track if track is None else track
    is_cut = any(time is not None for time in (start, end, excerpt.start, excerpt.end))
    with contextlib.ExitStack() as stack:
        decoder = _decoder_of(source, sample_rate, name, track, Limit() if is_cut else limit, stack)
        rate = decoder.sample_rate
        _check_rate(name, rate, sample_rate)
        channels = excerpt.channels or range(decoder.channels)
        offset = audio.start if isinstance(audio, Audio) else 0.0
        if (excerpt.start, excerpt.end, excerpt.channels) != (None, None, None):
            decoder = StretchDecoder(decoder, name, excerpt.start, excerpt.end, excerpt.channels)
            offset += decoder.first / rate
        if (start, end) != (None, None):
            decoder = StretchDecoder(decoder, name, start, end)
            offset += decoder.first / rate
        if _is_short_stretch(decoder):
            decoder = _in_memory(decoder)
            stack.close()  # Its file's index can serve the next segment while this one is open.
        if decoder.frames == 0:
            raise no_samples(name)
        limit.check(name, (decoder.frames or 0) / rate, is_exact=True)
        yield Recording(decoder, name, offset, channels, limit)


def _is_short_stretch(decoder: Decoder) -> bool:
    """Of a recording that states no exact length, as those that PyAV reads."""
    if not isinstance(decoder, StretchDecoder) or decoder.frames is not None:
        return False
    return decoder.most_frames * decoder.channels <= KEPT_VALUES


def _in_memory(decoder: Decoder) -> ArrayDecoder:
    nothing = np.zeros((0, decoder.channels), np.float32)
    frames = np.concatenate([nothing, *decoder.chunks(KEPT_VALUES)])
    return ArrayDecoder(frames, decoder.sample_rate)


def _unwrapped(audio: Any, sample_rate: int | None) -> tuple[Any, int | None]:
    """The file or array inside a wrapper, and the rate that is stated for it."""
    if isinstance(audio, Excerpt):
        return audio.source, sample_rate
    if isinstance(audio, Audio):
        stated, audio = audio.sample_rate, audio.samples
    elif hasattr(audio, "get_all_samples"):  # torchcodec's AudioDecoder, as from `datasets` 4.
        decoded = audio.get_all_samples()
        stated, audio = decoded.sample_rate, decoded.data
    elif isinstance(audio, Mapping):
        stated, audio = audio.get("sample_rate", audio.get("sampling_rate")), _content(audio)
    else:
        return audio, sample_rate
    if stated is None:
        return audio, sample_rate
    rate = _as_hertz(stated)
    _check_rate(_name_of(audio), rate, sample_rate)
    return audio, rate


def _content(audio: Mapping[str, object]) -> object:
    """A dictionary's audio, as Hugging Face's datasets hold it, decoded or not."""
    for key in ("array", "bytes", "path"):
        if audio.get(key) is not None:
            return audio[key]
    raise AudioError(
        "Audio in a dictionary needs the keys 'array' and 'sample_rate' (or 'sampling_rate'), "
        f"but its keys are {list(audio)}."
    )


def _is_encoded(source: object) -> bool:
    is_named = isinstance(source, str | os.PathLike | AudioSource)
    return is_named or isinstance(source, bytes | bytearray) or hasattr(source, "read")


def _name_of(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if os.fsdecode(source) == "-" else os.fsdecode(source)
    if not _is_encoded(source):
        return Audio.name
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else "the audio file"


def _decoder_of(
    source: Any,
    sample_rate: int | None,
    name: str,
    track: int | None,
    limit: Limit,
    stack: contextlib.ExitStack,
) -> Decoder:
    if _is_encoded(source):
        from speechzoo.audio import encoded, seekable  # Arrays need no libsndfile.

        file = seekable.open_seekable(source, name, limit, stack)
        return encoded.open_decoder(source, file, name, track, stack)
    frames = frames_of(source, name)
    if sample_rate is None:
        raise AudioError("An audio array needs its rate: pass sample_rate=, in hertz.")
    if track:
        raise no_such_track(name, track, 1)
    return ArrayDecoder(frames, sample_rate)


def _as_hertz(sample_rate: Any) -> int:
    if getattr(sample_rate, "ndim", None) == 0:  # As from an .npz file, or a tensor.
        sample_rate = sample_rate.item()
    if not is_whole(sample_rate):
        raise AudioError(f"sample_rate must be a whole number of hertz, not {sample_rate!r}.")
    return int(sample_rate)


def _check_rate(name: str, rate: int, given: int | None) -> None:
    if rate not in SAMPLE_RATES:
        raise AudioError(
            "{path} has an unsupported sample rate of {rate:,} Hz. Rates are in hertz, from "
            "1,000 to 768,000.",
            path=name,
            rate=rate,
        )
    if given not in (None, rate):
        raise AudioError(
            "{path} is at {rate} Hz, but sample_rate={given} was given. "
            "Leave it out: it describes arrays and never resamples.",
            path=name,
            rate=rate,
            given=given,
        )
