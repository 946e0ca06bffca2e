"""The folder that `split` writes: the clips, and the manifest that lists them."""

import contextlib
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePath

from speechzoo.batch.heading import heading_of
from speechzoo.batch.journal import input_key, journal_of
from speechzoo.batch.layout import passed_through_names
from speechzoo.batch.output import Output, files_read, protect_inputs
from speechzoo.batch.own_files import OwnFiles
from speechzoo.batch.results_file import ResultsFile
from speechzoo.batch.resumable import ResumableSink
from speechzoo.batch.sinks import Sink
from speechzoo.errors import UsageError
from speechzoo.tables.delimited import key
from speechzoo.tables.formats import Column, JsonLines, escape_controls
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Item, Row
from speechzoo.tables.lists import is_path_heading
from speechzoo.tables.times import is_time_heading
from speechzoo.workflows.split.metadata import (
    METADATA,
    check_replaceable,
    remove_metadata,
    write_metadata,
)
from speechzoo.workflows.split.released import check_same_models
from speechzoo.workflows.split.rows import ClipRows

logger = logging.getLogger(__name__)

MANIFEST = "manifest.jsonl"

# In a list these describe the whole recording, and a reader would take them for the clip's.
_OF_THE_RECORDING = {"id", "channel", "mos", "text", "normalized_text", "sentence"}
_STEM_BYTES = 80
_KEY_DIGITS = 12


def open_corpus(
    output: Output,
    rows: ClipRows,
    columns: Sequence[Column],
    inputs: Inputs,
    emit: Callable[[str], None],
    stack: contextlib.ExitStack,
) -> Sink:
    """As `open_sink`. A recording's clips move into place, and then its rows join the manifest."""
    folder = output.path
    assert folder is not None
    is_ljspeech, clips_folder = rows.options.layout == "ljspeech", rows.options.clips_folder
    _check(folder, rows, inputs)
    if is_ljspeech and not output.overwrite:
        check_replaceable(folder)

    def clips_of(item: Item) -> Path:
        return folder / clips_folder / clip_stem(item, folder)

    manifest = _ManifestFile(folder / MANIFEST, _Manifest(columns), resumes=output.resume)
    files = _FlatFiles if is_ljspeech else OwnFiles
    clips = files(folder, "clips", clips_of, overwrite=output.overwrite)
    run, items = heading_of(rows, inputs, manifest.format), _EachOnce(inputs, folder)
    journal = journal_of(manifest.path)

    def update_metadata() -> None:
        if sink.resumable and is_ljspeech:
            write_metadata(manifest.path)
        elif sink.resumable:
            remove_metadata(folder)

    once_closed = stack.enter_context(contextlib.ExitStack())
    sink = ResumableSink(journal, run, items, output.existing, stack, table=manifest, files=clips)
    earlier = sink.earlier if sink.done_before else None
    if earlier and earlier.source is None and earlier.fingerprint != run.fingerprint:
        check_same_models(manifest.path, rows.loader)
    once_closed.callback(update_metadata)
    return sink


def earlier_clips(folder: Path) -> Path | None:
    """The clips of an earlier run, which a scan for recordings must leave out."""
    if not (folder / MANIFEST).exists():
        return None
    return folder / ("wavs" if (folder / METADATA).exists() else "clips")


def _check(folder: Path, rows: ClipRows, inputs: Inputs) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError("{path} is a file, and the clips need a folder.", path=folder)
    if inputs.has_streams:
        raise UsageError("Each recording is read twice, which a pipe cannot be. Save it to a file.")
    written = [folder / MANIFEST, journal_of(folder / MANIFEST)]
    written += [folder / METADATA] if rows.options.layout == "ljspeech" else []
    protect_inputs(written, files_read(rows, inputs))
    if (clips := (folder / rows.options.clips_folder).resolve()).is_dir():
        for item in inputs:
            if item.file is not None and clips in Path(os.path.realpath(item.file)).parents:
                text = "{path} is an input, and lies where the clips go. Choose another output."
                raise UsageError(text, path=item.path)


def clip_stem(item: Item, folder: Path) -> str:
    """The recording's name, made safe on any file system, and a hash that no other input has."""
    safe = re.sub(r"[^\w-]+", "_", PurePath(item.path).stem).strip("_-")
    short = safe.encode()[:_STEM_BYTES].decode(errors="ignore")
    return f"{short or 'audio'}_{input_key(item, folder)[:_KEY_DIGITS]}"


def _says_where_audio_is(column: str) -> bool:
    """Under its own name, such a column would mislead a run that reads the manifest."""
    return is_path_heading(column) or is_time_heading(column)


class ClipLayout:
    def __init__(self, rows: ClipRows, inputs: Inputs) -> None:
        ours = {column.name for column in rows.columns}
        places = {key(name) for name in inputs.columns if _says_where_audio_is(name)}
        self._names = passed_through_names(inputs.columns, ours | places | _OF_THE_RECORDING)
        self.columns = [*rows.columns, *map(Column, self._names.values())]

    def row(self, item: Item, values: Row, error: str | None) -> Row:
        cells = {self._names[name]: value for name, value in item.cells.items()}
        return cells | {"source": item.path} | values


class _Manifest(JsonLines):
    """Lists only clips: every line of it must be good for training."""

    lists_failures = False

    def render(self, rows: list[Row]) -> str:
        return "".join(self._line(row) for row in rows if "audio_filepath" in row)

    def _line(self, clip: Row) -> str:
        """Only a clip of one talker's channel has a `source_channel`."""
        has_channel = clip["source_channel"] is not None
        columns = [c for name, c in self.columns.items() if has_channel or name != "source_channel"]
        return JsonLines(columns).render([clip])


class _ManifestFile(ResultsFile):
    def check(self, rows: list[Row]) -> None:
        """A manifest that was begun without them goes on without marks and confidences."""
        super().check([{"source_channel": row.get("source_channel")} for row in rows])


class _FlatFiles(OwnFiles):
    """All recordings' clips end up in one folder."""

    def places(self, item: Item) -> tuple[Path, Path]:
        staged, target = super().places(item)
        return staged, target.parent


class _EachOnce:
    """Leaves out a recording that is named again, whose clips would be listed twice."""

    def __init__(self, items: Iterable[Item], folder: Path) -> None:
        self._items = items
        self._repeats = set()
        seen = set()
        for index, item in enumerate(items):
            if item.error is not None:
                continue
            identity = input_key(item, folder)
            if identity in seen:
                logger.warning(escape_controls(f"{item.path} is named again, and is cut once."))
                self._repeats.add(index)
            seen.add(identity)

    def __iter__(self) -> Iterator[Item]:
        return (item for index, item in enumerate(self._items) if index not in self._repeats)
