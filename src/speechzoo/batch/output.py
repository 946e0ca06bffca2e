"""From `--output`, `--format`, `--resume` and `--overwrite` to a format and a sink."""

import contextlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from speechzoo.batch.jobs import Job
from speechzoo.batch.sinks import FolderSink, ResumableFileSink, Sink, StreamSink, WholeFileSink
from speechzoo.errors import UsageError
from speechzoo.files import expand_home
from speechzoo.tables import formats
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.lists import has_audio_suffix

TABLES: dict[str, type[formats.Format]] = {
    "table": formats.AlignedTable,
    "csv": formats.Csv,
    "tsv": formats.Tsv,
    "jsonl": formats.JsonLines,
    "json": formats.JsonArray,
}
_DOCUMENTS: dict[str, type[formats.Format]] = {
    "text": formats.Text,
    "json": formats.JsonDocument,
    "srt": formats.Srt,
    "vtt": formats.Vtt,
}
_SUFFIXES = {"txt": "text", "ndjson": "jsonl", "tab": "tsv"}
_FOREIGN_SUFFIXES = ("xlsx", "xls", "ods", "parquet", "gz", "zip", "srt", "vtt")


@dataclass(frozen=True)
class Output:
    """What the user asked for."""

    target: str | None = None
    format: str | None = None
    resume: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.resume and self.overwrite:
            raise UsageError("--resume keeps results and --overwrite replaces them. Choose one.")
        if self.resume and self.path is None:
            raise UsageError("--resume needs the earlier results. Name them with --output.")
        if self.path is not None and has_audio_suffix(self.path.name) and not self.is_folder:
            raise UsageError(
                f"Results cannot be written as {self.path.suffix}, which is for audio. Name a .csv "
                "or .jsonl file instead."
            )

    @property
    def path(self) -> Path | None:
        return None if self.target in (None, "-") else expand_home(str(self.target))

    @property
    def is_folder(self) -> bool:
        return self.path is not None and (
            self.path.is_dir() or str(self.target).endswith(("/", os.sep))
        )

    def format_name(self, choices: Sequence[str]) -> str:
        """The format that was named, else the one for the file's extension or for a terminal."""
        if self.format is not None:
            if self.format not in choices:
                raise UsageError(f"Unknown format {self.format!r}. Choose {', '.join(choices)}.")
            return self.format
        if self.path is None:
            return "table" if sys.stdout.isatty() else "csv"
        suffix = self.path.suffix.lower().lstrip(".")
        if _SUFFIXES.get(suffix, suffix) in choices:
            return _SUFFIXES.get(suffix, suffix)
        if suffix in _FOREIGN_SUFFIXES:
            raise UsageError(
                f"Results cannot be written as .{suffix}. Name a .csv or .jsonl file instead."
            )
        return "csv"


def choose_format(
    output: Output, job: Job, inputs: Inputs, columns: dict[str, int], path_columns: Sequence[str]
) -> formats.Format:
    if job.command != "transcribe":
        return TABLES[output.format_name(list(TABLES))](columns, path_columns)
    single = inputs.count == 1 and inputs.only_files
    name = output.format_name(list(_DOCUMENTS | TABLES))
    if output.format is None and (output.is_folder or (single and output.path is None)):
        name = "text"
    if name in _DOCUMENTS and (single or output.is_folder or name in ("srt", "vtt")):
        return _DOCUMENTS[name](columns, path_columns)
    return (formats.LabelledText if name == "text" else TABLES[name])(columns, path_columns)


def open_sink(
    output: Output,
    format: formats.Format,
    job: Job,
    inputs: Inputs,
    emit: Callable[[str], None],
    stack: contextlib.ExitStack,
) -> Sink:
    """Check that the results can be written as asked, before any work is done."""
    path = output.path
    run = {
        "command": job.command,
        "model": job.model_name,
        "fingerprint": job.bundle.manifest.fingerprint,
        "options": job.options,
        "format": format.name,
        "columns": list(format.columns),
    }
    modes = {"resume": output.resume, "overwrite": output.overwrite}
    is_document = type(format) in _DOCUMENTS.values()
    names_folder = output.is_folder or (path and not path.suffix and not inputs.only_files)
    if is_document and (names_folder or inputs.count > 1):
        if path is None or (not output.is_folder and path.suffix.lower() == f".{format.name}"):
            raise UsageError(
                f"{format.name.upper()} takes one file for each recording. Name a folder for them "
                "with --output."
            )
        return FolderSink(path, format, inputs, run, stack, **modes)
    if path is None:
        return StreamSink(emit, format)
    if output.is_folder:
        raise UsageError(f"{path} is a folder. Name a file, such as {path / 'results.csv'}.")
    if path.exists() and any(path.samefile(listed) for listed in inputs.lists if listed.exists()):
        raise UsageError(f"{path} is also an input. Write the results to another file.")
    if path.exists() and (not path.is_file() or str(path.parent) in ("/dev", "/dev/fd")):
        file = stack.enter_context(path.open("ab", buffering=0))
        return StreamSink(lambda text: file.write(formats.encode(text)), format)
    if format.appendable:
        return ResumableFileSink(path, format, run, stack, **modes)
    if output.resume:
        raise UsageError(f"One {format.name} file cannot be resumed. Write CSV or JSON Lines.")
    return WholeFileSink(path, format, stack, overwrite=output.overwrite)
