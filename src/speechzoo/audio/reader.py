"""Reading any audio input as checked mono samples, whole or in blocks."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from speechzoo.audio.arrays import ArrayDecoder
from speechzoo.audio.channels import ChannelSurvey
from speechzoo.audio.crosstalk import Flags, silenced
from speechzoo.audio.decoder import KEPT_VALUES, Limit, Samples, is_whole
from speechzoo.audio.kinds import Audio, AudioLike, Recording, open_recording
from speechzoo.audio.mixing import check_level, to_mono
from speechzoo.audio.refusals import no_samples, no_such_channel, several_talkers
from speechzoo.audio.resampling import resample_chunks
from speechzoo.audio.sources import Channel

_CHUNK_VALUES = 1 << 19


class AudioStream:
    """An open recording, or one talker's channel of it. Made by `open_audio` and `open_talkers`."""

    def __init__(
        self,
        recording: Recording,
        taken: int | None,
        channel: int | None = None,
        overheard: Flags | None = None,
    ) -> None:
        self.name = recording.name
        self.sample_rate = recording.decoder.sample_rate
        self.channels = recording.decoder.channels
        self.frames = recording.decoder.frames
        """The length in samples, or None if only decoding can tell."""
        self.start = recording.start
        """Where it begins in its recording, in seconds."""
        self.channel = channel
        """Its number in the file, if it is one of several talkers' channels."""
        self._recording = recording
        self._taken = taken
        """The decoder's channel to read, or None for their mean."""
        self._overheard = overheard

    def blocks(self, size: int, resample_to: int | None = None) -> Iterator[Samples]:
        """Yield mono blocks of exactly `size` samples (the last may be shorter) in constant memory.

        Joined, they equal `read_audio(...).samples`, or `resample` of that.
        """
        if size < 1:
            raise ValueError(f"The block size must be at least 1, not {size}.")
        chunks = self._mono_chunks()
        if resample_to is not None and resample_to != self.sample_rate:
            chunks = resample_chunks(chunks, self.sample_rate, resample_to)
        return _regroup(chunks, size)

    def read(self) -> Audio:
        """All of it at once."""
        chunks = list(self._mono_chunks())
        samples = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
        return Audio(samples, self.sample_rate, self.name, self.start)

    def _mono_chunks(self) -> Iterator[Samples]:
        for first, chunk in _chunks(self._recording):
            mono = to_mono(chunk, self._taken)
            check_level(mono, self.name, first, self.sample_rate)
            if self._overheard is not None:
                mono = silenced(mono, first, self.sample_rate, self._overheard)
            yield mono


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
    """Open a stream for each talker's channel, or just one for any other audio.

    Finish with each stream before reading the next. The arguments are those of `read_audio`.
    """
    with open_recording(audio, sample_rate, track, start, end, Limit()) as recording:
        yield iter(_streams(recording, channel))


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
    with open_recording(audio, sample_rate, track, start, end, Limit()) as recording:
        yield _only_stream(recording, channel)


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
        channel: The channel to take, from 0, or "mix" for their mean whatever they hold. By
            default they are averaged, unless they cancel or hold different talkers.
        track: The sound track of a video, from 0. By default, the one that a player chooses.
        start: Where to begin, in seconds. What comes before is skipped by seeking.
        end: Where to stop, in seconds.
        max_seconds: Refuse anything longer; before decoding, if the header gives the length.
        hint: A sentence to add to that refusal, saying what to do instead.

    Raises:
        AudioError: The input is missing, damaged, not audio, too long or not finite, or has
            different talkers on its channels.
    """
    limit = Limit(math.inf if max_seconds is None else max_seconds, hint)
    with open_recording(audio, sample_rate, track, start, end, limit) as recording:
        return _only_stream(recording, channel).read()


def _only_stream(recording: Recording, channel: Channel) -> AudioStream:
    stream, *others = _streams(recording, channel)
    if others:
        raise several_talkers(recording.name)
    return stream


def _streams(recording: Recording, channel: Channel) -> list[AudioStream]:
    channels = recording.decoder.channels
    if channel == "mix" or (channel is None and channels == 1):
        return [AudioStream(recording, None)]
    if channel is not None:
        if not (is_whole(channel) and 0 <= channel < channels):
            raise no_such_channel(recording.name, channel, channels)
        return [AudioStream(recording, int(channel))]
    survey, recording = _surveyed(recording)
    if len(talkers := survey.talkers()) > 1:
        return [
            AudioStream(recording, each, recording.channels[each], survey.overheard(each))
            for each in talkers
        ]
    return [AudioStream(recording, survey.only_channel())]


def _surveyed(recording: Recording) -> tuple[ChannelSurvey, Recording]:
    """Hear the channels through. A short recording comes back in memory."""
    rate, channels = recording.decoder.sample_rate, recording.decoder.channels
    survey = ChannelSurvey(rate, channels, keeps_levels=True)
    kept = []
    for first, chunk in _chunks(recording):
        check_level(chunk, recording.name, first, rate)
        survey.push(chunk)
        kept.append(chunk)
        if (first + len(chunk)) * channels > KEPT_VALUES:
            kept.clear()
    survey.close()
    if kept:
        recording = replace(recording, decoder=ArrayDecoder(np.concatenate(kept), rate))
    return survey, recording


def _chunks(recording: Recording) -> Iterator[tuple[int, Samples]]:
    """Each `[frames, channels]` in turn, after the number of its first frame."""
    decoder, frames = recording.decoder, 0
    for chunk in decoder.chunks(max(1, _CHUNK_VALUES // decoder.channels)):
        recording.limit.check(recording.name, (frames + len(chunk)) / decoder.sample_rate)
        if len(chunk):
            yield frames, chunk
        frames += len(chunk)
    if frames == 0:
        raise no_samples(recording.name)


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
