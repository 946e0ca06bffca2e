"""Annotated text, under the attribute names that Stanza uses."""

import functools
import re
from dataclasses import dataclass

from speechzoo.records import Json

_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n", "|": r"\p", "\\": "\\\\"}
_NEEDS_ESCAPE = re.compile(r"[\s|\\\x80-\x9f]")


@dataclass(slots=True)
class Word:
    """A syntactic word. What was not predicted, or is empty in CoNLL-U, is None.

    Attributes:
        id: The position in its sentence, from 1.
        start_char: With `end_char`, a slice of the text. None for the words of a multi-word
            token that do not spell it, as *de le* for *du*.
    """

    id: int
    text: str
    start_char: int | None
    end_char: int | None
    lemma: str | None = None
    upos: str | None = None
    xpos: str | None = None
    feats: str | None = None

    def to_dict(self) -> Json:
        return {
            "id": self.id,
            "text": self.text,
            "lemma": self.lemma,
            "upos": self.upos,
            "xpos": self.xpos,
            "feats": self.feats,
            "start_char": self.start_char,
            "end_char": self.end_char,
        }


@dataclass(slots=True)
class Token:
    """A stretch of the text: one word, or several (*don't*).

    Attributes:
        spaces_before: Not empty only for the first token of a text.
    """

    text: str
    start_char: int
    end_char: int
    words: list[Word]
    spaces_after: str
    spaces_before: str = ""

    def to_dict(self) -> Json:
        return {
            "text": self.text,
            "start_char": self.start_char,
            "end_char": self.end_char,
            "spaces_after": self.spaces_after,
            "words": [word.to_dict() for word in self.words],
        }


@dataclass(slots=True)
class Sentence:
    """A sentence. `index` counts from 0 within its text, and is its `sent_id` in CoNLL-U."""

    index: int
    text: str
    tokens: list[Token]

    @property
    def words(self) -> list[Word]:
        return [word for token in self.tokens for word in token.words]

    def shift(self, characters: int) -> None:
        """Move every offset, for a text that is part of a longer one."""
        parts: list[Token | Word] = [*self.tokens, *self.words]
        for part in parts:
            if part.start_char is not None and part.end_char is not None:
                part.start_char += characters
                part.end_char += characters

    def to_conllu(self) -> str:
        """The sentence's block, with the blank line that ends it."""
        lines = [f"# text = {' '.join(self.text.split())}\n# sent_id = {self.index}\n"]
        for token in self.tokens:
            spacing = "" if token.spaces_after == " " else _spaces_after(token.spaces_after)
            if token.spaces_before:
                spacing += f"SpacesBefore={_escape(token.spaces_before)}|"
            misc = f"{spacing}start_char={token.start_char}|end_char={token.end_char}"
            if multiword := len(token.words) > 1:
                ids = f"{token.words[0].id}-{token.words[-1].id}"
                lines.append(f"{ids}\t{token.text}\t_\t_\t_\t_\t_\t_\t_\t{misc}\n")
            for word in token.words:
                if multiword:
                    offsets = f"start_char={word.start_char}|end_char={word.end_char}"
                    misc = "_" if word.start_char is None else offsets
                lines.append(
                    f"{word.id}\t{word.text}\t{word.lemma or '_'}\t{word.upos or '_'}\t"
                    f"{word.xpos or '_'}\t{feats_column(word.feats)}\t_\t_\t_\t{misc}\n"
                )
        return "".join(lines) + "\n"

    def to_dict(self) -> Json:
        tokens = [token.to_dict() for token in self.tokens]
        return {"index": self.index, "text": self.text, "tokens": tokens}


@dataclass(slots=True)
class Document:
    """A text and its sentences. Every offset counts code points of `text`."""

    text: str
    sentences: list[Sentence]

    @property
    def words(self) -> list[Word]:
        return [word for sentence in self.sentences for word in sentence.words]

    def to_conllu(self) -> str:
        """CoNLL-U, with HEAD, DEPREL and DEPS left empty."""
        return "".join([sentence.to_conllu() for sentence in self.sentences])

    def to_dict(self) -> Json:
        return {"text": self.text, "sentences": [item.to_dict() for item in self.sentences]}


@functools.lru_cache(maxsize=4096)
def feats_column(feats: str | None) -> str:
    """Features in CoNLL-U's order, which ignores case where the model's own order does not."""
    return "|".join(sorted(feats.split("|"), key=str.casefold)) if feats else "_"


def _spaces_after(spaces: str) -> str:
    return f"SpacesAfter={_escape(spaces)}|" if spaces else "SpaceAfter=No|"


def _escape(spaces: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda m: _ESCAPES.get(m[0]) or f"\\u{ord(m[0]):04X}", spaces)
