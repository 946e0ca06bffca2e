"""Expanding multi-word tokens: *du* into *de le*, *don't* into *do n't*."""

from collections.abc import Sequence

import numpy as np

from speechzoo.tasks.stanza.batching import batches
from speechzoo.tasks.stanza.document import Token, Word
from speechzoo.tasks.stanza.limits import LONGEST_WORD
from speechzoo.tasks.stanza.lookups import Alphabet, Lookup
from speechzoo.tasks.stanza.resources import Resources
from speechzoo.tasks.stanza.seq2seq import Seq2Seq, encode_words
from speechzoo.tasks.stanza.settings import WordModelSettings

_CELLS = 2048


class Expander:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._settings = settings = resources.settings("mwt", WordModelSettings)
        self._dictionary: Lookup[str] = resources.lookup("mwt_dictionary")
        self._alphabet = Alphabet(settings.characters)
        self._seq2seq = Seq2Seq(resources, "mwt", settings) if settings.kind == "seq2seq" else None

    def expand(self, tokens: Sequence[Token]) -> None:
        """Replace the words of each token, unless it turns out to be one word after all."""
        forms = dict.fromkeys(token.text for token in tokens if len(token.text) <= LONGEST_WORD)
        found = {form: self._look_up(form) for form in forms}
        unknown = [form for form, expansion in found.items() if expansion is None]
        found.update(zip(unknown, self._predict(unknown), strict=True))
        pieces = {form: _words_of(text or "") for form, text in found.items()}
        for token in tokens:
            if len(words := pieces.get(token.text, ())) > 1:
                token.words = _place(words, token)

    def _look_up(self, form: str) -> str | None:
        expansion = self._dictionary.get(form, None)
        if expansion is None and (lower := self._dictionary.get(form.lower(), None)):
            if form.isupper():
                expansion = lower.upper()
            elif form[0].isupper() and form[1:].islower():
                expansion = lower[0].upper() + lower[1:]
        return expansion

    def _predict(self, forms: list[str]) -> list[str]:
        """Each form's words, joined by spaces."""
        if not forms or self._settings.kind == "dictionary":
            return forms
        if self._seq2seq is None:
            return self._cut(forms)
        _, decoded = self._seq2seq.run(forms)
        # Reserved symbols, the only ones longer than a character, are left out.
        texts = ["".join(symbol for symbol in row if len(symbol) == 1) for row in decoded]
        # A result with no space gives way to the form, which may have spaces of its own.
        pairs = zip(texts, forms, strict=True)
        return [text if text.strip() and " " in text else form for text, form in pairs]

    def _cut(self, forms: list[str]) -> list[str]:
        """Put a space before each character at which the classifier starts a word."""
        ids, lengths = encode_words(self._alphabet, forms)
        cuts = np.zeros(len(ids), np.int64)
        graph = self._resources.graph("mwt_classifier")
        for batch in batches(lengths, _CELLS):
            outputs = graph.run(characters=batch.gather(ids), lengths=batch.lengths)
            cuts[batch.positions] = outputs["cuts"][batch.mask]
        expansions = []
        for form, own in zip(forms, np.split(cuts, np.cumsum(lengths)[:-1]), strict=True):
            pairs = zip(form, own[1:-1].tolist(), strict=True)  # less the start and end ids
            expansions.append("".join(f" {letter}" if cut else letter for letter, cut in pairs))
        return expansions


def _words_of(expansion: str) -> list[str]:
    return [word for word in expansion.split(" ") if word]


def _place(pieces: Sequence[str], token: Token) -> list[Word]:
    """Words have offsets only if together they spell the token."""
    words, at = [], 0
    for piece in pieces:
        if token.text.startswith(" ", at):
            at += 1
        if not token.text.startswith(piece, at):
            break
        start = token.start_char + at
        words.append(Word(0, piece, start, start + len(piece)))
        at += len(piece)
    if len(words) == len(pieces) and at == len(token.text):
        return words
    return [Word(0, piece, None, None) for piece in pieces]
