"""A draft's tokens as words, with their times on the recording's clock."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from speechzoo.bundle.session import Array
from speechzoo.tasks.transcription.transcript import Word, mean_confidence, word_time
from speechzoo.tasks.whisper.alignment import token_starts
from speechzoo.tasks.whisper.decoding import Draft
from speechzoo.tasks.whisper.vocabulary import Vocabulary
from speechzoo.tasks.whisper.windows import Window

_PAUSE_FRAMES = 25  # half a second
_REACH_FRAMES = 5  # how far a word may reach beyond the frames in which the VAD hears it


class _Phrase(NamedTuple):
    """Frames with no pause among them, and the index of their piece."""

    piece: int
    start: int
    stop: int


def words_by_piece(
    draft: Draft, vocabulary: Vocabulary, window: Window, heard: Sequence[int]
) -> dict[int, list[Word]]:
    """Share the words among the pieces that the model heard.

    The alignment gives every frame to some word, so each is then cut back to its phrase.
    """
    words: dict[int, list[Word]] = {index: [] for index in heard}
    spelled = vocabulary.words(draft.tokens)
    if not spelled or not heard:
        return words
    starts = token_starts(draft, np.concatenate([window.frames_of(index) for index in heard]))
    phrases = [phrase for index in heard for phrase in _phrases(window, index)]
    for position, (text, tokens) in enumerate(spelled):
        span = range(starts[tokens.start], starts[tokens.stop])
        phrase = _phrase_of(span, draft.attention[tokens].sum(axis=0), phrases)
        start, end = np.clip([span.start, span.stop], phrase.start, phrase.stop).tolist()
        limit = window.pieces[phrase.piece].end
        word = Word(
            " ".join(text.split()),
            start=word_time(window.seconds(start, phrase.piece), limit),
            end=word_time(window.seconds(end, phrase.piece), limit),
            confidence=mean_confidence(draft.probabilities[tokens.start : tokens.stop]),
            attached=position > 0 and not text[0].isspace(),
        )
        words[phrase.piece].append(word)
    return words


def _phrase_of(span: range, attention: Array, phrases: Sequence[_Phrase]) -> _Phrase:
    """Of those that a word's frames touch, the one that it attends to. Else the nearest."""

    def claim(phrase: _Phrase) -> tuple[float, int]:
        start, stop = max(span.start, phrase.start), min(span.stop, phrase.stop)
        return attention[start:stop].sum(), stop - start

    return max(phrases, key=claim)


def _phrases(window: Window, index: int) -> list[_Phrase]:
    spoken = window.spoken_frames(index)
    runs = np.split(spoken, np.flatnonzero(np.diff(spoken) > _PAUSE_FRAMES) + 1)
    return [_Phrase(index, run[0] - _REACH_FRAMES, run[-1] + 1 + _REACH_FRAMES) for run in runs]
