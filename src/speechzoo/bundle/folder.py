"""A bundle on disk: a folder, and the manifest that vouches for its files."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from speechzoo.bundle.manifest import MANIFEST, REPAIR, REPORT, FileInfo, Manifest
from speechzoo.bundle.report import Report
from speechzoo.errors import BundleError, first_line
from speechzoo.files import is_lfs_pointer
from speechzoo.records import Json, read_record

_T = TypeVar("_T")


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the manifest. The other files are not looked at until `check`."""
        path = folder / MANIFEST
        try:
            text = path.read_bytes()
        except OSError as error:
            raise BundleError(
                "{path} is not a bundle: its {manifest} cannot be read ({cause}). Give a folder "
                "that speechzoo-export wrote.",
                path=folder,
                manifest=MANIFEST,
                cause=error.strerror,
            ) from error
        return cls(folder, Manifest.parse(text, str(path)))

    def path(self, name: str) -> Path:
        """The location of a file that the manifest lists."""
        if name not in self.manifest.files:
            raise BundleError(
                "The bundle {path} lists no {name}. {repair}",
                path=self.folder,
                name=name,
                repair=REPAIR,
            )
        return self.folder / name

    def check(self, names: Iterable[str] | None = None) -> None:
        """Compare files (by default all) with the manifest's sizes and SHA-256."""
        for name in self.manifest.files if names is None else names:
            if fault := self._fault(name):
                raise BundleError(
                    "The bundle {path} is damaged: {name} {fault}",
                    path=self.folder,
                    name=name,
                    fault=fault,
                )

    def settings(self, kind: type[_T]) -> _T:
        """The manifest's settings, as a task's own record."""
        return read_settings(self.manifest.settings, kind, str(self.folder))

    def read_json(self, name: str, kind: type[_T]) -> _T:
        """One of the bundle's JSON files, as a record."""
        path = self.path(name)
        try:
            return read_record(json.loads(path.read_bytes()), kind)
        except (ValueError, RecursionError) as error:
            raise BundleError(
                "{path} is not valid: {cause}. {repair}",
                path=path,
                cause=first_line(error),
                repair=REPAIR,
            ) from error

    def report(self) -> Report:
        """The verification report."""
        self.check([REPORT])
        return self.read_json(REPORT, Report)

    def listing(self, *names: str) -> "Bundle":
        """This bundle, with files that were just written to its folder added to its manifest."""
        files = self.manifest.files | {name: FileInfo.of(self.folder / name) for name in names}
        return Bundle(self.folder, msgspec.structs.replace(self.manifest, files=files))

    def _fault(self, name: str) -> str | None:
        path, expected = self.path(name), self.manifest.files[name]
        if not path.is_file():
            return f"is missing. {REPAIR}"
        try:
            if FileInfo.of(path) == expected:
                return None
            if is_lfs_pointer(path):
                return "is a Git LFS pointer. Run `git lfs pull` in that folder."
        except OSError as error:
            return f"cannot be read ({error.strerror}). Check its permissions."
        return f"does not have the SHA-256 in the manifest. {REPAIR}"


def read_settings(settings: Json, kind: type[_T], source: str) -> _T:
    """A manifest's settings as a task's own record. `source` names the model in errors."""
    try:
        return read_record(settings, kind, "settings")
    except msgspec.ValidationError as error:
        raise BundleError(
            f"The {MANIFEST} of {source} is not a valid manifest: {first_line(error)}. {REPAIR}"
        ) from error
