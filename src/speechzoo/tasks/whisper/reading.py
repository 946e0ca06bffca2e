"""One talker's windows to words: decode each, check the text against the audio, and mend it.

1. The encoder hears a batch of windows, and the decoder says which language each is in.
2. Each gets its greedy text, as from the original.
3. A text that repeats itself is written again with timestamps, which let the model count.
4. A piece that the text passed over, or that is in another language, gets a window of its own.
5. A window of which nothing can be kept is read in two halves.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from speechzoo.batch.steps import Batching, together
from speechzoo.bundle.session import Graph
from speechzoo.tasks.transcription.transcript import Transcript, Word, text_of
from speechzoo.tasks.whisper.coverage import Coverage
from speechzoo.tasks.whisper.decoding import Draft, decode
from speechzoo.tasks.whisper.languages import Impression, first_impressions, impression_of_part
from speechzoo.tasks.whisper.loops import repeated_tokens
from speechzoo.tasks.whisper.settings import FRAME_SECONDS, SAMPLE_RATE, WhisperSettings
from speechzoo.tasks.whisper.steps import Encoded
from speechzoo.tasks.whisper.vocabulary import Vocabulary
from speechzoo.tasks.whisper.windows import Window
from speechzoo.tasks.whisper.words import words_by_piece

_BATCH = 4
_WINDOW_SECONDS = 30
_BATCHING = Batching(seconds=_BATCH * _WINDOW_SECONDS, padding=_WINDOW_SECONDS)
_SHORTEST_HALVED = 4 * SAMPLE_RATE
_LANGUAGE_FRAMES = round(3 / FRAME_SECONDS)  # of speech, for each look at a piece's language

# An accent can make the model sure of the wrong language, but not of a text in that language.
_SHORTEST_MISNAMED = 2 * SAMPLE_RATE
_SURE_LOG_PROBABILITY = -0.6
_CLEARLY_LIKELIER = 0.3  # in mean log probability

# The original's test for silence: both of these must hold.
_NO_SPEECH = 0.6
_DOUBTFUL_LOG_PROBABILITY = -1.0

_Stretch = tuple[Sequence[Window], str | None]
"""Consecutive windows of one talker, and the language that was spoken just before."""

_Parts = list[Transcript | list[Window]]
"""Each part is finished, or is windows that are still to be read."""


@dataclass(frozen=True)
class Reader:
    """The model, with what one call asks of it. `language` is None if it is to be detected."""

    encoder: Graph
    decoder: Graph
    settings: WhisperSettings = field(compare=False)
    vocabulary: Vocabulary = field(compare=False)
    language: str | None
    translate: bool

    def read(self, windows: Iterable[Window], previous: str | None = None) -> Iterator[Transcript]:
        """The text in order, a part at a time. `previous` is the language spoken just before.

        A part is written in the language that was given, but names another if that is surely heard.
        """
        windows = iter(windows)
        while batch := list(itertools.islice(windows, _BATCH)):
            seconds = len(batch) * _WINDOW_SECONDS
            for part in together(_read_batch, (batch, previous), seconds, _BATCHING, self):
                for transcript in self.read(part, previous) if isinstance(part, list) else [part]:
                    previous = transcript.language
                    yield transcript

    def read_plainly(self, window: Window) -> tuple[Draft, Transcript]:
        """Steps 1 and 2 alone, which is the original's answer."""
        audio = Encoded.of(self.encoder, [window.samples])
        [impression] = first_impressions(self.decoder, audio, self.settings)
        language = self.language or impression.language()
        draft = self._draft(window, language)
        draft.stops_at_loop = False
        decode(self.decoder, audio, [draft])
        words = words_by_piece(draft, self.vocabulary, window, [0])[0]
        return draft, Transcript(text_of(words), words, language)

    def read_batch(self, stretches: Sequence[_Stretch]) -> list[_Parts]:
        """The parts of each stretch. The stretches may be of several recordings."""
        windows = [window for stretch, _ in stretches for window in stretch]
        audio = Encoded.of(self.encoder, [window.samples for window in windows])
        impressions = first_impressions(self.decoder, audio, self.settings)
        languages: list[str] = []
        owners = []
        for owner, (stretch, previous) in enumerate(stretches):
            for impression in impressions[len(languages) :][: len(stretch)]:
                previous = self.language or impression.language(previous)
                languages.append(previous)
                owners.append(owner)
        drafts = self._write(audio, windows, languages)
        parts: list[_Parts] = [[] for _ in stretches]
        for row, window in enumerate(windows):
            impression, draft, language = impressions[row], drafts[row], languages[row]
            if self._is_misnamed(window, audio.row(row), impression, draft):
                language = impression.language()
            if not _is_silence(impression, draft):
                parts[owners[row]] += self._check(window, audio.row(row), draft, language)
        return parts

    def _is_misnamed(
        self, window: Window, audio: Encoded, impression: Impression, draft: Draft
    ) -> bool:
        """Whether the speech is surely not in the language that was given.

        A model with a language of its own, such as a fine-tune, is no judge of that.
        """
        if not self.language or self.settings.language or window.length < _SHORTEST_MISNAMED:
            return False
        if not impression.rules_out(self.language):
            return False
        [other] = self._write(audio, [window], [impression.language()])
        least = _SURE_LOG_PROBABILITY
        if draft.is_finished:  # A loop is sure of itself.
            least = max(least, draft.mean_log_probability + _CLEARLY_LIKELIER)
        return other.is_finished and other.mean_log_probability >= least

    def _write(
        self, audio: Encoded, windows: Sequence[Window], languages: Sequence[str]
    ) -> list[Draft]:
        drafts = list(map(self._draft, windows, languages))
        decode(self.decoder, audio, drafts)
        if rows := [row for row, draft in enumerate(drafts) if repeated_tokens(draft.tokens)]:
            for row in rows:
                drafts[row] = self._draft(windows[row], languages[row], timestamps=True)
            decode(self.decoder, audio.rows(rows), [drafts[row] for row in rows])
        return drafts

    def _draft(self, window: Window, language: str, *, timestamps: bool = False) -> Draft:
        prompt = self.settings.prompt(language, translate=self.translate, timestamps=timestamps)
        return Draft(self.settings, prompt, window.frame_count)

    def _check(self, window: Window, audio: Encoded, draft: Draft, language: str) -> _Parts:
        """Keep the words of the pieces that were read well, and give the others new windows."""
        indices = range(len(window.pieces))
        if len(indices) == 1 and window.length < _SHORTEST_HALVED:
            draft.drop_last(repeated_tokens(draft.tokens))
            words = words_by_piece(draft, self.vocabulary, window, indices)
            return [_transcript(words[0], language)]
        if not draft.is_finished:
            return [window.halves()]

        coverage = Coverage(draft.attention, [window.spoken_frames(index) for index in indices])
        heard = [index for index in indices if not coverage.is_passed_over(index)]
        words = words_by_piece(draft, self.vocabulary, window, heard)
        doubted = set()
        for index in indices:
            if not words.get(index):
                doubted.add(index)
            elif coverage.is_glanced_at(index):  # The words that it got may be a neighbour's.
                doubted |= {index - 1, index, index + 1}
            elif coverage.has_gap(index) or self._has_other_language(
                window, audio, index, language
            ):
                doubted.add(index)
        if doubted.issuperset(indices):
            return [window.halves()]

        parts: _Parts = []
        for is_doubted, run in itertools.groupby(indices, key=doubted.__contains__):
            if is_doubted:
                parts.append([Window([window.pieces[index] for index in run])])
            else:
                parts.append(_transcript([word for i in run for word in words[i]], language))
        return parts

    def _has_other_language(
        self, window: Window, audio: Encoded, index: int, language: str
    ) -> bool:
        """Whisper would translate such speech into the window's language, or garble it."""
        frames = window.spoken_frames(index)
        looks = round(len(frames) / _LANGUAGE_FRAMES)
        if self.language or not looks or looks == len(window.pieces) == 1:
            return False
        parts = (range(part[0], part[-1] + 1) for part in np.array_split(frames, looks))
        return any(
            impression_of_part(self.decoder, audio, part, self.settings).contradicts(language)
            for part in parts
        )


def _read_batch(stretches: Sequence[_Stretch], reader: Reader) -> list[_Parts]:
    """As a function: each recording has a reader of its own, and equal ones share a batch."""
    return reader.read_batch(stretches)


def _is_silence(impression: Impression, draft: Draft) -> bool:
    is_doubtful = draft.mean_log_probability < _DOUBTFUL_LOG_PROBABILITY
    return impression.no_speech > _NO_SPEECH and is_doubtful


def _transcript(words: list[Word], language: str) -> Transcript:
    return Transcript(text_of(words), words, language)
