"""From the output that was asked for to a sink, before any model is fetched or work is done.

Nothing that exists is replaced without `overwrite`, and an input never is.
"""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from speechzoo.batch.documents import DocumentNames
from speechzoo.batch.heading import heading_of
from speechzoo.batch.journal import journal_in, journal_of
from speechzoo.batch.output import Output, files_read, protect_inputs
from speechzoo.batch.own_files import OwnFiles
from speechzoo.batch.results_file import ResultsFile
from speechzoo.batch.resumable import ResumableSink, results_exist
from speechzoo.batch.rows import Model, Rows
from speechzoo.batch.sinks import STANDARD_OUTPUT, Sink, StreamSink, whole_file
from speechzoo.errors import UsageError
from speechzoo.tables.formats import Column, Format, encode
from speechzoo.tables.inputs import Inputs


def open_sink(
    output: Output,
    rows: Rows[Model],
    columns: Sequence[Column],
    inputs: Inputs,
    emit: Callable[[str], None],
    stack: contextlib.ExitStack,
) -> Sink:
    """`emit` writes to standard output, and `stack` closes the sink."""
    kind, is_document = _choose_format(output, rows, inputs)
    format = kind(columns, several_inputs=inputs.count > 1)
    path = output.path
    if is_document and (inputs.count > 1 or _names_folder(output, format, inputs)):
        return _open_folder(output, rows, format, inputs, stack)
    if path is None:
        if format.written_by_model and output.terminal:
            raise UsageError(
                "{format} cannot be shown on a terminal. Name a file with `output`, or pipe it.",
                format=format.name.upper(),
                option="output",
            )
        return StreamSink(STANDARD_OUTPUT, emit, format, inputs)

    _check_file(path, output, format)
    protect_inputs([path, journal_of(path)], files_read(rows, inputs))
    if path.exists() and (not path.is_file() or str(path.parent) in ("/dev", "/dev/fd")):
        device = stack.enter_context(path.open("ab", buffering=0))
        return StreamSink(path, lambda text: device.write(encode(text)), format, inputs)
    # A result with gaps that it does not show must not take the place of an earlier file.
    is_all_or_nothing = not format.lists_failures and (is_document or path.exists())
    if not format.appendable or (is_all_or_nothing and not output.resume):
        return stack.enter_context(whole_file(path, format, inputs, overwrite=output.overwrite))
    table = ResultsFile(path, format, resumes=output.resume)
    run = heading_of(rows, inputs, table.format)
    return ResumableSink(journal_of(path), run, inputs, output.existing, stack, table=table)


def _choose_format(output: Output, rows: Rows[Model], inputs: Inputs) -> tuple[type[Format], bool]:
    """The format, and whether it is a document: a file for one input alone."""
    is_single = inputs.count == 1 and inputs.only_files
    name = output.format_name(list({**rows.documents, **rows.tables}))
    if not rows.documents:
        return rows.tables[name], False
    if output.format is None and (output.is_folder or (is_single and output.path is None)):
        name = next(iter(rows.documents))
    if name in rows.documents and (is_single or output.is_folder or name not in rows.tables):
        return rows.documents[name], True
    return rows.tables[name], False


def _names_folder(output: Output, format: Format, inputs: Inputs) -> bool:
    """A new name with no extension is a folder, unless it is for the text of one named file."""
    path = output.path
    is_bare = path is not None and not path.suffix and not path.exists()
    return output.is_folder or (is_bare and (format.written_by_model or not inputs.only_files))


def _check_file(path: Path, output: Output, format: Format) -> None:
    if output.is_folder:
        example = path / f"results{format.suffix}"
        raise UsageError(
            "{path} is a folder. Name a file, such as {file}.", path=path, file=example
        )
    if format.written_by_model and path.suffix.lower() not in (format.suffix, ""):
        raise UsageError(
            "{path} would hold {format}. End the name with .{format}.",
            path=path,
            format=format.name,
        )
    if output.resume and not format.appendable:
        raise UsageError(
            f"One {format.name} file cannot be resumed. Write a folder, CSV or JSON Lines."
        )


def _open_folder(
    output: Output, rows: Rows[Model], format: Format, inputs: Inputs, stack: contextlib.ExitStack
) -> Sink:
    """A document for each input."""
    folder = _checked_folder(output.path, format)
    names = DocumentNames(folder, format, inputs)
    names.check(inputs)

    def targets() -> Iterator[Path]:
        return (names(item) for item in inputs if item.error is None)

    protect_inputs(targets(), files_read(rows, inputs))
    if output.existing == "refuse" and (taken := next(filter(os.path.lexists, targets()), None)):
        raise results_exist(taken)
    renderer = None if format.written_by_model else format
    files = OwnFiles(folder, format.name, names, renderer, overwrite=output.overwrite)
    journal, run = journal_in(folder, format.name), heading_of(rows, inputs, format)
    return ResumableSink(journal, run, inputs, output.existing, stack, files=files)


def _checked_folder(path: Path | None, format: Format) -> Path:
    if path is None:
        raise UsageError(
            "Each input gets a {format} file of its own, so they need a folder. Name one with "
            "`output`.",
            format=format.name,
            option="output",
        )
    if not path.is_dir() and (path.exists() or path.suffix.lower() == format.suffix):
        raise UsageError(
            "{path} names a file, but a folder is needed: each input gets a {format} file of its "
            "own.",
            path=path,
            format=format.name,
        )
    return path
