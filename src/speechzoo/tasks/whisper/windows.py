"""Packing pieces of speech into the windows that the encoder hears, and cutting them up again."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from speechzoo.audio.decoder import Samples
from speechzoo.tasks.silero_vad.hearing import frame_levels
from speechzoo.tasks.transcription.cutting import FRAME_SECONDS as VAD_FRAME_SECONDS
from speechzoo.tasks.transcription.cutting import runs
from speechzoo.tasks.transcription.pieces import Piece
from speechzoo.tasks.whisper.settings import FRAME_SAMPLES, FRAME_SECONDS, SAMPLE_RATE

_GAP_SAMPLES = 25 * FRAME_SAMPLES  # half a second stands for whatever lay between two pieces
_LONGEST_GAP_SECONDS = 2  # between two pieces of one window
_PAUSE_FRAMES = 7  # of the VAD's: longer than any silence inside a word
_SPEECH = 0.5  # the VAD's own threshold
_TURN_FRAMES = round(1 / VAD_FRAME_SECONDS)  # a pause after which another talker may begin
_WORD_FRAMES = round(0.2 / VAD_FRAME_SECONDS)
_VAD_FRAME_SAMPLES = round(VAD_FRAME_SECONDS * SAMPLE_RATE)


class Window:
    """Consecutive pieces of one recording, as one waveform.

    Attributes:
        offsets: The sample at which each piece starts.
    """

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = list(pieces)
        self.offsets = [0]
        for piece, following in itertools.pairwise(pieces):
            gap = min(max(round((following.start - piece.end) * SAMPLE_RATE), 0), _GAP_SAMPLES)
            self.offsets.append(self.offsets[-1] + len(piece.samples) + gap)
        self.length = self.offsets[-1] + len(pieces[-1].samples)

    @cached_property
    def samples(self) -> Samples:
        samples = np.zeros(self.length, np.float32)
        for offset, piece in zip(self.offsets, self.pieces, strict=True):
            samples[offset : offset + len(piece.samples)] = piece.samples
        return samples

    @property
    def frame_count(self) -> int:
        return max(self.length // FRAME_SAMPLES, 1)

    def frames_of(self, index: int) -> range:
        """The frames of one piece: always at least one."""
        offset, length = self.offsets[index], len(self.pieces[index].samples)
        start = min(offset // FRAME_SAMPLES, self.frame_count - 1)
        return range(start, max((offset + length) // FRAME_SAMPLES, start + 1))

    def spoken_frames(self, index: int) -> NDArray[np.intp]:
        """Those of a piece's frames in which the VAD heard speech; all, if it heard none."""
        frames, probabilities = np.array(self.frames_of(index)), self.pieces[index].probabilities
        if probabilities is None:
            return frames
        middles = (np.arange(len(frames)) + 0.5) * FRAME_SECONDS / VAD_FRAME_SECONDS
        is_spoken = probabilities.take(middles.astype(int), mode="clip") >= _SPEECH
        return frames[is_spoken] if is_spoken.any() else frames

    def seconds(self, frame: int, index: int) -> float:
        """A frame's time in the recording, if it is held to lie within this piece."""
        piece = self.pieces[index]
        elapsed = frame * FRAME_SECONDS - self.offsets[index] / SAMPLE_RATE
        return min(piece.start + max(elapsed, 0), piece.end)

    def halves(self) -> list["Window"]:
        """Divided between the pieces nearest its middle, or in a lone piece's quietest moment."""
        if len(self.pieces) == 1:
            return [Window([half]) for half in _cut_in_two(self.pieces[0])]
        count = 1 + int(np.abs(np.array(self.offsets[1:]) - self.length / 2).argmin())
        return [Window(self.pieces[:count]), Window(self.pieces[count:])]


def pack(pieces: Iterable[Piece], most_samples: int) -> Iterator[Window]:
    """As many pieces as fit, up to a long gap. No piece is cut, so no word is.

    Whisper reads a window as one passage. Given speech that lay far apart, it passes over some,
    and bends the words of the rest to fit their neighbours.
    """
    held: list[Piece] = []
    for piece in pieces:
        turns = _turns(piece)
        if held and not _can_join(held, turns, most_samples):
            yield Window(held)
            held = []
        held += turns
    if held:
        yield Window(held)


def _can_join(held: Sequence[Piece], more: Sequence[Piece], most_samples: int) -> bool:
    is_near = more[0].start - held[-1].end <= _LONGEST_GAP_SECONDS
    return is_near and Window([*held, *more]).length <= most_samples


def _turns(piece: Piece) -> list[Piece]:
    """Divided at long pauses. The window is the same, but a lone word that is left out shows."""
    if piece.probabilities is not None:
        is_spoken = piece.probabilities >= _SPEECH
        for before, after in itertools.pairwise(runs(is_spoken, _WORD_FRAMES)):
            if pauses := runs(~is_spoken[before.stop : after.start], _TURN_FRAMES):
                first, rest = _cut_at(piece, before.stop + pauses[0].start + len(pauses[0]) // 2)
                return [first, *_turns(rest)]
    return [piece]


def _cut_in_two(piece: Piece) -> tuple[Piece, Piece]:
    """Somewhere in its middle half."""
    by_frame = frame_levels(piece.samples, _VAD_FRAME_SAMPLES)
    levels = np.convolve(by_frame, np.ones(_PAUSE_FRAMES), "same")
    margin = len(levels) // 4
    return _cut_at(piece, margin + int(levels[margin:-margin].argmin()))


def _cut_at(piece: Piece, frame: int) -> tuple[Piece, Piece]:
    """Before one of the VAD's frames."""
    middle = piece.start + frame * VAD_FRAME_SECONDS
    first, second = np.split(piece.samples, [frame * _VAD_FRAME_SAMPLES])
    before, after = (
        (None, None) if piece.probabilities is None else np.split(piece.probabilities, [frame])
    )
    return Piece(first, piece.start, middle, before), Piece(second, middle, piece.end, after)
