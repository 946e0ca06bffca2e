"""What a family declares to be run over many inputs: its rows, and how to compute them."""

import dataclasses
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, Protocol, TypeVar

from speechzoo.audio.sources import Excerpt
from speechzoo.bundle.location import Location
from speechzoo.bundle.providers import Providers
from speechzoo.tables.formats import TABLES, Column, Format
from speechzoo.tables.items import Item, Row

__all__ = ["Column", "Loader", "Request", "Row", "Rows"]

Model = TypeVar("Model")
Model_co = TypeVar("Model_co", covariant=True)


class Loader(Protocol[Model_co]):
    """Stands for a model until a worker needs it. It can be pickled."""

    @property
    def name(self) -> str: ...

    @property
    def source(self) -> str:
        """What finds the model again, for a run that is resumed."""

    @property
    def identity(self) -> str:
        """Equal for two loaders only if the results of one may continue the other's."""

    @property
    def locations(self) -> Sequence[Location]:
        """Where the model is, or the models are."""

    @property
    def providers(self) -> Providers: ...

    def load(self, threads: int) -> Model_co: ...


@dataclass(frozen=True)
class Request:
    """One input that is still to be done, on its way to a worker and then to the sink."""

    item: Item
    output: Path | None = None
    """Where to write, if the result is a file of its own, such as audio. `-` is standard output."""
    target: Path | None = None
    """Where that file ends up."""
    stamp: str = ""
    """The state of the input, from before it was read."""
    replaces: int | None = None
    """The place of its earlier rows, in results that are resumed."""
    totals: Counter[str] = field(default_factory=Counter)
    """Add to these what `Rows.summarize` should get the sum of."""

    @property
    def audio(self) -> Excerpt:
        """What to hand to a method."""
        return self.item.audio

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.item.path

    @property
    def cells(self) -> Row:
        """Its list's other columns."""
        return self.item.cells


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
    batch_bytes: ClassVar[int] = 16 << 20
    """The most that the inputs of one batch hold in all."""

    loader: Loader[Model]

    @property
    @abstractmethod
    def columns(self) -> Sequence[Column]:
        """The values in each row. The run adds the path, a list's columns, model and error."""

    @property
    def batch_size(self) -> int:
        """How many inputs are worth computing at once on a CPU, so that they share `steps`."""
        return 1

    @abstractmethod
    def compute(self, model: Model, request: Request) -> Iterable[Row]:
        """The rows of one input. An error that is raised here becomes that input's error row."""

    def summarize(self, totals: Mapping[str, float]) -> str | None:
        """What to say once the run is over, given the sum of every request's `totals`."""
        return None

    @property
    def model_name(self) -> str:
        return self.loader.name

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
