"""`speechzoo annotate`: text, lines of words or CoNLL-U in; CoNLL-U or JSON Lines out."""

import dataclasses
import sys
from typing import Annotated

import typer

from speechzoo.cli.runs import Run, Summary, batch_command
from speechzoo.tasks.stanza.options import AnnotateOptions
from speechzoo.tasks.stanza.rows import TEXT_SUFFIXES, SentenceRows, TextKind
from speechzoo.tasks.stanza.task import Stanza

_HELP = {
    "inputs": "Text files, or folders of .txt and .conllu files; standard input for - or none.",
    "format": "conllu or jsonl. By default jsonl if the output ends in .jsonl, else conllu.",
    "list_file": "A list of text files, or - for standard input.",
    "column": "The list's column of paths.",
    "encoding": "Of the input, unless UTF-8 or UTF-16.",
}


@batch_command(model="stanza", help=_HELP)
def command(
    run: Run,
    kind: Annotated[
        TextKind,
        typer.Option(
            "--from",
            help="Raw text; tokens, which is a sentence on each line with spaces between its "
            "words; or CoNLL-U. auto tells CoNLL-U from raw text.",
        ),
    ] = TextKind.auto,
    tokenize_no_ssplit: Annotated[
        bool,
        typer.Option(
            "--tokenize-no-ssplit",
            "--no-ssplit",
            help="In raw text, end a sentence only at a blank line.",
        ),
    ] = False,
) -> Summary:
    """Split text into sentences and words, and add tags, features and lemmas."""
    if not run.inputs and run.list_file is None and not sys.stdin.isatty():
        run = dataclasses.replace(run, inputs=["-"])
    options = AnnotateOptions(tokenize_no_ssplit)
    with run.listed(TEXT_SUFFIXES, skip=run.destination.path, find_lists=False) as inputs:
        return run.process(SentenceRows(run.loader(Stanza), kind, run.encoding, options), inputs)
