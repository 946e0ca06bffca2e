"""What a family declares to be run over many inputs: its rows, and how to compute them."""

import dataclasses
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, Protocol, TypeVar

from speechzoo.audio.sources import Excerpt
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.session import Providers
from speechzoo.tables.formats import TABLES, Column, Format
from speechzoo.tables.items import Row

__all__ = ["Column", "Loader", "Request", "Row", "Rows"]

Model = TypeVar("Model")
Model_co = TypeVar("Model_co", covariant=True)


class Loader(Protocol[Model_co]):
    """Stands for a model until a worker needs it. It can be pickled."""

    @property
    def bundle(self) -> Bundle: ...

    @property
    def fingerprint(self) -> str:
        """Equal for two loaders only if their models compute the same thing."""

    @property
    def providers(self) -> Providers: ...

    def load(self, threads: int) -> Model_co: ...


@dataclass(frozen=True)
class Request:
    """One input, as a worker gets it. Its paths are absolute."""

    audio: Excerpt
    """What to hand to a method: a file, a stretch of one, or a recording inside a dataset."""
    name: str
    """What messages call it."""
    cells: Row = field(default_factory=dict)
    """Its list's other columns."""
    output: Path | None = None
    """Where to write, if the result is a file of its own, such as audio. `-` is standard output."""
    totals: Counter[str] = field(default_factory=Counter)
    """Add to these what `Rows.summarize` should get the sum of."""


@dataclass(frozen=True)
class Rows(ABC, Generic[Model]):
    """The rows that a method gives for each input.

    A subclass's fields are its options: JSON values, or dataclasses of them. A run is resumed
    only with the options that it began with.
    """

    command: ClassVar[str]
    path_column: ClassVar[str] = "path"
    tables: ClassVar[Mapping[str, type[Format]]] = TABLES
    """The formats in which many inputs share one file."""
    documents: ClassVar[Mapping[str, type[Format]]] = {}
    """The formats in which each input has a file of its own. The first is the default."""
    incremental: ClassVar[bool] = False
    """Whether each row is written as it comes. Otherwise an input gives all its rows or none."""

    loader: Loader[Model]

    @property
    @abstractmethod
    def columns(self) -> Sequence[Column]:
        """The values in each row. The run adds the path, a list's columns, model and error."""

    @abstractmethod
    def compute(self, model: Model, request: Request) -> Iterable[Row]:
        """The rows of one input. An error that is raised here becomes that input's error row."""

    def summarize(self, totals: Mapping[str, float]) -> str | None:
        """What to say once the run is over, given the sum of every request's `totals`."""
        return None

    @property
    def model_name(self) -> str:
        return self.loader.bundle.manifest.name

    def chosen_options(self) -> dict[str, object]:
        """The options that have a value, by name."""
        options: dict[str, object] = {}
        for name in (each.name for each in dataclasses.fields(self) if each.name != "loader"):
            value = getattr(self, name)
            if dataclasses.is_dataclass(value) and not isinstance(value, type):
                options |= dataclasses.asdict(value)
            else:
                options[name] = value
        return {name: value for name, value in options.items() if value is not None}
