"""What a recording's channels hold: one sound, one sound and its inverse, or different talkers.

One talker reaches two channels at a steady ratio of levels, whatever the gains, delay and room.
With a talker on each channel, the ratio swings from one syllable to another. A whisper has no
pitch by which to find its syllables, so channels that take turns count as talkers too.
"""

from collections import deque

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechzoo.audio.crosstalk import Flags, Leak, overheard_frames
from speechzoo.audio.decoder import Samples
from speechzoo.audio.syllables import (
    BAND,
    FLOOR,
    HOP,
    RATE,
    REACH,
    find_syllables,
    harmonics,
    spectrogram,
)

_BLOCK = 200
"""The frames that are judged together."""
_ECHO = 56
"""The frames by which one channel's copy of a syllable may be later than another's."""
_LATE = 20
"""A copy that is later than this is no second microphone, and would garble the mean."""
_MARGIN = _ECHO + REACH
_INNER = slice(_MARGIN, 1 - _MARGIN)
_STEP = 25
"""The frames by which turns are counted."""
_SHORTEST_TURN = 2  # steps

_CENTRE, _BASS = 2, 3

_RATIOS = np.arange(-60, 61)  # In decibels, as is the next.
_SWING = 18
"""Each talker is then about 9 dB stronger on their own channel than on the other's."""
_LEAKED_SHARE = 0.2
"""Of a talker's syllables, more than another's resemble by chance."""


class ChannelSurvey:
    """Hears audio of several channels as it arrives, in constant memory.

    With `keeps_levels`, it grows by 50 numbers a second for each channel, which `overheard` needs.
    """

    def __init__(self, sample_rate: int, channels: int, *, keeps_levels: bool = False) -> None:
        import soxr

        self._resampler = soxr.ResampleStream(sample_rate, RATE, channels, quality="MQ")
        self._pending = self._silence = np.zeros((_MARGIN * HOP, channels), np.float32)
        self._strengths = np.zeros(channels)
        self._other_peaks = np.zeros(channels)
        self._mixed = self._unrelated = 0.0
        # The steps in which each channel sounds, and those of them around which no other does.
        self._sounding, self._alone = np.zeros((2, channels), int)
        # Counts by a syllable's channel, another channel, and the ratio of their levels.
        self._syllables = np.zeros((channels, channels, len(_RATIOS)), int)
        self._shared = np.zeros_like(self._syllables)
        self._delays = np.zeros_like(self._syllables)  # The sum of those of the shared ones.
        self._levels: deque[Samples] = deque(maxlen=None if keeps_levels else 0)

    def push(self, chunk: Samples) -> bool:
        """Hear the next `[frames, channels]`, and say whether the findings may have changed."""
        resampled = self._resampler.resample_chunk(np.ascontiguousarray(chunk))
        self._pending = np.concatenate([self._pending, resampled])
        span = (_BLOCK + 2 * _MARGIN) * HOP
        has_block = len(self._pending) >= span
        while len(self._pending) >= span:
            self._hear(self._pending[:span])
            self._pending = self._pending[_BLOCK * HOP :]
        return has_block

    def close(self) -> None:
        """Hear what is left."""
        rest = self._resampler.resample_chunk(self._silence[:0], last=True)
        self._hear(np.concatenate([self._pending, rest, self._silence]))

    def talkers(self) -> list[int]:
        """A channel for each talker. Of those that hold the same one, the strongest."""
        if self._is_surround():
            return [_CENTRE]
        found: list[int] = []
        for channel in np.argsort(-self._strengths, kind="stable").tolist():
            by_chance = np.sqrt(self._other_peaks[channel]) / 2  # Now and then, music glides.
            has_voice = self._syllables[channel, channel].sum() > by_chance
            if has_voice and all(self._differ(channel, other) for other in found):
                found.append(channel)
        takes_turns = (self._alone >= _SHORTEST_TURN) & (self._alone > self._sounding / 8)
        in_turn = np.flatnonzero(takes_turns).tolist()
        return sorted({*found, *in_turn} if len(in_turn) > 1 else found)

    def overheard(self, channel: int) -> Flags | None:
        """The frames in which a talker's channel holds only the others. None if none leaks in."""
        others = (other for other in self.talkers() if other != channel)
        leaks = [leak for other in others if (leak := self._leak(other, channel))]
        return overheard_frames(np.hstack(self._levels), channel, leaks) if leaks else None

    def only_channel(self) -> int | None:
        """The one to take, if the others would cancel or echo it. None if their mean will do."""
        syllables = np.maximum(self._syllables.sum(axis=2), 4)  # One may have a copy by chance.
        has_late_copy = (self._delays.sum(axis=2) > _LATE * syllables).any(axis=1)
        if has_late_copy.any():
            return int(np.argmax(has_late_copy))
        if self._mixed < 0.5 * self._unrelated:  # 6 dB weaker than unrelated channels would be
            return int(np.argmax(self._strengths >= 0.89 * self._strengths.max()))  # within 1 dB
        return None

    def _hear(self, samples: Samples) -> None:
        """Count what lies between the margins of `[samples, channels]`."""
        if (samples == samples[:, :1]).all():
            length = len(samples) // HOP - 2 * _MARGIN
            self._levels.append(np.zeros((samples.shape[1], length), np.float32))
            return  # Mono that was saved as stereo has nothing to tell.
        spectra = spectrogram(samples)
        magnitudes = np.abs(spectra)
        band, ripple = magnitudes[..., BAND], harmonics(magnitudes)
        levels = band.mean(axis=2)
        self._levels.append(levels[:, _INNER].copy())
        self._strengths += levels[:, _INNER].sum(axis=1)
        self._mixed += float(np.abs(spectra[:, _INNER, BAND].sum(axis=0)).sum())
        self._unrelated += float(np.linalg.norm(band[:, _INNER], axis=0).sum())
        self._count_turns(levels)
        everyone = np.arange(len(band))
        for channel in range(len(band)):
            syllables, others = find_syllables(levels[channel], ripple[channel], _INNER)
            self._other_peaks[channel] += others
            for peak in syllables:
                is_copy, frames = _copies(ripple, channel, peak)
                if frames.min() < peak - REACH:
                    continue  # It is an echo.
                ratios = _ratios(band, channel, frames, is_copy)
                cells = (channel, everyone, np.searchsorted(_RATIOS[:-1] + 0.5, ratios))
                self._syllables[cells] += 1
                # Two channels do not share a talker by both overhearing a third.
                is_theirs = np.minimum(ratios, 0) < ratios.min() + _SWING / 2
                self._shared[cells] += is_copy & is_theirs
                self._delays[cells] += (frames - peak) * is_theirs

    def _count_turns(self, levels: Samples) -> None:
        for start in range(_MARGIN, levels.shape[1] - _MARGIN, _STEP):
            around = levels[:, start - _STEP : start + 2 * _STEP]
            is_loud = around > 3 * (around.min(axis=1, keepdims=True) + FLOOR)
            sounds = is_loud[:, _STEP:-_STEP].sum(axis=1) > REACH  # for longer than a click
            self._sounding += sounds
            self._alone += sounds & (is_loud.any(axis=1).sum() == 1)

    def _leak(self, source: int, channel: int) -> Leak | None:
        """None unless `channel` has a copy of many of the syllables of the talker on `source`."""
        syllables = self._syllables[source, channel]
        is_own = (_highest(syllables) - _highest(self._syllables[channel, source])) / 2 < _RATIOS
        copies = self._shared[source, channel] * is_own
        if copies.sum() <= max(1, syllables[is_own].sum() * _LEAKED_SHARE):
            return None
        loss = np.median(np.repeat(_RATIOS, copies))
        delay = self._delays[source, channel][is_own].sum() / copies.sum()
        return Leak(source, int(loss), round(delay))

    def _is_surround(self) -> bool:
        """5.1 and 7.1 have the dialogue in the centre, and a channel that holds only bass."""
        if len(self._strengths) not in (6, 8):
            return False
        voices = self._syllables.sum(axis=2).diagonal()
        has_bass_channel = self._strengths[_BASS] < 0.03 * self._strengths.max()
        return bool(has_bass_channel and voices[_CENTRE] > voices.max() / 2)

    def _differ(self, first: int, second: int) -> bool:
        ours, theirs = self._syllables[first, second], self._syllables[second, first]
        lead, their_lead = _highest(ours), _highest(theirs)
        if lead + their_lead < _SWING or min(lead, their_lead) < -_SWING / 2:
            return False
        if abs(min(lead, their_lead)) <= 1:  # The same on both, until one of them drops out.
            return False
        # A voice that stays in the middle of a stereo image, or moves through it, is on no side.
        middle = np.clip(0, _SWING / 2 - their_lead, lead - _SWING / 2)
        shared = self._shared[first, second] + self._shared[second, first, ::-1]
        between = shared[abs(_RATIOS - middle) <= _SWING / 4].sum()
        sides = ours[middle + _SWING / 4 < _RATIOS], theirs[_SWING / 4 - middle < _RATIOS]
        return bool(between < min(side.sum() for side in sides))


