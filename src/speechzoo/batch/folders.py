"""One document for each input, in a tree that mirrors the inputs'."""

import contextlib
import dataclasses
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from speechzoo.batch.journal import Heading
from speechzoo.batch.outcomes import Outcome
from speechzoo.batch.resumable import Existing, JournalledSink
from speechzoo.batch.sinks import Pending
from speechzoo.batch.staging import Staging
from speechzoo.errors import UsageError
from speechzoo.tables.formats import Format, encode
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.items import Item, Row


class DocumentNames:
    """Where each input's document goes."""

    def __init__(self, folder: Path, format: Format, inputs: Inputs) -> None:
        self._folder = folder
        self._suffix = format.suffix
        self._is_flat = format.written_by_model and inputs.only_files
        paths = {_absolute(item.path) for item in inputs if item.path}
        self._root = os.path.commonpath([path.parent for path in paths] or [Path.cwd()])
        stems = Counter(path.with_suffix("") for path in paths if path.name)
        self._shared_stems = {stem for stem, count in stems.items() if count > 1}

    def __call__(self, item: Item) -> Path:
        path = _absolute(item.path)
        if self._is_flat:
            name = path.stem
        elif path.with_suffix("") in self._shared_stems:  # As `a.wav` and `a.mp3` do.
            name = str(path.relative_to(self._root))
        else:
            name = str(path.with_suffix("").relative_to(self._root))
        part = f"_{item.part}" if item.part else ""
        return self._folder / f"{name}{part}{self._suffix}"

    def check(self, items: Iterable[Item]) -> None:
        """Refuse two inputs with one name. In a flat folder, letter case does not set two apart."""
        owners: dict[str, str] = {}
        for item in items:
            if item.error is None:
                target = self(item)
                name = str(target).casefold() if self._is_flat else str(target)
                owner = owners.setdefault(name, item.path)
                if _absolute(owner) != _absolute(item.path):
                    raise UsageError(
                        f"{owner} and {item.path} would both be {target}. Run them apart."
                    )


class FolderSink(JournalledSink):
    """Each document appears whole. The journal holds its checksum, and so knows it for ours."""

    def __init__(
        self,
        folder: Path,
        names: DocumentNames,
        format: Format,
        run: Heading,
        items: Iterable[Item],
        existing: Existing,
        stack: contextlib.ExitStack,
    ) -> None:
        if existing == "refuse":
            for item in items:
                if item.error is None and os.path.lexists(names(item)):
                    raise UsageError(
                        f"{names(item)} exists. Go on with an unfinished run by `resume`, replace "
                        "it by `overwrite`, or choose another folder."
                    )
        journal = _journal_in(folder, format)
        replaces = existing == "overwrite" and journal.exists()
        super().__init__(folder, journal, format, run, stack, replaces=replaces)
        self._names = names
        self._staging = Staging(folder, format.name, stack, overwrite=existing == "overwrite")
        if existing == "resume" and (version := self._journal.earlier_version(run)):
            self._resume(items, version)

    def pending(self, items: Iterable[Item]) -> Iterator[Pending]:
        for pending in super().pending(items):
            output = self._staging.new_path(f"document{self.format.suffix}")
            target = None if pending.item.error else self._names(pending.item)
            yield dataclasses.replace(pending, output=output, target=target)

    def write(self, pending: Pending, rows: list[Row]) -> None:
        assert pending.output is not None
        if not self.format.written_by_model:
            pending.output.parent.mkdir(parents=True, exist_ok=True)
            with pending.output.open("ab") as file:
                file.write(encode(self.format.render(rows)) if rows else b"")

    def _store(self, pending: Pending, rows: list[Row], outcome: Outcome) -> None:
        assert pending.output is not None
        files = self._earlier_files(pending)
        if outcome.error is None and pending.target is not None:
            self.write(pending, rows)
            files = self._staging.publish(pending.output, pending.target, files)
        else:
            self._staging.discard(pending.output)
        self._journal.add(self._mark(pending, outcome, files))


def _journal_in(folder: Path, format: Format) -> Path:
    """Hidden, so that `folder/*` is the documents alone. The first release did not hide it."""
    visible = folder / f"{format.name}.resume"
    return visible if visible.exists() else folder / f".{visible.name}"


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (drops "..", but leaves links alone)
