"""A row for each sentence of a text, as CoNLL-U or JSON Lines."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import IO, ClassVar, TypeVar

from speechzoo.batch.rows import Column, Request, Row, Rows
from speechzoo.errors import InputError
from speechzoo.tables.delimited import Damage
from speechzoo.tables.formats import Format
from speechzoo.tables.textio import open_text
from speechzoo.tasks.stanza.conllu import ConlluSentence, read_conllu
from speechzoo.tasks.stanza.document import Sentence
from speechzoo.tasks.stanza.options import AnnotateOptions
from speechzoo.tasks.stanza.task import Stanza
from speechzoo.tasks.stanza.text_columns import (
    RowText,
    damage_error,
    is_call,
    is_table,
    read_texts,
    turns_of,
)

TEXT_SUFFIXES = (".txt", ".text", ".conllu")

_BLOCK_WORDS = 40_000
_BLOCK_CHARACTERS = 200_000
_READ_SIZE = 1 << 16
_CONLLU_START = re.compile(r"(?:#.*\n|[ \t]*\n)*+1(?:-\d+)?(?:\t[^\t\n]*){9}")
_SUBTITLES_START = re.compile(r"WEBVTT\s|\s*\d+ *\n[\d:,.]+ --> ")

Item = TypeVar("Item")


class TextKind(StrEnum):
    auto = "auto"
    text = "text"
    tokens = "tokens"
    conllu = "conllu"


class Conllu(Format):
    """Numbers sentences through all inputs, so that every `sent_id` of ours is unique."""

    name = "conllu"
    lists_failures = False
    _numbered_line = re.compile(rb"# sent_id = (\d+)$")
    _number = 0

    def render(self, rows: list[Row]) -> str:
        texts = []
        for row in rows:
            if (sentence := row.get("sentence")) is not None:
                if isinstance(sentence, Sentence):
                    sentence.index = self._number
                texts.append(self._text(row, sentence))
                self._number += 1
        return "".join(texts)

    def continue_after(self, results: Path) -> None:
        with results.open("rb") as file:
            matches = filter(None, map(self._numbered_line.match, file))
            self._number = 1 + max((int(match[1]) for match in matches), default=-1)

    def _text(self, row: Row, sentence: Sentence | ConlluSentence) -> str:
        headings = {}
        if row["is_first"] and row.get("row_id") is not None:
            headings["newdoc id"] = row["row_id"]
            if self.several_inputs:
                headings["file"] = row["path"]
        elif row["is_first"] and self.several_inputs and isinstance(sentence, Sentence):
            headings["newdoc id"] = row["path"]  # a treebank has headings of its own
        if row.get("row_channel") is not None:
            headings["channel"] = str(row["row_channel"])
        lines = [f"# {name} = {' '.join(value.split())}\n" for name, value in headings.items()]
        return "".join(lines) + sentence.to_conllu()


class SentenceLines(Conllu):
    name = "jsonl"
    _numbered_line = re.compile(rb'.*?", "index": (\d+)')

    def _text(self, row: Row, sentence: Sentence | ConlluSentence) -> str:
        if isinstance(sentence, Sentence):
            fields = sentence.to_dict()
        else:
            fields = sentence.to_dict(self._number)
        if row.get("row_id") is not None:
            fields = {"id": row["row_id"], **fields}
        if row.get("row_channel") is not None:
            fields["channel"] = row["row_channel"]
        return json.dumps({"file": row["path"], **fields}, ensure_ascii=False) + "\n"


@dataclass(frozen=True)
class SentenceRows(Rows[Stanza]):
    """Sentences are written as they come, so a text of any size runs in constant memory."""

    command = "annotate"
    columns = (Column("sentence", nested=True),)
    tables: ClassVar[Mapping[str, type[Format]]] = {"conllu": Conllu, "jsonl": SentenceLines}
    documents = tables
    incremental = True
    batch_bytes = _BLOCK_CHARACTERS

    kind: TextKind = TextKind.auto
    encoding: str | None = None
    options: AnnotateOptions = field(default_factory=AnnotateOptions)
    text_column: str | None = None
    id_column: str | None = None

    @property
    def batch_size(self) -> int:
        return 64

    def compute(self, model: Stanza, request: Request) -> Iterator[Row]:
        if not isinstance(request.audio.source, str):
            raise InputError(
                "{path} is not a text file. Name text files or folders.", path=request.name
            )
        if self.text_column is not None:
            texts = read_texts(
                request.audio.source, self.encoding, self.text_column, self.id_column
            )
            yield from _annotate_rows(model, texts, self.options)
            return
        with open_text(request.audio.source, self.encoding) as file:
            head = file.read(_READ_SIZE)
            if self.kind is TextKind.auto and is_call(head):
                yield from _annotate_rows(model, turns_of(None, head + file.read()), self.options)
                return
            sentences = _annotate(model, head, file, request.name, self.kind, self.options)
            for index, sentence in enumerate(sentences):
                yield {"sentence": sentence, "is_first": index == 0}


def _annotate_rows(
    task: Stanza, entries: Iterable[RowText | Damage], options: AnnotateOptions
) -> Iterator[Row]:
    """Each row is a text of its own. Those that cannot be read do not stop the others."""
    damaged: list[Damage] = []

    def readable() -> Iterator[RowText]:
        for entry in entries:
            if isinstance(entry, Damage):
                damaged.append(entry)
            else:
                yield entry

    for block in _blocks(readable(), lambda row: len(row.text) + 1, _BLOCK_CHARACTERS):
        documents = task.annotate([row.text for row in block], **asdict(options))
        for row, document in zip(block, documents, strict=True):
            for index, sentence in enumerate(document.sentences):
                sentence.shift(row.start_char)
                yield {
                    "sentence": sentence,
                    "is_first": row.is_first and index == 0,
                    "row_id": row.id,
                    "row_channel": row.channel,
                }
    if damaged:
        raise damage_error(damaged)


def _annotate(
    task: Stanza, head: str, file: IO[str], name: str, kind: TextKind, options: AnnotateOptions
) -> Iterator[Sentence | ConlluSentence]:
    name = "standard input" if name == "-" else name
    if kind is TextKind.auto:
        is_conllu = name.lower().endswith(".conllu") or _CONLLU_START.match(head)
        if not is_conllu and is_table(name, head):
            raise InputError(
                "{path} is a table. Name the column to tag with `text_column`, or read all of it "
                "as text with `kind` text.",
                path=name,
                option="text_column",
            )
        if _SUBTITLES_START.match(head):
            raise InputError(
                "{path} holds subtitles, whose numbers and times would be tagged as words. Give "
                "the plain text, or read all of it as text with `kind` text.",
                path=name,
                option="kind",
            )
        kind = TextKind.conllu if is_conllu else TextKind.text
    if kind is TextKind.text:
        rest = iter(lambda: file.read(_READ_SIZE), "")
        return task.stream(chain([head], rest), **asdict(options))
    lines = chain((head + file.readline()).removesuffix("\n").split("\n"), file)
    if kind is TextKind.tokens:
        return _tag_lines(task, lines)
    return _tag_records(task, read_conllu(lines, name))


def _tag_lines(task: Stanza, lines: Iterable[str]) -> Iterator[Sentence]:
    """Offsets count through the words of the whole input, joined by single spaces."""
    offset = 0
    for block in _blocks(filter(None, map(str.split, lines)), len, _BLOCK_WORDS):
        document = task.tag(block)
        for sentence in document.sentences:
            sentence.shift(offset)
            for token in sentence.tokens:
                token.spaces_after = " "
        offset += len(document.text) + 1
        yield from document.sentences


def _tag_records(task: Stanza, records: Iterable[ConlluSentence]) -> Iterator[ConlluSentence]:
    """A bundle without a tagger lemmatizes from the file's own UPOS."""
    for block in _blocks(records, lambda record: len(record.words), _BLOCK_WORDS):
        upos = None if "pos" in task.processors else [record.upos for record in block]
        document = task.tag([record.forms for record in block], upos)
        for record, sentence in zip(block, document.sentences, strict=True):
            record.update(sentence.words, task.columns)
        yield from block


def _blocks(items: Iterable[Item], size: Callable[[Item], int], most: int) -> Iterator[list[Item]]:
    block, total = [], 0
    for item in items:
        block.append(item)
        if (total := total + size(item)) >= most:
            yield block
            block, total = [], 0
    if block:
        yield block
