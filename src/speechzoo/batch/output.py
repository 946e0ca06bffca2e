"""What the user asked of the output: where it goes, in which format, and what it may replace."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from speechzoo.batch.heading import Heading, read_heading
from speechzoo.batch.journal import journal_of
from speechzoo.batch.resumable import Existing
from speechzoo.batch.rows import Model, Rows
from speechzoo.bundle.manifest import MANIFEST
from speechzoo.errors import UsageError
from speechzoo.files import expand_home, identity
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.paths import has_audio_suffix, is_file

_FORMAT_OF_SUFFIX = {
    "txt": "text",
    "ndjson": "jsonl",
    "tab": "tsv",
    "md": "markdown",
    "tex": "latex",
}
_NEVER_TEXT = ("xlsx", "xls", "ods", "parquet", "gz", "zip")


@dataclass(frozen=True)
class Output:
    target: str | None = None
    format: str | None = None
    resume: bool = False
    overwrite: bool = False
    terminal: bool = False
    """Whether standard output is one."""

    def __post_init__(self) -> None:
        if self.resume and self.overwrite:
            raise UsageError(
                "`resume` keeps results and `overwrite` replaces them. Choose one.", option="resume"
            )
        if self.resume and self.path is None:
            raise UsageError(
                "`resume` needs the earlier results. Name them with `output`.", option="output"
            )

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
        if (implied := _FORMAT_OF_SUFFIX.get(suffix, suffix)) in choices:
            return self.format or implied
        if has_audio_suffix(self.path.name) or suffix in _NEVER_TEXT:
            raise UsageError(
                f"Results cannot be written as .{suffix}. End the name with .{default}."
            )
        if suffix and self.format is None:
            raise UsageError(
                "Results cannot be written as .{suffix}. End the name with .{default}, name a "
                "`format`, or end a folder's name with a slash.",
                suffix=suffix,
                default=default,
                option="format",
            )
        return self.format or default

    def earlier_run(self, command: str) -> Heading | None:
        """The run of this command that is to be resumed, if there is one."""
        headings = [heading for heading in self._headings() if heading.command == command]
        # A folder may hold the documents of several runs, each in another format.
        return min(headings, key=lambda each: each.format != (self.format or "text"), default=None)

    def _headings(self) -> Iterator[Heading]:
        if self.resume and self.path is not None:
            in_folder = self.path.is_dir()
            journals = sorted(self.path.glob("*.resume")) if in_folder else [journal_of(self.path)]
            yield from filter(None, map(read_heading, journals))


def files_read(rows: Rows[Model], inputs: Inputs) -> Iterator[Path]:
    for location in rows.loader.locations:
        if location.is_on_disk:
            bundle = location.bundle()
            yield from (bundle.folder / name for name in (MANIFEST, *bundle.manifest.files))
    yield from inputs.lists
    yield from filter(None, (item.file for item in inputs))


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input, under whatever name or link."""
    existing = {identity(path): path for path in outputs if is_file(path)}
    for path in filter(is_file, inputs if existing else ()):
        if output := existing.get(identity(path)):
            raise UsageError("{path} is also an input. Choose another output.", path=output)
