"""Reading CoNLL-U so that it can be written back with some columns replaced."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from speechzoo.errors import InputError
from speechzoo.records import Json
from speechzoo.tasks.stanza.document import Word, feats_column

COLUMNS = ("id", "text", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

_ID = re.compile(r"[0-9]{1,9}(?:[-.][0-9]{1,9})?")
_FORM, _UPOS = COLUMNS.index("text"), COLUMNS.index("upos")
_OFFSET = re.compile(r"(?:^|\|)(start_char|end_char)=([0-9]{1,18})(?=\||$)")


@dataclass
class ConlluSentence:
    """One sentence as it was read.

    Attributes:
        rows: Every line but the comments: words, multi-word ranges and empty nodes.
        words: The rows that are words.
    """

    comments: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    words: list[list[str]] = field(default_factory=list)

    @property
    def forms(self) -> list[str]:
        return [row[_FORM] for row in self.words]

    @property
    def upos(self) -> list[str]:
        return [row[_UPOS] for row in self.words]

    def update(self, words: Sequence[Word], columns: Sequence[str]) -> None:
        for column in columns:
            index = COLUMNS.index(column)
            for row, word in zip(self.words, words, strict=True):
                value = getattr(word, column)
                row[index] = feats_column(value) if column == "feats" else value or "_"

    def to_conllu(self) -> str:
        return "\n".join([*self.comments, *map("\t".join, self.rows)]) + "\n\n"

    def to_dict(self, index: int) -> Json:
        """The shape of `Sentence.to_dict`, with the other columns and the comments added."""
        tokens: list[Json] = []
        last_in_range = 0
        for row in self.rows:
            if "." in row[0]:
                continue
            offsets = dict.fromkeys(("start_char", "end_char"))
            offsets |= {key: int(value) for key, value in _OFFSET.findall(row[-1])}
            first, _, last = row[0].partition("-")
            if int(first) > last_in_range:
                spaces = "" if "SpaceAfter=No" in row[-1].split("|") else " "
                tokens.append({"text": row[_FORM], **offsets, "spaces_after": spaces, "words": []})
            if last:
                last_in_range = int(last)
                continue
            word = {key: None if x == "_" else x for key, x in zip(COLUMNS, row, strict=True)}
            tokens[-1]["words"].append(word | {"id": int(first), "text": row[_FORM]} | offsets)
        text = "".join(token["text"] + token["spaces_after"] for token in tokens).rstrip(" ")
        return {"index": index, "text": text, "tokens": tokens, "comments": self.comments}


def read_conllu(lines: Iterable[str], name: str) -> Iterator[ConlluSentence]:
    """The sentences of a file. Comments that no words follow pass to the next sentence."""
    record = ConlluSentence()
    for number, line in enumerate(lines, 1):
        line = line.rstrip("\n")
        if not line.strip():
            if record.words:
                yield record
                record = ConlluSentence()
        elif line.startswith("#"):
            record.comments.append(line)
        else:
            record.rows.append(row := _row(line, name, number, len(record.words) + 1))
            if row[0].isdigit():
                record.words.append(row)
    if record.words:
        yield record


def _row(line: str, name: str, number: int, next_word: int) -> list[str]:
    row = line.split("\t")
    while len(row) > len(COLUMNS) and not row[-1].strip():
        row.pop()
    if len(row) != len(COLUMNS):
        raise InputError(
            "{path}, line {line}: CoNLL-U has 10 columns, separated by tabs, and this line has "
            "{count}. Mend it, or pass `kind` text or `kind` tokens if the file is not CoNLL-U.",
            path=name,
            line=number,
            count=len(row),
            option="kind",
        )
    row = [cell.strip(" ") or "_" for cell in row]
    if not _ID.fullmatch(row[0]):
        raise InputError(
            "{path}, line {line}: {found!r} is not a CoNLL-U id such as 1, 1-2 or 1.1.",
            path=name,
            line=number,
            found=row[0][:40],
        )
    if "." not in row[0] and int(row[0].partition("-")[0]) != next_word:
        raise InputError(
            "{path}, line {line}: found the id {found} where word {expected} should be. Number "
            "the words from 1, and end each sentence with a blank line.",
            path=name,
            line=number,
            found=row[0],
            expected=next_word,
        )
    return row
