"""Ready models that come in many languages, whose files their authors' catalogue lists."""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from speechzoo.bundle.blueprint import Blueprint, Choice
from speechzoo.bundle.describe import size_text


@dataclass(frozen=True)
class PackageFile:
    """`place` is its path or its address. `size` is None if the server does not tell it."""

    name: str
    size: int | None
    place: str
    is_on_disk: bool


class Catalogue(Protocol):
    """It is made from the recipe. It may download the catalogue, and never any weights."""

    def choose(
        self, lang: str | None, package: str | None, processors: str | Sequence[str] | None
    ) -> Choice:
        """One package, by its proper names. None stands for the recipe's default."""

    def files(self, choice: Choice) -> list[PackageFile]:
        """All that the chosen processors need."""

    def languages(self, *, download: bool) -> dict[str, str]:
        """The name of each, by its code. Without `download`, those that this machine knows of."""

    def packages(self, lang: str) -> dict[str, str]:
        """What each of a language's packages holds."""


def catalogue_of(blueprint: Blueprint) -> Catalogue | None:
    if blueprint.plan.catalogue is None:
        return None
    catalogue: Catalogue = pkgutil.resolve_name(blueprint.plan.catalogue)(blueprint.recipe)
    return catalogue


def package_files(blueprint: Blueprint) -> list[PackageFile]:
    """Those of the chosen package. A model that has no catalogue has none."""
    catalogue = catalogue_of(blueprint)
    return catalogue.files(blueprint.choice) if catalogue and blueprint.choice else []


def total_size(files: Sequence[PackageFile]) -> str:
    sizes = [file.size for file in files if file.size is not None]
    count = "1 file" if len(files) == 1 else f"{len(files)} files"
    return f"{size_text(sum(sizes))} in {count}" if len(sizes) == len(files) else count