def _copies(ripple: Samples, channel: int, peak: int) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Whether each channel has a copy of a syllable, and at which frame; `peak`, if it has none."""
    syllable = ripple[channel, peak - REACH : peak + REACH + 1]
    products = ripple[:, peak - _ECHO : peak + _ECHO] @ syllable.T
    diagonals = sliding_window_view(products, len(syllable), axis=1).trace(axis1=2, axis2=3)
    is_copy = diagonals.max(axis=1) > 0.5 * len(syllable)
    return is_copy, peak + np.where(is_copy, diagonals.argmax(axis=1) + REACH - _ECHO, 0)


def _ratios(
    band: Samples, channel: int, frames: NDArray[np.intp], is_copy: NDArray[np.bool_]
) -> Samples:
    """A syllable's level over each channel's, in decibels.

    The mean over its strong bins evens out a room's resonances, and passes between the harmonics
    of someone who speaks at the same time.
    """
    nearby = band[np.arange(len(band))[:, None], frames[:, None] + np.arange(-2, 3)]
    spectra = nearby.max(axis=1) + FLOOR
    # A copy is measured where both are strong, so that noise or a filter on one does not count.
    strength = spectra[channel] * np.where(is_copy[:, None], spectra, 1)
    strong = np.argsort(strength)[:, -spectra.shape[1] // 3 :]
    decibels = 20 * np.log10(spectra[channel] / spectra)
    ratios: Samples = np.take_along_axis(decibels, strong, axis=1).mean(axis=1)
    return ratios


def _highest(counts: NDArray[np.int_]) -> int:
    """The highest ratio in a histogram, but for the strays that a long recording gathers."""
    strays = np.sqrt(counts.sum()) // 4
    return int(_RATIOS[::-1][np.argmax(counts[::-1].cumsum() > strays)])
