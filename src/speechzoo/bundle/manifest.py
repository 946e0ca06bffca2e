"""A bundle's `manifest.json`. `docs/export.md` describes each field.

A manifest may come from anywhere, so it is checked before use, names only files inside its own
folder, and is never a source of code.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Self

import msgspec

from speechzoo.bundle.recipe import Origin, Precision, Recipe
from speechzoo.errors import BundleError, first_line
from speechzoo.file_names import is_device
from speechzoo.files import hash_file
from speechzoo.records import Json, Prose, Record, read_record, to_builtins

FORMAT_VERSION = 1
MAIN_GRAPH = "model"
MANIFEST = "manifest.json"
REPORT = "report.json"
CARD = "README.md"
LICENSE = "LICENSE"
PROBES = "probes.npz"
REPAIR = "Export or download the bundle again."

_NAME_PART = re.compile(r"\w([\w.+-]*[\w+-])?", re.ASCII)


def is_safe_name(name: str) -> bool:
    """Whether a relative file name stays inside its folder on every operating system."""
    return all(_NAME_PART.fullmatch(part) and not is_device(part) for part in name.split("/"))


def to_json(data: object) -> str:
    """The text of a bundle's JSON files. `data` may hold records."""
    return json.dumps(to_builtins(data), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


class Port(Record, frozen=True):
    """One input or output of a graph. An axis is a name if dynamic, else a size."""

    name: str
    dtype: str
    axes: list[str | int]
    doc: str = ""

    def __str__(self) -> str:
        shape = f"[{', '.join(map(str, self.axes))}]" if self.axes else "scalar"
        return f"{self.name} {self.dtype} {shape}"


class GraphInfo(Record, frozen=True):
    file: str
    inputs: list[Port]
    outputs: list[Port]
    metadata: dict[str, str] = msgspec.field(default_factory=dict)


class FileInfo(Record, frozen=True):
    sha256: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    size: int

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(hash_file(path), path.stat().st_size)


class License(Record, frozen=True):
    """The terms of a bundle's weights. `commercial` is None if that is not known."""

    id: str
    name: str
    commercial: bool | None
    note: Prose | None = None


class _Versioned(Record, frozen=True):
    """All that can be assumed of a manifest in a later format."""

    format_version: int


class Manifest(Record, frozen=True, kw_only=True):
    """What a bundle holds. `settings` stay JSON until the task reads them as its own record."""

    format_version: int = FORMAT_VERSION
    speechzoo_version: str
    name: str
    task: str
    precision: Precision
    source: Origin
    license: License
    settings: Json
    notes: Json
    recipe: Recipe
    graphs: dict[str, GraphInfo]
    files: dict[str, FileInfo]

    def __post_init__(self) -> None:
        for name in self.files:
            if not is_safe_name(name):
                raise ValueError(f"{name!r} is not a file name inside the bundle's folder")
        for graph in self.graphs.values():
            if graph.file not in self.files:
                raise ValueError(f"the graph {graph.file!r} is not among its files")

    @classmethod
    def parse(cls, text: str | bytes, origin: str) -> Self:
        """Read and check a manifest. `origin` names it in errors."""
        try:
            data = json.loads(text)
            version = read_record(data, _Versioned).format_version
            if version <= FORMAT_VERSION:
                recipe = Recipe.read(data.get("recipe"), "recipe")
                return read_record(data | {"recipe": recipe}, cls)
        except (ValueError, RecursionError) as error:
            raise BundleError(
                f"{origin} is not a valid manifest: {first_line(error)}. {REPAIR}"
            ) from error
        raise BundleError(
            f"{origin} has bundle format {version}, and this speechzoo reads up to "
            f"{FORMAT_VERSION}. Upgrade speechzoo."
        )

    def to_block(self) -> Json:
        """The JSON values that `parse` reads."""
        block: Json = to_builtins(self)
        return block | {"recipe": self.recipe.to_block()}

    def to_json(self) -> str:
        return to_json(self.to_block())

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())

    @property
    def runtime_files(self) -> list[str]:
        """The graphs and assets: all that a model's answers can depend on."""
        return [name for name in self.files if name not in (REPORT, CARD, LICENSE, PROBES)]

    @property
    def verified_files(self) -> dict[str, str]:
        """The SHA-256 of each file that a report vouches for."""
        return {name: f.sha256 for name, f in self.files.items() if name not in (REPORT, CARD)}

    @property
    def fingerprint(self) -> str:
        """A SHA-256 that is equal for two bundles only if they compute the same thing."""
        files = {name: self.files[name].sha256 for name in self.runtime_files}
        graphs = {name: graph.file for name, graph in self.graphs.items()}
        text = json.dumps([self.task, self.settings, graphs, files], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()
