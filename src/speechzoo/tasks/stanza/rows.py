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
from speechzoo.tables.formats import Format
from speechzoo.tables.textio import open_text
from speechzoo.tasks.stanza.conllu import ConlluSentence, read_conllu
from speechzoo.tasks.stanza.document import Sentence
from speechzoo.tasks.stanza.options import AnnotateOptions
from speechzoo.tasks.stanza.task import Stanza

TEXT_SUFFIXES = (".txt", ".text", ".conllu")

_BLOCK_WORDS = 40_000
_READ_SIZE = 1 << 16
_CONLLU_START = re.compile(r"(?:#.*\n|[ \t]*\n)*+1(?:-\d+)?(?:\t[^\t\n]*){9}")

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
        # A treebank has headings of its own.
        if self.several_inputs and row["is_first"] and isinstance(sentence, Sentence):
            return f"# newdoc id = {' '.join(row['path'].split())}\n{sentence.to_conllu()}"
        return sentence.to_conllu()


class SentenceLines(Conllu):
    name = "jsonl"
    _numbered_line = re.compile(rb'.*?", "index": (\d+)')

    def _text(self, row: Row, sentence: Sentence | ConlluSentence) -> str:
        if isinstance(sentence, Sentence):
            fields = sentence.to_dict()
        else:
            fields = sentence.to_dict(self._number)
        return json.dumps({"file": row["path"], **fields}, ensure_ascii=False) + "\n"


@dataclass(frozen=True)
class SentenceRows(Rows[Stanza]):
    """Sentences are written as they come, so a text of any size runs in constant memory."""

    command = "annotate"
    columns = (Column("sentence", nested=True),)
    tables: ClassVar[Mapping[str, type[Format]]] = {"conllu": Conllu, "jsonl": SentenceLines}
    documents = tables
    incremental = True

    kind: TextKind = TextKind.auto
    encoding: str | None = None
    options: AnnotateOptions = field(default_factory=AnnotateOptions)

    def compute(self, model: Stanza, request: Request) -> Iterator[Row]:
        if not isinstance(request.audio.source, str):
            raise InputError(f"{request.name} is not a text file. Name text files or folders.")
        with open_text(request.audio.source, self.encoding) as file:
            sentences = _annotate(model, file, request.name, self.kind, self.options)
            for index, sentence in enumerate(sentences):
                yield {"sentence": sentence, "is_first": index == 0}


def _annotate(
    task: Stanza, file: IO[str], name: str, kind: TextKind, options: AnnotateOptions
) -> Iterator[Sentence | ConlluSentence]:
    head = file.read(_READ_SIZE)
    if kind is TextKind.auto:
        is_conllu = name.lower().endswith(".conllu") or _CONLLU_START.match(head)
        kind = TextKind.conllu if is_conllu else TextKind.text
    if kind is TextKind.text:
        rest = iter(lambda: file.read(_READ_SIZE), "")
        return task.stream(chain([head], rest), **asdict(options))
    lines = chain((head + file.readline()).removesuffix("\n").split("\n"), file)
    if kind is TextKind.tokens:
        return _tag_lines(task, lines)
    return _tag_records(task, read_conllu(lines, "standard input" if name == "-" else name))


def _tag_lines(task: Stanza, lines: Iterable[str]) -> Iterator[Sentence]:
    """Offsets count through the words of the whole input, joined by single spaces."""
    offset = 0
    for block in _blocks(filter(None, map(str.split, lines)), len):
        document = task.tag(block)
        for sentence in document.sentences:
            for token in sentence.tokens:
                token.start_char = token.words[0].start_char = token.start_char + offset
                token.end_char = token.words[0].end_char = token.end_char + offset
                token.spaces_after = " "
        offset += len(document.text) + 1
        yield from document.sentences


def _tag_records(task: Stanza, records: Iterable[ConlluSentence]) -> Iterator[ConlluSentence]:
    """A bundle without a tagger lemmatizes from the file's own UPOS."""
    for block in _blocks(records, lambda record: len(record.words)):
        upos = None if "pos" in task.processors else [record.upos for record in block]
        document = task.tag([record.forms for record in block], upos)
        for record, sentence in zip(block, document.sentences, strict=True):
            record.update(sentence.words, task.columns)
        yield from block


def _blocks(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    block, words = [], 0
    for item in items:
        block.append(item)
        if (words := words + size(item)) >= _BLOCK_WORDS:
            yield block
            block, words = [], 0
    if block:
        yield block
