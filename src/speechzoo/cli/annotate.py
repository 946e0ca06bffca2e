"""``speechzoo annotate``: text, lines of words or CoNLL-U in; CoNLL-U or JSON Lines out."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import IO, Annotated, TypeVar

import typer

from speechzoo.cli.common import (
    ModelOption,
    OutputOption,
    OverwriteOption,
    ProviderOption,
    RevisionOption,
    ThreadsOption,
    bundle_for,
)
from speechzoo.cli.console import say
from speechzoo.errors import InputError, UsageError
from speechzoo.files import atomic_output
from speechzoo.loading import load
from speechzoo.tables.textio import open_text
from speechzoo.tasks.stanza import Sentence, Stanza
from speechzoo.tasks.stanza.conllu import Record, read_conllu

_BLOCK_WORDS = 40_000
_READ_SIZE = 1 << 16
_CONLLU_START = re.compile(r"(?:#.*\n|[ \t]*\n)*+1(?:-\d+)?(?:\t[^\t\n]*){9}")

Item = TypeVar("Item")


class Source(StrEnum):
    auto = "auto"
    text = "text"
    tokens = "tokens"
    conllu = "conllu"


class Format(StrEnum):
    conllu = "conllu"
    jsonl = "jsonl"


def command(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="INPUT...", help="Text files; standard input for - or none."),
    ] = None,
    model: ModelOption = "stanza",
    output: OutputOption = None,
    source: Annotated[
        Source,
        typer.Option(
            "--from",
            help="Raw text; tokens, which is a sentence on each line with spaces between its "
            "words; or CoNLL-U. auto tells CoNLL-U from raw text.",
        ),
    ] = Source.auto,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format", "-f", help="By default jsonl if the output ends in .jsonl, else conllu."
        ),
    ] = None,
    encoding: Annotated[
        str | None, typer.Option("--encoding", help="Of the input, unless UTF-8 or UTF-16.")
    ] = None,
    overwrite: OverwriteOption = False,
    revision: RevisionOption = None,
    threads: ThreadsOption = None,
    provider: ProviderOption = None,
) -> None:
    """Split text into sentences and words, and add tags, features and lemmas."""
    if not inputs and sys.stdin.isatty():
        raise UsageError("There is no input. Name a text file, or pipe text in.")
    names = inputs or ["-"]
    form = form or (Format.jsonl if output and output.suffix.lower() == ".jsonl" else Format.conllu)
    task: Stanza = load(bundle_for("stanza", model, revision).folder, None, threads, provider)
    failures = 0
    with _open_output(output, overwrite) as file:
        writer = _Writer(file, form, name_documents=len(names) > 1)
        for name in names:
            try:
                with open_text(name, encoding) as text:
                    writer.write(name, _annotate(task, text, name, source))
            except InputError as error:
                say(f"error: {error}")
                failures += 1
        # Half a result must not take the place of an earlier file.
        if failures and output and (failures == len(names) or output.is_file()):
            say(f"{output} was not written.")
            raise typer.Exit(1)
    if failures:
        raise typer.Exit(1)


@contextmanager
def _open_output(output: Path | None, overwrite: bool) -> Iterator[IO[bytes]]:
    if output is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with atomic_output(output, overwrite=overwrite) as partial, partial.open("wb") as file:
        yield file


class _Writer:
    """Numbers sentences through all inputs, so that every ``sent_id`` of ours is unique."""

    def __init__(self, file: IO[bytes], form: Format, name_documents: bool) -> None:
        self._file, self._form, self._name_documents = file, form, name_documents
        self._count = 0

    def write(self, name: str, sentences: Iterable[Sentence | Record]) -> None:
        heading = f"# newdoc id = {' '.join(name.split())}\n" if self._name_documents else ""
        for sentence in sentences:
            if isinstance(sentence, Sentence):
                sentence.index = self._count
            else:
                heading = ""  # a treebank has its own
            if self._form is Format.conllu:
                text, heading = heading + sentence.to_conllu(), ""
            else:
                data = (
                    sentence.to_dict(self._count)
                    if isinstance(sentence, Record)
                    else sentence.to_dict()
                )
                text = json.dumps({"file": name, **data}, ensure_ascii=False) + "\n"
            self._file.write(text.encode("utf-8", "backslashreplace"))
            self._count += 1


def _annotate(
    task: Stanza, file: IO[str], name: str, source: Source
) -> Iterator[Sentence | Record]:
    head = file.read(_READ_SIZE)
    if source is Source.auto:
        conllu = name.lower().endswith(".conllu") or _CONLLU_START.match(head)
        source = Source.conllu if conllu else Source.text
    if source is Source.text:
        return task.stream(chain([head], iter(lambda: file.read(_READ_SIZE), "")))
    lines = chain((head + file.readline()).removesuffix("\n").split("\n"), file)
    if source is Source.tokens:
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


def _tag_records(task: Stanza, records: Iterable[Record]) -> Iterator[Record]:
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
