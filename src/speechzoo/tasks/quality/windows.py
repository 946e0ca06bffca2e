"""Cutting audio into windows as it arrives, for `score_windows` and `live` alike."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from speechzoo.audio import Audio, AudioStream
from speechzoo.audio.decoder import Samples
from speechzoo.errors import OptionError
from speechzoo.tasks.quality.options import WindowOptions
from speechzoo.tasks.quality.settings import QualitySettings

_BLOCK_SAMPLES = 1 << 18  # that are decoded at a time


class Window(NamedTuple):
    """A clip, and where it lies in its recording, in seconds."""

    clip: Audio
    start: float
    end: float


class WindowCutter:
    """Gives out each window as soon as no later audio can change it, and holds little else.

    The last window ends with the audio, so it may be shorter than the others. A remainder that is
    too short to score is joined to the window before it. Positions count samples.

    Args:
        options: The windows' length and spacing.
        settings: The model's, which say how short a clip may be.
        sample_rate: The audio's rate, in hertz.
        name: What messages call the audio.
        offset: Where the audio begins in its recording, in seconds.
    """

    def __init__(
        self,
        options: WindowOptions,
        settings: QualitySettings,
        sample_rate: int,
        name: str,
        offset: float = 0.0,
    ) -> None:
        self._rate, self._name, self._offset = sample_rate, name, offset
        self._shortest = settings.fewest_samples(sample_rate, name)
        self._size = round(float(options.window) * sample_rate)
        self._hop = float(options.hop or options.window) * sample_rate  # not rounded: no drift
        if self._size < self._shortest:
            least = self._shortest / sample_rate
            raise options.too_short(least)
        if self._hop < 1:
            raise OptionError(
                "`hop` must be at least one sample, not {given:g} s.",
                given=options.hop,
                option="hop",
            )

        self._count = 0  # windows given out
        self._received = 0
        self._held: list[Samples] = []  # the latest samples, from the next window's start on

    def push(self, samples: Samples) -> Iterator[Window]:
        """Take the next samples, and yield the windows that no later audio can change."""
        unwanted = max(self._start(self._count) - self._received, 0)  # in a gap between windows
        if unwanted < len(samples):
            self._held.append(samples[unwanted:])
        self._received += len(samples)

        while self._received >= self._settled_at(self._count):
            held = self._held[0] if len(self._held) == 1 else np.concatenate(self._held)
            start = self._start(self._count)
            self._count += 1
            next_start = self._start(self._count)
            self._held = [held[next_start - start :]]
            yield self._window(start, held[: self._size])

    def close(self) -> Iterator[Window]:
        """Yield the last window, if any audio is left for one.

        Audio too short for even one window is given out as it is, for the model to refuse.
        """
        start = self._start(self._count)
        if self._count:
            all_scored = self._received <= self._start(self._count - 1) + self._size
            too_short = self._received - start < self._shortest  # possible only after a gap
            if all_scored or too_short:
                return
        yield self._window(start, np.concatenate([np.zeros(0, np.float32), *self._held]))

    def _start(self, index: int) -> int:
        return round(index * self._hop)

    def _settled_at(self, index: int) -> int:
        """How much audio it takes to know that this window has no remainder joined to it."""
        end, next_start = self._start(index) + self._size, self._start(index + 1)
        if next_start > end:
            return end
        return max(end, next_start + self._shortest)

    def _window(self, start: int, samples: Samples) -> Window:
        end = start + len(samples)
        return Window(
            Audio(samples, self._rate, self._name),
            start=self._offset + start / self._rate,
            end=self._offset + end / self._rate,
        )


def windows_of(
    recording: AbstractContextManager[AudioStream],
    options: WindowOptions,
    settings: QualitySettings,
) -> Iterator[Window]:
    """Open a recording, and cut it as it is decoded."""
    with recording as stream:
        cutter = WindowCutter(options, settings, stream.sample_rate, stream.name, stream.start)
        for block in stream.blocks(_BLOCK_SAMPLES):
            yield from cutter.push(block)
        yield from cutter.close()
