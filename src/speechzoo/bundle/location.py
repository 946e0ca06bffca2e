"""Where a model is: what the resolver answers, before anything is fetched."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import MANIFEST, Manifest
from speechzoo.errors import BundleError
from speechzoo.records import Json

Source = str | os.PathLike[str]
"""A bundle's folder, a model's name, or `OWNER/NAME` on the Hub."""

READY = "ready:"
"""Begins the source of a ready model, whatever bundles have its name."""


@dataclass(frozen=True)
class Outline:
    """What is known of a model without its weights.

    Attributes:
        identity: Equal for two models only if the results of one may continue the other's.
        languages: The codes on its card.
    """

    name: str
    task: str
    settings: Json
    identity: str
    languages: list[str]

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        identity, languages = manifest.fingerprint, manifest.recipe.languages
        return cls(manifest.name, manifest.task, manifest.settings, identity, languages)


class Location(ABC):
    """One model, pinned: any process that gets its pickle opens the same one, or fails."""

    @property
    @abstractmethod
    def source(self) -> str:
        """What resolves to this model again, from any folder."""

    @property
    @abstractmethod
    def outline(self) -> Outline:
        """It costs no weights: at most the manifest of a bundle on the Hub."""

    @property
    @abstractmethod
    def is_on_disk(self) -> bool:
        """False before the first use of a ready model or a Hub id."""

    @abstractmethod
    def bundle(self, only: Collection[str] | None = None) -> Bundle:
        """The bundle, prepared or downloaded now if need be. A download may stop at `only`."""


@dataclass(frozen=True)
class LocalBundle(Location):
    folder: Path
    seen: Outline

    @classmethod
    def at(cls, folder: Path) -> Self:
        return cls(folder.absolute(), Outline.of(Bundle.open(folder).manifest))

    @property
    def source(self) -> str:
        return str(self.folder)

    @property
    def outline(self) -> Outline:
        return self.seen

    @property
    def is_on_disk(self) -> bool:
        return True

    def bundle(self, only: Collection[str] | None = None) -> Bundle:
        if not (self.folder / MANIFEST).is_file():
            raise BundleError(
                "The bundle {path} is gone, or this machine does not see it. On a cluster, put "
                "it on a file system that all workers share.",
                path=self.folder,
            )
        bundle = Bundle.open(self.folder)
        if bundle.manifest.fingerprint != self.seen.identity:
            raise BundleError(
                "The bundle {path} has changed since it was first opened. Load it again.",
                path=self.folder,
            )
        return bundle
