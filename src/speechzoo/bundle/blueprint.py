"""Blueprints: a recipe's graphs with no trained value in them, which ship in the package.

A blueprint is a folder. Beside `blueprint.json` it holds each graph's body and folding (see
`embedding.py`), the probes, the weights' licence and the task's assets. `scripts/blueprints.py`
writes it, and `docs/recipes.md` describes it.
"""

import gzip
import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import msgspec
import numpy as np

from speechzoo._version import __version__
from speechzoo.bundle.manifest import FileInfo, GraphInfo, License
from speechzoo.bundle.recipe import Precision, Recipe
from speechzoo.errors import BundleError, first_line
from speechzoo.originals.fetching import Original
from speechzoo.originals.mapping import Drop, Rename
from speechzoo.records import Json, Record, read_record

SHIPPED = Path(__file__).parents[1] / "blueprints"
PLAN = "blueprint.json"
OPEN = "???"  # Hydra's mark for a missing value. Here, the checkpoint supplies it.
_REINSTALL = "Install speechzoo again."


class Rule(Record, frozen=True, omit_defaults=True):
    """A row of the converter's table: a `Rename` if it has a target, else a `Drop`."""

    pattern: str
    target: str | None = None
    reason: str = ""

    def as_rule(self) -> Rename | Drop:
        if self.target is None:
            return Drop(self.pattern, self.reason)
        return Rename(self.pattern, self.target)


class Slot(Record, frozen=True, array_like=True):
    """The place of one of the original's tensors."""

    dtype: str
    shape: list[int]


class Part(Record, frozen=True):
    """A graph that serves networks of any size. It was traced with a number for each open size.

    Attributes:
        arguments: Its network's, with `OPEN` for each open size.
        slots: In the traced numbers, as the graph's inputs and outputs are too.
        numbers: What each traced number stands for: how many times each open size, by its path in
            `arguments`, and how many times `1`.
    """

    arguments: Json
    slots: dict[str, Slot]
    numbers: dict[str, dict[str, int]]


class Choice(Record, frozen=True):
    """One package of a model that comes in several languages, and its files' checksums."""

    lang: str
    package: str
    processors: tuple[str, ...] | None
    checksums: tuple[str, ...]
    released: bool = True  # False if the catalogue is not the authors' own

    @property
    def options(self) -> Json:
        """What it changes in the recipe."""
        processors = self.processors and list(self.processors)
        return {"lang": self.lang, "package": self.package, "processors": processors}


class Plan(Record, frozen=True, kw_only=True, omit_defaults=True):
    """`blueprint.json`: what the bundle's manifest will say, and how to read the authors' files.

    Attributes:
        evidence: `recorded` if the probes come with the original's answers. With `authors` there
            are no graphs: the converter hands on the authors' own.
        reference_versions: The packages that gave those answers.
        originals: Which of the recipe's files are read.
        rules: The converter's table. Without one, the converter itself is run.
        tensors_key: For `rules`: where the state dict lies in the first file.
        hyperparameters: Without `rules`: what the converter must find.
        slots: By the network's names.
        parts: For a network of parts: each of `graphs`, of which the converter's parts choose.
        catalogue: For a model in several languages: the path of its `Catalogue`.
        assets: The bundle's files that ship here. The converter may give more.
        files: The blueprint's other files.
    """

    name: str
    precision: Precision
    license: License
    settings: Json
    notes: Json
    recipe: Json
    graphs: dict[str, GraphInfo]
    evidence: Literal["recorded", "architecture", "authors"]
    reference_versions: dict[str, str]
    originals: list[str]
    tensors_key: str | None
    rules: list[Rule]
    hyperparameters: Json | None
    slots: dict[str, Slot]
    parts: dict[str, Part] = msgspec.field(default_factory=dict)
    catalogue: str | None = None
    assets: list[str]
    files: dict[str, FileInfo]

    @property
    def weight_bytes(self) -> int:
        """About the size of the download."""
        slots = self.slots.values()
        return sum(math.prod(slot.shape) * np.dtype(slot.dtype).itemsize for slot in slots)


def body_file(graph: str) -> str:
    return f"{graph}.body.onnx.gz"


def folding_file(graph: str) -> str:
    return f"{graph}.folding.onnx.gz"


def ready_names() -> list[str]:
    """The ready models: those whose blueprint is shipped."""
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{PLAN}"))


@dataclass(frozen=True)
class Blueprint:
    folder: Path
    choice: Choice | None = None

    @classmethod
    def named(cls, name: str) -> Self:
        if name not in ready_names():
            raise BundleError(
                f"There is no ready model {name!r}. Choose from: {', '.join(ready_names())}."
            )
        return cls(SHIPPED / name)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def title(self) -> str:
        """Its name in messages."""
        return (
            f"{self.name} ({self.choice.lang}, {self.choice.package})" if self.choice else self.name
        )

    @cached_property
    def key(self) -> str:
        """Changes with the graphs, the weights' checksums and the release. A choice extends it."""
        contents = [(self.folder / PLAN).read_bytes() + __version__.encode()]
        if self.choice:
            contents.append(msgspec.json.encode(self.choice))
        return "-".join([self.name, *(hashlib.sha256(each).hexdigest()[:16] for each in contents)])

    @cached_property
    def plan(self) -> Plan:
        try:
            return read_record(msgspec.json.decode((self.folder / PLAN).read_bytes()), Plan)
        except msgspec.DecodeError as error:
            raise BundleError(
                f"{self.folder / PLAN} is damaged: {first_line(error)}. {_REINSTALL}"
            ) from error

    @cached_property
    def recipe(self) -> Recipe:
        block = self.plan.recipe
        if self.choice:
            options = self.choice.options
            keys = block.keys() & {"converter", "reference"}
            blocks = {key: block[key] | options for key in keys}
            block = (
                block | options | blocks | {"card": block["card"] | {"language": options["lang"]}}
            )
        return Recipe.read(block, "recipe")

    @property
    def export_command(self) -> str:
        """What makes the same model with PyTorch, and compares it with the original."""
        words = ["speechzoo-export", f"model={self.recipe.name}"]
        if choice := self.choice:
            words += [f"model.lang={choice.lang}", f"model.package={choice.package}"]
            if choice.processors:
                words.append(f"'model.processors=[{','.join(choice.processors)}]'")
        return " ".join(words)

    @property
    def originals(self) -> list[Original]:
        """The authors' files that fill it, with the main file of weights first."""
        family, listed = self.recipe.family, self.recipe.source.files or {}
        files = {name: listed[name] for name in self.plan.originals}
        return [
            Original(family, name, str(file.url), file.sha256, wheel=file.wheel)
            for name, file in files.items()
        ]

    @property
    def original(self) -> Original:
        return self.originals[0]

    def path(self, name: str) -> Path:
        """One of the blueprint's files, checked against the plan."""
        path = self.folder / name
        if not path.is_file() or FileInfo.of(path) != self.plan.files[name]:
            raise BundleError(f"{path} is missing or damaged. {_REINSTALL}")
        return path

    def body(self, graph: str) -> bytes:
        return gzip.decompress(self.path(body_file(graph)).read_bytes())

    def folding(self, graph: str) -> bytes:
        return gzip.decompress(self.path(folding_file(graph)).read_bytes())
