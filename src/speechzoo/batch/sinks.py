"""Where results go: a stream, one whole file, a file that can be resumed, or a folder."""

import contextlib
import itertools
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from speechzoo.batch.journal import START_AFRESH, Journal, Mark, file_key, write_all
from speechzoo.errors import InputError, UsageError
from speechzoo.files import atomic_output
from speechzoo.tables.delimited import Row
from speechzoo.tables.formats import Format, encode
from speechzoo.tables.inputs import Inputs, Item


class Sink:
    """Takes each file's rows in turn. Nothing is replaced until the first arrive."""

    failed_before = 0
    resumable = False

    def pending(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items that an earlier run has not finished."""
        return iter(items)

    def write(self, item: Item, rows: list[Row]) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Called once every file has been written."""


class StreamSink(Sink):
    def __init__(self, emit: Callable[[str], object], format: Format) -> None:
        self._emit = emit
        self._format = format
        self._header = format.header()

    def write(self, item: Item, rows: list[Row]) -> None:
        self._emit(self._header + self._format.render(rows))
        self._header = ""

    def finish(self) -> None:
        self._emit(self._header + self._format.footer())


class WholeFileSink(StreamSink):
    """A document that is no use in part, so it appears complete or not at all."""

    def __init__(
        self, path: Path, format: Format, stack: contextlib.ExitStack, *, overwrite: bool
    ) -> None:
        self._stack = stack.enter_context(contextlib.ExitStack())
        self._stack.enter_context(contextlib.suppress(_NoResult))
        partial = self._stack.enter_context(atomic_output(path, overwrite=overwrite))
        file = self._stack.enter_context(partial.open("wb"))
        self._succeeded = False
        super().__init__(lambda text: file.write(encode(text)), format)

    def write(self, item: Item, rows: list[Row]) -> None:
        self._succeeded |= not rows[0]["error"] or self._format.shows_errors
        super().write(item, rows)

    def finish(self) -> None:
        super().finish()
        with self._stack:
            if not self._succeeded:
                raise _NoResult


class _NoResult(Exception):
    """Discards a document whose only file failed."""


class _JournalledSink(Sink):
    """Keeps the journal, and knows from it which files are done."""

    resumable = True

    def __init__(
        self, path: Path, journal: Path, run: dict[str, Any], stack: contextlib.ExitStack
    ) -> None:
        self.path = path
        self._run = run
        self._folder = journal.parent
        self._folder.mkdir(parents=True, exist_ok=True)
        self._journal = stack.enter_context(contextlib.closing(Journal(journal, path)))
        self._kept = 0  # The number of earlier marks that hold, and the journal's length with them.
        self._kept_length = 0
        self._begun = False

    def _keep(self, mark: Mark, length: int) -> None:
        self._kept += 1
        self._kept_length = length
        self.failed_before += mark.failed

    def pending(self, items: Iterable[Item]) -> Iterator[Item]:
        marks = itertools.islice(self._journal.marks(), self._kept)
        done = (mark.key for mark, _ in marks if mark.key)
        others: Counter[str] = Counter()  # Stays empty unless the inputs have changed.
        any_done = any_found = False
        for item in items:
            expected = next(done, None)
            if expected is None and not others:
                yield item
                continue
            any_done, key = True, file_key(item.path, self._folder)
            if key == expected:
                any_found = True
                continue
            others.update(itertools.chain([expected] if expected else [], done))
            if others[key]:
                others[key] -= 1
                any_found = True
            else:
                yield item
        if any_done and not any_found:
            raise InputError(f"{self.path} holds results for none of these files. {START_AFRESH}")

    def _mark(self, item: Item | None, size: int = 0, crc32: int = 0, failed: bool = False) -> None:
        key = "" if item is None else file_key(item.path, self._folder)
        self._journal.add(Mark(key, size, crc32, failed))

    def _begin_journal(self) -> None:
        self._begun = True
        if self._kept:
            self._journal.cut(self._kept_length)
        else:
            self._journal.begin(self._run)


class ResumableFileSink(_JournalledSink):
    """Appends each file's rows, then marks them complete. Resuming drops what follows the marks."""

    def __init__(
        self,
        path: Path,
        format: Format,
        run: dict[str, Any],
        stack: contextlib.ExitStack,
        *,
        resume: bool,
        overwrite: bool,
    ) -> None:
        has_results = path.exists() and path.stat().st_size > 0
        if has_results and not (resume or overwrite):
            raise UsageError(
                f"{path} exists. Go on with it by --resume, replace it by --overwrite, or choose "
                "another name."
            )
        super().__init__(path, path.with_name(f"{path.name}.resume"), run, stack)
        self._format = format
        self._stack = stack
        self._size = self._crc32 = 0
        if resume and has_results:
            if not self._journal.describes(run):
                raise InputError(
                    f"{path} cannot be resumed without {self._journal.path.name}, which says what "
                    f"made it. {START_AFRESH}"
                )
            with path.open("rb") as results:
                self._check(results)

    def _check(self, results: IO[bytes]) -> None:
        """Keep the marks whose rows are all there, and refuse results that have been edited."""
        edited = InputError(
            f"{self.path} has been changed since it was written, so it cannot be resumed. "
            f"{START_AFRESH}"
        )
        finished = False
        for mark, length in self._journal.marks():
            data = results.read(max(0, mark.size - self._size))
            if self._size + len(data) < mark.size:  # A crash of the machine lost the end.
                return
            self._size, self._crc32 = mark.size, zlib.crc32(data, self._crc32)
            if self._crc32 != mark.crc32:
                raise edited
            finished = not mark.key
            if not finished:
                self._keep(mark, length)
        if finished and results.read(1):
            raise edited

    def write(self, item: Item, rows: list[Row]) -> None:
        text = self._format.render(rows)
        if not self._begun:
            self._begin()
            text = text if self._kept else self._format.header() + text
        data = encode(text)
        write_all(self._file.fileno(), data)
        self._size, self._crc32 = self._size + len(data), zlib.crc32(data, self._crc32)
        self._mark(item, self._size, self._crc32, bool(rows[0]["error"]))

    def _begin(self) -> None:
        # In this order, a kill at any point leaves no rows under a journal that is not theirs.
        self._file = self._stack.enter_context(self.path.open("ab", buffering=0))
        self._file.truncate(self._size)
        self._begin_journal()

    def finish(self) -> None:
        if not self._begun:
            self._begin()
        os.fsync(self._file.fileno())
        self._mark(None, self._size, self._crc32)


class FolderSink(_JournalledSink):
    """One document for each file, in a tree that mirrors the audio's."""

    def __init__(
        self,
        folder: Path,
        format: Format,
        inputs: Inputs,
        run: dict[str, Any],
        stack: contextlib.ExitStack,
        *,
        resume: bool,
        overwrite: bool,
    ) -> None:
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"{folder} is a file, and these results need a folder.")
        super().__init__(folder, folder / f"{format.name}.resume", run, stack)
        self._format = format
        self._suffix = ".txt" if format.name == "text" else f".{format.name}"
        self._root, self._shared_stems = _survey(inputs)
        # The file after the last mark may have been written, but not marked.
        unmarked = int(resume and self._journal.describes(run))
        if unmarked:
            for mark, length in self._journal.marks():
                self._keep(mark, length)
        if not overwrite:
            for item in itertools.islice(self.pending(inputs), unmarked, None):
                if item.path and (target := self._target(item)).exists():
                    raise UsageError(
                        f"{target} exists. Go on with an unfinished run by --resume, replace it by "
                        "--overwrite, or choose another folder."
                    )

    def _target(self, item: Item) -> Path:
        path = _absolute(item.path)
        stem = path if path.with_suffix("") in self._shared_stems else path.with_suffix("")
        return self.path / f"{stem.relative_to(self._root)}{self._suffix}"

    def write(self, item: Item, rows: list[Row]) -> None:
        if not self._begun:
            self._begin_journal()
        if not rows[0]["error"]:
            with atomic_output(self._target(item), overwrite=True) as partial:
                partial.write_bytes(encode(self._format.render(rows)))
        self._mark(item, failed=bool(rows[0]["error"]))


def _survey(inputs: Inputs) -> tuple[Path, set[Path]]:
    """The folder that holds all inputs, and the stems that `a.wav` and `a.mp3` would share."""
    paths = {_absolute(item.path) for item in inputs if item.path}
    stems = Counter(path.with_suffix("") for path in paths)
    root = os.path.commonpath([path.parent for path in paths] or [Path.cwd()])
    return Path(root), {stem for stem, count in stems.items() if count > 1}


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (drops "..", but leaves links alone)
