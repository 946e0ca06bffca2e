"""From text to sentences of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from speechzoo.tasks.stanza import patterns
from speechzoo.tasks.stanza.batching import Integers
from speechzoo.tasks.stanza.document import Sentence, Token, Word
from speechzoo.tasks.stanza.labels import (
    INSIDE,
    MULTIWORD_END,
    MULTIWORD_SENTENCE_END,
    SENTENCE_END,
    TOKEN_END,
    WINDOW,
    Labeller,
    as_sentence_end,
    ends_sentence,
)
from speechzoo.tasks.stanza.lookups import code_points
from speechzoo.tasks.stanza.options import AnnotateOptions
from speechzoo.tasks.stanza.paragraphs import SPACES, Paragraphs, Passage, find_paragraphs
from speechzoo.tasks.stanza.resources import Resources
from speechzoo.tasks.stanza.settings import TokenizerSettings

_NEWLINE, _SPACE = b"\n "


@dataclass
class Split:
    """What became of one passage. Every token has one word so far, and none is numbered.

    Attributes:
        used: How many of its characters are dealt with. The rest start the next passage.
        resumed: That rest starts within a paragraph.
        multiword: The tokens that the network wants expanded.
    """

    used: int
    resumed: bool = False
    sentences: list[Sentence] = field(default_factory=list)
    multiword: list[Token] = field(default_factory=list)


class Tokenizer:
    def __init__(self, resources: Resources) -> None:
        self._settings = resources.settings("tokenize", TokenizerSettings)
        self._labeller = Labeller(resources, self._settings)

    def split(self, passages: Sequence[Passage], options: AnnotateOptions) -> list[Split]:
        """Tokenize passages in shared batches. Only the last may be other than final."""
        splits = [Split(len(passage.text)) for passage in passages]
        paragraphs = find_paragraphs(passages, self._settings.skip_newlines)
        if paragraphs is None:
            return splits
        resumed = np.array([passage.resumed for passage in passages])[paragraphs.owners]
        resumed &= paragraphs.offsets == 0
        unfinished = np.zeros(len(resumed), bool)
        # A last paragraph can wait for more text, unless it is little but whitespace and already
        # fills the passage.
        can_wait = paragraphs.offsets[-1] > 0 or paragraphs.lengths[-1] > 2 * WINDOW
        unfinished[-1] = not passages[-1].final and can_wait

        labels, window_ends = self._labeller.label(paragraphs, resumed, unfinished)
        self._apply_rules(paragraphs, labels)
        if unfinished[-1]:
            cut = _choose_cut(paragraphs, labels, window_ends, options)
            labels[cut:] = INSIDE
            splits[-1].used = int(paragraphs.offsets[-1])
            if cut > paragraphs.starts[-1]:
                labels[cut - 1] = as_sentence_end(labels[cut - 1])
                splits[-1].used = int(paragraphs.origins[cut - 1]) + 1
                splits[-1].resumed = True
        if options.tokenize_no_ssplit:  # `_collect` still ends a sentence with each paragraph
            labels[labels == SENTENCE_END] = TOKEN_END
            labels[labels == MULTIWORD_SENTENCE_END] = MULTIWORD_END
        self._collect(passages, paragraphs, labels, splits)
        return splits

    def _apply_rules(self, paragraphs: Paragraphs, labels: Integers) -> None:
        starts, ends = paragraphs.starts, paragraphs.starts + paragraphs.lengths
        for paragraph in zip(starts.tolist(), ends.tolist(), strict=True):
            for start, end in patterns.addresses(paragraphs.text, *paragraph):
                labels[start : end - 1] = INSIDE
                labels[end - 1] = labels[end - 1] or TOKEN_END
        if marks := self._settings.sentence_marks:
            labels[np.isin(code_points(paragraphs.text), code_points(marks))] = SENTENCE_END

    def _collect(
        self,
        passages: Sequence[Passage],
        paragraphs: Paragraphs,
        labels: Integers,
        splits: list[Split],
    ) -> None:
        """Turn labels into tokens, and hand them to their passages."""
        codes = code_points(paragraphs.text)
        last = np.flatnonzero(labels)
        first = np.concatenate([[0], last + 1])[:-1]
        first += codes[first] == _NEWLINE
        first += codes[first] == _SPACE
        first, last = first[first <= last], last[first <= last]  # a lone space is no token
        paragraph = np.searchsorted(paragraphs.starts, last, "right") - 1
        ends_paragraph = np.diff(paragraph, append=-1) != 0
        closes = ends_sentence(labels[last]) | ends_paragraph
        trailing = codes[last] == _SPACE  # the network's rare choice; the original keeps it too
        starts = paragraphs.origins[first]
        ends = paragraphs.origins[last - trailing] + 1 + trailing

        text = paragraphs.text
        forms = [text[a : b + 1] for a, b in zip(first.tolist(), last.tolist(), strict=True)]
        bounds = np.searchsorted(paragraphs.owners[paragraph], np.arange(len(passages) + 1))
        for passage, split, low, high in zip(passages, splits, bounds, bounds[1:], strict=False):
            if low == high:
                continue
            own = slice(low, high)
            tokens = _tokens(passage, forms[own], starts[own].tolist(), ends[own].tolist())
            flagged = np.flatnonzero(labels[last[own]] >= MULTIWORD_END)
            split.multiword = [tokens[index] for index in flagged.tolist()]
            split.sentences = _sentences(passage, tokens, np.flatnonzero(closes[own]).tolist())


def _choose_cut(
    paragraphs: Paragraphs, labels: Integers, window_ends: Integers, options: AnnotateOptions
) -> int:
    """Where in an unfinished paragraph the next passage takes over.

    After a window that ends with a sentence, the network starts afresh anyway, so a cut there
    changes nothing. Any other cut is made only when one sentence fills the whole passage.
    """
    start = int(paragraphs.starts[-1])
    fills_passage = paragraphs.offsets[-1] == 0
    if options.tokenize_no_ssplit and not fills_passage:
        return start
    window_ends = window_ends[window_ends > start]
    last_codes = code_points(paragraphs.text)[window_ends - 1]
    clean = window_ends[ends_sentence(labels[window_ends - 1]) & (last_codes != _SPACE)]
    if len(clean):
        return int(clean[-1])
    if not fills_passage:
        return start
    token_ends = np.flatnonzero(labels[: window_ends[-1]]) + 1
    return int(token_ends[-1] if len(token_ends) else window_ends[-1])


def _tokens(passage: Passage, forms: list[str], starts: list[int], ends: list[int]) -> list[Token]:
    text, offset = passage.text, passage.offset
    spaces = SPACES.match(text, ends[-1])
    following = [*starts[1:], spaces.end() if spaces else ends[-1]]
    tokens = []
    for form, start, end, next_start in zip(forms, starts, ends, following, strict=True):
        start_char, end_char = start + offset, end + offset
        word = Word(0, form, start_char, end_char)
        tokens.append(Token(form, start_char, end_char, [word], text[end:next_start]))
    if offset == 0:
        tokens[0].spaces_before = text[passage.start : starts[0]]
    return tokens


def _sentences(passage: Passage, tokens: list[Token], closing: list[int]) -> list[Sentence]:
    sentences, first = [], 0
    for last in closing:
        start, end = tokens[first].start_char, tokens[last].end_char
        text = passage.text[start - passage.offset : end - passage.offset]
        sentences.append(Sentence(0, text, tokens[first : last + 1]))
        first = last + 1
    return sentences
