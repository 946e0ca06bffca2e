"""Finding the speech in a recording, as pieces that a recogniser can hear one at a time.

1. Digital silence divides the recording into sounds, so padding has no effect.
2. A VAD judges each sound's frames (`silero_vad/hearing.py`).
3. A piece is cut from the front of those frames (`cutting.py`), until none is left.
4. A soft piece is lifted to an ordinary level.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechzoo.audio import AudioStream
from speechzoo.audio.decoder import Samples
from speechzoo.tasks.silero_vad.hearing import Heard, frame_levels
from speechzoo.tasks.transcription.cutting import FRAME_SECONDS, next_cut, runs

_BLOCK_SECONDS = 8
_SILENCE = 1e-6  # a thirtieth of a 16-bit step: zeros, and what a resampler makes of them
_SILENCE_SECONDS = 0.25  # a noise gate or a lost packet leaves less than this inside a word
_PADDING_SECONDS = 1.0  # a clip that fits in one piece stays whole across less than this
_SOFTEST_PEAK = 0.03  # -30 dB
_CERTAIN_RISE = (10, 20)  # dB, in loud noise and in quiet. Half of it is as likely speech as not

Listener = Callable[[Iterable[Samples]], Iterator[Heard]]
"""Takes the blocks of one sound, and says which of its frames are speech."""


class Piece(NamedTuple):
    """Speech at one level, and the seconds of its recording at which it starts and ends.

    Attributes:
        probabilities: Of speech, in each `FRAME_SECONDS`. None for a clip that is taken whole.
    """

    samples: Samples
    start: float
    end: float
    probabilities: Samples | None = None


def find_speech(
    stream: AudioStream, rate: int, listen: Listener, max_seconds: float
) -> Iterator[Piece]:
    """The speech of a recording, at `rate` and in order, in constant memory."""
    # Resampling rounds the length up, which must not carry a word past the end.
    duration = stream.frames / stream.sample_rate if stream.frames else math.inf
    blocks = stream.blocks(_BLOCK_SECONDS * rate, resample_to=rate)
    head = list(itertools.islice(blocks, int(max_seconds / _BLOCK_SECONDS) + 1))
    longest = int(max_seconds * rate)
    is_clip = sum(map(len, head)) <= longest
    silence = _PADDING_SECONDS if is_clip else _SILENCE_SECONDS
    parts = _between_silences(itertools.chain(head, blocks), int(silence * rate))
    for origin, sound in itertools.groupby(parts, key=lambda part: part[0]):
        heard = listen(samples for _, samples in sound)
        for position, (samples, probabilities) in _cut(heard, round(FRAME_SECONDS * rate), longest):
            start = (origin + position) / rate
            end = min(start + len(samples) / rate, duration)
            yield Piece(_lifted(samples), stream.start + start, stream.start + end, probabilities)


def hear_by_level(blocks: Iterable[Samples], rate: int) -> Iterator[Heard]:
    """In place of a VAD: speech is what rises far over the quietest frame within a second.

    That leaves out silence and steady noise, but not music.
    """
    frame, reach = round(FRAME_SECONDS * rate), round(1 / FRAME_SECONDS)

    def judge(samples: Samples) -> Heard:
        levels = frame_levels(samples, frame)
        floor = sliding_window_view(np.pad(levels, reach, "edge"), 2 * reach + 1).min(axis=1)
        rise = 20 * np.log10((levels + _SILENCE) / (floor + _SILENCE))
        return Heard(samples, np.minimum(rise / np.clip(rise.max(), *_CERTAIN_RISE), 1))

    held = np.zeros(0, np.float32)
    for block in blocks:
        if len(held) > reach * frame:
            whole = len(held) - len(held) % frame
            yield judge(held[:whole])
            held = held[whole:]
        held = np.concatenate([held, block])
    yield judge(held)


def _between_silences(blocks: Iterable[Samples], least: int) -> Iterator[tuple[int, Samples]]:
    """All but the silences of `least` samples, each part with the position of its sound."""
    held = np.zeros(0, np.float32)  # silence at the end of a block, which the next may continue
    position = origin = 0  # of `held`, and of the current sound
    for block in blocks:
        samples = np.concatenate([held, block])
        is_silent = np.abs(samples) < _SILENCE
        first = 0
        for silence in runs(is_silent, least):
            if silence.start > first:
                yield origin, samples[first : silence.start]
            first, origin = silence.stop, position + silence.stop
        trailing = int(np.logical_and.accumulate(is_silent[::-1][:least]).sum())
        last = len(samples) - trailing
        if last > first:
            yield origin, samples[first:last]
        held, position = samples[last:], position + last
    if 0 < len(held) < least:
        yield origin, held


def _cut(heard: Iterator[Heard], frame: int, longest: int) -> Iterator[tuple[int, Heard]]:
    """One sound's pieces and their positions, while holding little more than one of them."""
    samples = probabilities = levels = np.zeros(0, np.float32)
    position = 0
    while True:
        while len(samples) <= longest and (block := next(heard, None)):
            samples = np.concatenate([samples, block.samples])
            probabilities = np.concatenate([probabilities, block.probabilities])
            levels = np.concatenate([levels, frame_levels(block.samples, frame)])
        if not len(levels):
            return
        is_last = len(samples) <= longest
        count = len(levels) if is_last else longest // frame
        cut = next_cut(probabilities[:count], levels[:count], is_last=is_last)
        if cut:
            piece = Heard(samples[cut.start * frame : cut.stop * frame], probabilities[cut])
            yield position + cut.start * frame, piece
        position += cut.stop * frame
        samples = samples[cut.stop * frame :]
        probabilities, levels = probabilities[cut.stop :], levels[cut.stop :]


def _lifted(samples: Samples) -> Samples:
    """Speech at an ordinary level stays as it is, and so gives the original's answer."""
    low, high = np.quantile(samples, [0.005, 0.995]).tolist()  # but for a click
    peak = max((high - low) / 2, _SILENCE)
    return samples if peak >= _SOFTEST_PEAK else samples * np.float32(_SOFTEST_PEAK / peak)
