"""`speechzoo annotate`: text, lines of words, CoNLL-U or a table in; CoNLL-U or JSON Lines out."""

import dataclasses
import sys
from typing import Annotated

import typer

from speechzoo.cli.common import LangOption, PackageOption, ProcessorsOption
from speechzoo.cli.runs import Run, Summary, batch_command
from speechzoo.errors import UsageError
from speechzoo.tasks.resolver import ModelLoader, resolve
from speechzoo.tasks.stanza.options import AnnotateOptions
from speechzoo.tasks.stanza.rows import TEXT_SUFFIXES, SentenceRows, TextKind
from speechzoo.tasks.stanza.task import Stanza
from speechzoo.tasks.stanza.text_columns import TABLE_SUFFIXES

_HELP = {
    "inputs": "Text files or tables, or folders of them; standard input for - or none.",
    "format": "conllu or jsonl. By default jsonl if the output ends in .jsonl, else conllu.",
    "list_file": "A list of text files, or - for standard input.",
    "column": "The list's column of paths.",
    "encoding": "Of the input, unless UTF-8 or UTF-16.",
}


@batch_command(model="stanza", help=_HELP)
def command(
    run: Run,
    lang: LangOption = None,
    package: PackageOption = None,
    processors: ProcessorsOption = None,
    text_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The inputs are tables: tag this column of each row."),
    ] = None,
    id_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The rows' ids, if not under id or a column of paths."),
    ] = None,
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
    if text_column is None and id_column is not None:
        raise UsageError("--id-column applies to a table. Name its --text-column too.")
    if text_column is not None and kind in (TextKind.tokens, TextKind.conllu):
        raise UsageError(f"--text-column reads raw text. Leave out --from {kind}.")
    suffixes = TEXT_SUFFIXES if text_column is None else TABLE_SUFFIXES
    options = AnnotateOptions(tokenize_no_ssplit)
    with run.listed(suffixes, skip=run.destination.path, find_lists=False) as inputs:
        model = resolve(run.model, run.revision, lang=lang, package=package, processors=processors)
        loader = ModelLoader(Stanza, model, run.provider)
        rows = SentenceRows(loader, kind, run.encoding, options, text_column, id_column)
        return run.process(rows, inputs)
