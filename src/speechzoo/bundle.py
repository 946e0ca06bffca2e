"""A bundle: the folder that an export writes, described by its ``manifest.json``.

A manifest may come from anywhere, so it is checked before use, names only files inside its own
folder, and is never a source of code.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from speechzoo.errors import BundleError, first_line

FORMAT_VERSION = 1
MAIN_GRAPH = "model"
MANIFEST = "manifest.json"
REPORT = "report.json"
CARD = "README.md"
LICENSE = "LICENSE"
PROBES = "probes.npz"

_NAME_PART = re.compile(r"\w([\w.+-]*[\w+-])?", re.ASCII)
_SHA256 = re.compile(r"[0-9a-f]{64}")
_LFS_POINTER = b"version https://git-lfs"
_REPAIR = "Export or download the bundle again."


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def is_lfs_pointer(path: Path) -> bool:
    """Whether this is the text stub that git leaves when Git LFS is not installed."""
    with path.open("rb") as file:
        return file.read(len(_LFS_POINTER)) == _LFS_POINTER


def is_safe_name(name: str) -> bool:
    """Whether a relative file name stays inside its folder on every operating system."""
    return all(_NAME_PART.fullmatch(part) for part in name.split("/"))


def to_json(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


@dataclass(frozen=True)
class Port:
    """One input or output of a graph. An axis is a name if dynamic, else a size."""

    name: str
    dtype: str
    axes: list[str | int]
    doc: str = ""

    def __str__(self) -> str:
        shape = f"[{', '.join(map(str, self.axes))}]" if self.axes else "scalar"
        return f"{self.name} {self.dtype} {shape}"


@dataclass(frozen=True)
class GraphInfo:
    file: str
    inputs: list[Port]
    outputs: list[Port]
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class FileInfo:
    sha256: str
    size: int

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(hash_file(path), path.stat().st_size)


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """What a bundle holds. ``docs/bundles.md`` describes each field."""

    format_version: int = FORMAT_VERSION
    speechzoo_version: str
    name: str
    task: str
    precision: str
    source: dict[str, Any]
    license: dict[str, Any]
    settings: dict[str, Any]
    notes: dict[str, Any]
    recipe: dict[str, Any]
    graphs: dict[str, GraphInfo]
    files: dict[str, FileInfo]

    @classmethod
    def parse(cls, text: str | bytes, origin: str) -> Self:
        """Read and check a manifest. ``origin`` names it in errors."""
        try:
            data = json.loads(text)
            version = data["format_version"]
            if version > FORMAT_VERSION:
                raise BundleError(
                    f"{origin} has bundle format {version}, and this speechzoo reads up to "
                    f"{FORMAT_VERSION}. Upgrade speechzoo."
                )
            data["files"] = {name: _known(FileInfo, info) for name, info in data["files"].items()}
            for graph in data["graphs"].values():
                for side in ("inputs", "outputs"):
                    graph[side] = [_known(Port, port) for port in graph[side]]
            data["graphs"] = {name: _known(GraphInfo, g) for name, g in data["graphs"].items()}
            manifest: Self = _known(cls, data)
            manifest._check()
        except BundleError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
            raise BundleError(f"{origin} is not a valid manifest: {cause}. {_REPAIR}") from error
        return manifest

    def _check(self) -> None:
        for name, info in self.files.items():
            if not is_safe_name(name):
                raise ValueError(f"{name!r} is not a file name inside the bundle's folder")
            if not _SHA256.fullmatch(info.sha256):
                raise ValueError(f"{name} has no SHA-256")
        for graph in self.graphs.values():
            if graph.file not in self.files:
                raise ValueError(f"the graph {graph.file!r} is not among its files")

    def to_json(self) -> str:
        return to_json(asdict(self))

    @property
    def runtime_files(self) -> list[str]:
        """The graphs and assets: all that a model's answers can depend on."""
        return [name for name in self.files if name not in (REPORT, CARD, LICENSE, PROBES)]

    @property
    def fingerprint(self) -> str:
        """A SHA-256 that is equal for two bundles only if they compute the same thing."""
        files = {name: self.files[name].sha256 for name in self.runtime_files}
        graphs = {name: graph.file for name, graph in self.graphs.items()}
        text = json.dumps([self.task, self.settings, graphs, files], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()


def _known(kind: Any, data: dict[str, Any]) -> Any:
    """Build a dataclass from the keys it knows: a later release may add others."""
    values = {}
    for item in fields(kind):
        if item.name in data:
            expected: Any = getattr(item.type, "__origin__", item.type)
            if not isinstance(data[item.name], expected):
                raise TypeError(f"{item.name} should be of type {expected.__name__}")
            values[item.name] = data[item.name]
    return kind(**values)


@dataclass(frozen=True)
class Bundle:
    """A bundle folder and its manifest."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the manifest. The other files are not looked at until :meth:`check`."""
        path = folder / MANIFEST
        try:
            text = path.read_bytes()
        except OSError as error:
            raise BundleError(
                f"{folder} is not a bundle: its {MANIFEST} cannot be read ({error.strerror}). "
                "Give a folder that speechzoo-export wrote."
            ) from error
        return cls(folder, Manifest.parse(text, str(path)))

    def path(self, name: str) -> Path:
        """The location of a file that the manifest lists."""
        if name not in self.manifest.files:
            raise BundleError(f"The bundle {self.folder} lists no {name}. {_REPAIR}")
        return self.folder / name

    def check(self, names: Iterable[str] | None = None) -> None:
        """Hold files (by default all) against the manifest's sizes and SHA-256."""
        for name in self.manifest.files if names is None else names:
            if fault := self._fault(name):
                raise BundleError(f"The bundle {self.folder} is damaged: {name} {fault}")

    def _fault(self, name: str) -> str | None:
        path, expected = self.path(name), self.manifest.files[name]
        if not path.is_file():
            return f"is missing. {_REPAIR}"
        try:
            if FileInfo.of(path) == expected:
                return None
            if is_lfs_pointer(path):
                return "is a Git LFS pointer. Run `git lfs pull` in that folder."
        except OSError as error:
            return f"cannot be read ({error.strerror}). Check its permissions."
        return f"does not have the SHA-256 in the manifest. {_REPAIR}"

    def report(self) -> dict[str, Any]:
        """The verification report."""
        self.check([REPORT])
        try:
            return dict(json.loads(self.path(REPORT).read_bytes()))
        except (ValueError, TypeError) as error:
            raise BundleError(f"{self.path(REPORT)} is not a report. {_REPAIR}") from error
