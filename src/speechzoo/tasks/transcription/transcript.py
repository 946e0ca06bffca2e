"""What transcription returns."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

_TURN_PAUSE_SECONDS = 0.7  # in a shorter pause, a talker still has the floor


@dataclass(frozen=True)
class Word:
    """A word, and when it is spoken: seconds from the start of the recording, to 0.01.

    Attributes:
        confidence: The mean probability of its letters or tokens, from 0 to 1. It ranks words by
            doubt, and is not the chance that a word is right. Comparisons of words ignore it.
        channel: Its talker's channel, from 0, if the channels held different talkers.
        attached: Whether it follows the word before with no space, as in Japanese or Thai.
    """

    text: str
    start: float
    end: float
    confidence: float | None = field(default=None, compare=False)
    channel: int | None = None
    attached: bool = False


@dataclass(frozen=True)
class Transcript:
    """The text of a recording, and its words in order. Both are empty if nothing was heard.

    If channels held different talkers, the text has a line for each turn: `[channel 1] HELLO`.

    Attributes:
        language: The code of the language in which most of the words were spoken, even if the text
            is their translation. None if there are no words, or the model does not say.
    """

    text: str
    words: list[Word]
    language: str | None = field(default=None, compare=False)

    @property
    def confidence(self) -> float | None:
        """The mean of the words' confidence; None if there are no words."""
        known = [word.confidence for word in self.words if word.confidence is not None]
        return mean_confidence(known) if known else None

    def __str__(self) -> str:
        return self.text


def join(parts: Iterable[Transcript]) -> Transcript:
    """The transcripts of consecutive pieces, as one."""
    spoken = [part for part in parts if part.text]
    words = [word for part in spoken for word in part.words]
    return Transcript(" ".join(part.text for part in spoken), words, _main_language(spoken))


def conversation(talkers: Mapping[int | None, Transcript]) -> Transcript:
    """Each channel's transcript as turns, in the order in which they begin.

    A talker who is interrupted finishes the sentence first. Ordinary audio has the channel None.
    """
    if None in talkers:
        return talkers[None]
    utterances = [
        [replace(word, channel=channel) for word in utterance]
        for channel, transcript in talkers.items()
        for utterance in _utterances(transcript.words)
    ]
    utterances.sort(key=lambda utterance: utterance[0].start)
    words = [word for utterance in utterances for word in utterance]
    return Transcript(text_of_conversation(words), words, _main_language(talkers.values()))


def text_of_conversation(words: Iterable[Word]) -> str:
    """A line for each turn."""
    turns = itertools.groupby(words, key=lambda word: word.channel)
    return "\n".join(text_of_turn(list(turn)) for _, turn in turns)


def text_of_turn(words: Sequence[Word]) -> str:
    """One talker's words, after the number of their channel if they have one."""
    channel = words[0].channel
    return text_of(words) if channel is None else f"[channel {channel}] {text_of(words)}"


def text_of(words: Iterable[Word]) -> str:
    return "".join(word.text if word.attached else f" {word.text}" for word in words).lstrip(" ")


def _main_language(parts: Iterable[Transcript]) -> str | None:
    seconds: dict[str | None, float] = defaultdict(float)
    for part in parts:
        for word in part.words:
            seconds[part.language] += word.end - word.start
    return max(seconds, key=seconds.__getitem__, default=None)


def _utterances(words: list[Word]) -> Iterator[list[Word]]:
    first = 0
    for index, (word, following) in enumerate(itertools.pairwise(words), 1):
        if following.start - word.end >= _TURN_PAUSE_SECONDS:
            yield words[first:index]
            first = index
    if words:
        yield words[first:]


def mean_confidence(probabilities: Iterable[float]) -> float:
    return round(fmean(probabilities), 3)


def word_time(seconds: float, limit: float) -> float:
    """A time to the nearest 0.01 s, but never past `limit`, where the audio ends."""
    latest = math.floor(round(limit * 100, 6)) / 100
    return min(round(seconds, 2), latest)
