"""The one policy for outputs: which format, which sink, and what may be replaced.

Nothing that exists is replaced without `overwrite`, and an input never is.
"""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from speechzoo.batch.folders import DocumentNames, FolderSink
from speechzoo.batch.journal import Heading
from speechzoo.batch.resumable import Existing, ResumableFileSink, journal_of
from speechzoo.batch.rows import Model, Rows
from speechzoo.batch.sinks import Sink, StreamSink, WholeFileSink
from speechzoo.bundle.manifest import MANIFEST
from speechzoo.errors import UsageError
from speechzoo.files import expand_home
from speechzoo.tables.formats import Column, Format, encode
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.lists import has_audio_suffix

_SUFFIXES = {"txt": "text", "ndjson": "jsonl", "tab": "tsv"}
_FOREIGN_SUFFIXES = ("xlsx", "xls", "ods", "parquet", "gz", "zip", "srt", "vtt")


@dataclass(frozen=True)
class Output:
    """What the user asked for."""

    target: str | None = None
    format: str | None = None
    resume: bool = False
    overwrite: bool = False
    terminal: bool = False
    """Whether standard output is one."""

    def __post_init__(self) -> None:
        if self.resume and self.overwrite:
            raise UsageError("`resume` keeps results and `overwrite` replaces them. Choose one.")
        if self.resume and self.path is None:
            raise UsageError("`resume` needs the earlier results. Name them with `output`.")

    @property
    def path(self) -> Path | None:
        return None if self.target in (None, "-") else expand_home(str(self.target))

    @property
    def is_folder(self) -> bool:
        return self.path is not None and (
            self.path.is_dir() or str(self.target).endswith(("/", os.sep))
        )

    @property
    def existing(self) -> Existing:
        return "resume" if self.resume else "overwrite" if self.overwrite else "refuse"

    def format_name(self, choices: Sequence[str]) -> str:
        """The format that was named, else the one for the file's extension or for a terminal."""
        if self.format is not None and self.format not in choices:
            raise UsageError(f"Unknown format {self.format!r}. Choose {', '.join(choices)}.")
        default = "csv" if "csv" in choices else choices[0]
        if self.path is None or self.is_folder:
            return self.format or ("table" if self.terminal and "table" in choices else default)
        suffix = self.path.suffix.lower().lstrip(".")
        if _SUFFIXES.get(suffix, suffix) in choices:
            return self.format or _SUFFIXES.get(suffix, suffix)
        if has_audio_suffix(self.path.name) or (suffix in _FOREIGN_SUFFIXES and not self.format):
            raise UsageError(
                f"Results cannot be written as .{suffix}. End the name with .{default}."
            )
        return self.format or default


def open_sink(
    output: Output,
    rows: Rows[Model],
    columns: Sequence[Column],
    inputs: Inputs,
    emit: Callable[[str], None],
    stack: contextlib.ExitStack,
) -> Sink:
    """Check that the results can be written as asked, before any work is done."""
    kind, is_document = _choose_format(output, rows, inputs)
    format = kind(columns, several_inputs=inputs.count > 1)
    run = heading(rows, format)
    path = output.path
    if is_document and (inputs.count > 1 or _names_folder(output, format, inputs)):
        folder = _check_folder(path, format)
        names = DocumentNames(folder, format, inputs)
        names.check(inputs)
        targets = (names(item) for item in inputs if item.error is None)
        protect_inputs(targets, files_read(rows, inputs))
        return FolderSink(folder, names, format, run, inputs, output.existing, stack)
    if path is None:
        if format.written_by_model and output.terminal:
            raise UsageError(
                f"{format.name.upper()} cannot be shown on a terminal. Name a file with `output`, "
                "or pipe it."
            )
        return StreamSink(emit, format, Path("-"))
    if output.is_folder:
        example = path / f"results{format.suffix}"
        raise UsageError(f"{path} is a folder. Name a file, such as {example}.")
    if format.written_by_model and path.suffix.lower() not in (format.suffix, ""):
        raise UsageError(f"{path} would hold {format.name}. End the name with {format.suffix}.")
    protect_inputs([path, journal_of(path)], files_read(rows, inputs))
    if path.exists() and (not path.is_file() or str(path.parent) in ("/dev", "/dev/fd")):
        file = stack.enter_context(path.open("ab", buffering=0))
        return StreamSink(lambda text: file.write(encode(text)), format, path)
    if output.resume and not format.appendable:
        raise UsageError(
            f"One {format.name} file cannot be resumed. Write a folder, CSV or JSON Lines."
        )
    # A result with gaps that it does not show must not take the place of an earlier file.
    is_all_or_nothing = not format.lists_failures and (is_document or path.exists())
    if format.appendable and (output.resume or not is_all_or_nothing):
        return ResumableFileSink(path, format, run, inputs, output.existing, stack)
    return WholeFileSink(path, format, stack, overwrite=output.overwrite)


def heading(rows: Rows[Model], format: Format) -> Heading:
    return Heading(
        command=rows.command,
        model=rows.model_name,
        fingerprint=rows.loader.fingerprint,
        options=rows.chosen_options(),
        format=format.name,
        columns=list(format.columns),
    )


def files_read(rows: Rows[Model], inputs: Inputs) -> Iterator[Path]:
    bundle = rows.loader.bundle
    yield from (bundle.folder / name for name in (MANIFEST, *bundle.manifest.files))
    yield from inputs.lists
    yield from (item.file for item in inputs if item.file is not None)


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input, under whatever name or link."""
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    for identity in map(_identity, inputs if existing else ()):
        if identity in existing:
            raise UsageError(f"{existing[identity]} is also an input. Choose another output.")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if path.is_file() else None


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


def _check_folder(path: Path | None, format: Format) -> Path:
    if path is None:
        raise UsageError(
            f"Each input gets a {format.name} file of its own, so they need a folder. Name one "
            "with `output`."
        )
    if not path.is_dir() and (path.exists() or path.suffix.lower() == format.suffix):
        raise UsageError(
            f"{path} names a file, but a folder is needed: each input gets a {format.name} file "
            "of its own."
        )
    return path
