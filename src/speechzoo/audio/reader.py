"""Reading any audio input as checked mono samples, whole or in blocks."""

import contextlib
import io
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from speechzoo.audio.arrays import ArrayDecoder
from speechzoo.audio.channels import survey
from speechzoo.audio.decoder import Decoder, Samples
from speechzoo.audio.levels import Mixer
from speechzoo.audio.resampling import resample_chunks
from speechzoo.audio.sources import AudioSource, Channel, Excerpt
from speechzoo.audio.stretch import Stretch
from speechzoo.errors import AudioError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

MIN_SAMPLE_RATE = 1_000
MAX_SAMPLE_RATE = 768_000
_CHUNK_VALUES = 1 << 19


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


class AudioStream:
    """An open recording, to be read once. Made by `open_audio`."""

    def __init__(
        self,
        decoder: Decoder,
        name: str,
        start: float,
        taken: int | None,
        channel: int | None = None,
    ) -> None:
        if decoder.frames == 0:
            raise _no_samples(name)
        self.name = name
        self.sample_rate = decoder.sample_rate
        self.channels = decoder.channels
        self.frames = decoder.frames
        """The length in samples, or None if only decoding can tell."""
        self.start = start
        """Where it begins in its recording, in seconds."""
        self._decoder = decoder
        self.channel = channel
        """Its number in the file, if this is one of several talkers' channels."""
        self._channel = taken
        self._started = False

    def blocks(self, size: int, resample_to: int | None = None) -> Iterator[Samples]:
        """Yield mono blocks of exactly `size` samples (the last may be shorter) in constant memory.

        Joined, they equal `read_audio(...).samples`, or `resample` of that.
        """
        if size < 1:
            raise ValueError(f"The block size must be at least 1, not {size}.")
        chunks = self._checked_chunks()
        if resample_to is not None and resample_to != self.sample_rate:
            chunks = resample_chunks(chunks, self.sample_rate, resample_to)
        return _regroup(chunks, size)

    def _checked_chunks(self) -> Iterator[Samples]:
        if self._started:
            raise AudioError(f"{self.name} has been read already. Open it again.")
        self._started = True
        mixer = Mixer(self.name, self.sample_rate, self._channel)
        for chunk in self._decoder.chunks(max(1, _CHUNK_VALUES // self.channels)):
            if len(chunk):
                yield mixer.mix(chunk)
        if mixer.frames == 0:
            raise _no_samples(self.name)
        mixer.warn_about_level()


@contextlib.contextmanager
def open_audio(
    audio: AudioLike,
    sample_rate: int | None = None,
    *,
    channel: Channel = None,
    track: int | None = None,
    start: float | None = None,
    end: float | None = None,
) -> Iterator[AudioStream]:
    """Open audio for reading in blocks. The arguments are those of `read_audio`."""
    with open_talkers(
        audio, sample_rate, channel=channel, track=track, start=start, end=end
    ) as streams:
        stream = next(streams)
        if stream.channel is not None:
            raise AudioError(
                "{path} has different talkers on its channels. Choose one with `channel`, from 0, "
                "or give it the value mix to average them.",
                path=stream.name,
                option="channel",
            )
        yield stream


@contextlib.contextmanager
def open_talkers(
    audio: AudioLike,
    sample_rate: int | None = None,
    *,
    channel: Channel = None,
    track: int | None = None,
    start: float | None = None,
    end: float | None = None,
) -> Iterator[Iterator[AudioStream]]:
    """Open one stream for each talker's channel, or a single one. Read them in turn."""
    sample_rate = _checked_rate(sample_rate)
    excerpt = audio if isinstance(audio, Excerpt) else None
    with contextlib.ExitStack() as stack:
        if excerpt is not None and track is None:
            track = excerpt.track
        decoder, name = _open_decoder(
            excerpt.source if excerpt else audio, sample_rate, stack, track
        )
        name = (excerpt and excerpt.name) or name
        rate = decoder.sample_rate
        if not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE:
            raise AudioError(
                f"{name} has an unsupported sample rate of {rate:,} Hz. Rates are in hertz, from "
                f"{MIN_SAMPLE_RATE:,} to {MAX_SAMPLE_RATE:,}."
            )
        if sample_rate is not None and sample_rate != rate:
            raise AudioError(
                f"{name} is at {rate} Hz, but sample_rate={sample_rate} was given. "
                "Leave it out: it describes arrays and never resamples."
            )
        offset = audio.start if isinstance(audio, Audio) else 0.0
        if excerpt is not None:
            decoder = Stretch(decoder, name, excerpt.start, excerpt.end, excerpt.channels)
            offset += decoder.first / rate
        if start is not None or end is not None:
            decoder = Stretch(decoder, name, start, end)
            offset += decoder.first / rate
        if channel not in (None, "mix", *range(decoder.channels)):
            raise AudioError(
                f"{name} has no channel {channel!r}: it has channels 0 to {decoder.channels - 1}."
            )
        taken = survey(decoder) if channel is None else [None if channel == "mix" else int(channel)]
        numbers = (excerpt and excerpt.channels) or range(decoder.channels)
        yield iter(
            [
                AudioStream(
                    decoder, name, offset, each, numbers[each or 0] if len(taken) > 1 else None
                )
                for each in taken
            ]
        )


def read_audio(
    audio: AudioLike,
    sample_rate: int | None = None,
    *,
    channel: Channel = None,
    track: int | None = None,
    start: float | None = None,
    end: float | None = None,
    max_seconds: float | None = None,
    hint: str = "",
) -> Audio:
    """Decode audio to mono float32 at its own rate.

    Args:
        audio: A path, an encoded file, an array of float or integer PCM, or a dictionary.
        sample_rate: The rate of an array, in hertz. Files state their own.
        channel: The channel to take, from 0. By default, channels are averaged.
        start: Where to begin, in seconds. What comes before is skipped by seeking.
        end: Where to stop, in seconds.
        max_seconds: Refuse anything longer; before decoding, if the header gives the length.
        hint: A sentence to add to that refusal, saying what to do instead.

    Raises:
        AudioError: The input is missing, damaged, not audio, too long or not finite.
    """
    with open_audio(
        audio, sample_rate, channel=channel, track=track, start=start, end=end
    ) as stream:
        rate, name = stream.sample_rate, stream.name
        limit = float("inf") if max_seconds is None else max_seconds * rate
        if stream.frames is not None and stream.frames > limit:
            raise AudioError(
                f"{name} lasts {stream.frames / rate:,.2f} s, over the limit of {max_seconds:g} s. "
                f"{hint}".rstrip()
            )
        chunks, length = [], 0
        for chunk in stream._checked_chunks():
            chunks.append(chunk)
            length += len(chunk)
            if length > limit:
                raise AudioError(
                    f"{name} is longer than the limit of {max_seconds:g} s. {hint}".rstrip()
                )
    samples = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
    return Audio(samples, rate, name, stream.start)


def _checked_rate(sample_rate: Any) -> int | None:
    if getattr(sample_rate, "ndim", None) == 0:  # As from an .npz file, or a tensor.
        sample_rate = sample_rate.item()
    if sample_rate is not None and not is_whole(sample_rate):
        raise AudioError(f"sample_rate must be a whole number of hertz, not {sample_rate!r}.")
    return None if sample_rate is None else int(sample_rate)


def _from_dictionary(audio: Mapping[str, Any]) -> tuple[AudioLike, int | None]:
    """The audio and its rate, as Hugging Face's datasets hold them, decoded or not."""
    rate = _checked_rate(audio.get("sample_rate", audio.get("sampling_rate")))
    for key in ("array", "bytes", "path"):
        if audio.get(key) is not None:
            return audio[key], rate
    raise AudioError(
        "Audio in a dictionary needs the keys 'array' and 'sample_rate' (or 'sampling_rate'), "
        f"but its keys are {list(audio)}."
    )


def _open_decoder(
    audio: AudioLike, sample_rate: int | None, stack: contextlib.ExitStack, track: int | None
) -> tuple[Decoder, str]:
    if isinstance(audio, Audio):
        return ArrayDecoder(audio.samples, audio.sample_rate, audio.name), audio.name
    if hasattr(audio, "get_all_samples"):  # torchcodec's AudioDecoder, as from `datasets` 4.
        decoded = audio.get_all_samples()
        audio = {"array": decoded.data, "sample_rate": decoded.sample_rate}
    if isinstance(audio, Mapping):
        content, stated_rate = _from_dictionary(audio)
        return _open_decoder(
            content, sample_rate if stated_rate is None else stated_rate, stack, track
        )
    if isinstance(audio, AudioSource):
        from speechzoo.audio.files import decode

        return decode(stack.enter_context(audio.open()), audio.name, stack, track), audio.name
    if isinstance(audio, bytes | bytearray):
        audio = io.BytesIO(audio)
    if isinstance(audio, str | os.PathLike) or hasattr(audio, "read"):
        from speechzoo.audio import files  # Arrays need no libsndfile.

        if isinstance(audio, str | os.PathLike):
            path = os.fsdecode(audio)
            name = "standard input" if path == "-" else path
            return files.open_path(path, name, stack, track), name
        label = getattr(audio, "name", None)
        name = label if isinstance(label, str) else "the audio file"
        return files.open_file(cast("IO[bytes]", audio), name, stack, track), name
    name = "the audio array"
    decoder = ArrayDecoder(audio, int(sample_rate or 0), name)
    if sample_rate is None:
        raise AudioError("An audio array needs its rate: pass sample_rate=, in hertz.")
    return decoder, name


def is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0


def _no_samples(name: str) -> AudioError:
    return AudioError(f"{name} is empty: it holds no samples. Check the step that produced it.")


def _regroup(chunks: Iterable[Samples], size: int) -> Iterator[Samples]:
    pending: list[Samples] = []
    count = 0
    for chunk in chunks:
        pending.append(chunk)
        count += len(chunk)
        if count >= size:
            joined = np.concatenate(pending)
            count %= size
            whole = len(joined) - count
            for start in range(0, whole, size):
                yield joined[start : start + size]
            pending = [joined[whole:]]
    if count:
        yield np.concatenate(pending)
