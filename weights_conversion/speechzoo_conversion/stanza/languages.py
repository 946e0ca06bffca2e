"""Stanza's languages and packages, as the ready model offers them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from speechzoo.bundle.blueprint import Choice
from speechzoo.bundle.recipe import Recipe
from speechzoo.errors import DownloadError
from speechzoo.files import hash_file
from speechzoo.tasks.catalogues import PackageFile
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.stanza.catalogue import CATALOGUE, language_names, read_language
from speechzoo_conversion.stanza.folders import downloads_folder, fetch_catalogue, stanzas_folder
from speechzoo_conversion.stanza.package import Package, find_package, kept_folder

logger = logging.getLogger(__name__)


class Languages:
    """A `Catalogue`. It looks for files where the converter does."""

    def __init__(self, recipe: Recipe) -> None:
        self._sources = Sources(recipe.family)
        self._defaults = recipe.converter or {}
        self._address: str | None = self._defaults["catalogue"]
        self._version: str = self._defaults["version"]

    def choose(
        self, lang: str | None, package: str | None, processors: str | Sequence[str] | None
    ) -> Choice:
        found = self._find(lang, package, processors)
        checksums = [
            md5 or hash_file(found.original / name, "md5") for name, md5 in found.files().items()
        ]
        narrowed = None if found.is_whole else tuple(found.models)
        return Choice(found.lang, found.name, narrowed, tuple(checksums), found.released)

    def files(self, choice: Choice) -> list[PackageFile]:
        found = self._find(choice.lang, choice.package, choice.processors)
        files = []
        for name in found.files():
            if (path := found.original / name).is_file():
                files.append(PackageFile(name, path.stat().st_size, str(path), is_on_disk=True))
            else:
                from speechzoo.originals.downloads import size_on_hub  # slow to import

                url = found.url(name)
                files.append(PackageFile(name, size_on_hub(url), url, is_on_disk=False))
        return files

    def languages(self, *, download: bool) -> dict[str, str]:
        folders = [self._sources.local_folder, stanzas_folder(self._version)]
        folders.append(downloads_folder(self._sources, self._address, self._version))
        at_hand = [folder for folder in folders if folder and (folder / CATALOGUE).is_file()]
        if download:
            try:
                at_hand.append(fetch_catalogue(self._sources, self._address, self._version))
            except DownloadError as error:
                if not at_hand:
                    raise
                logger.warning(f"These are only the languages that this machine knows. {error}")
        names = {code: name for each in at_hand for code, name in language_names(each).items()}
        return dict(sorted(names.items()))

    def packages(self, lang: str) -> dict[str, str]:
        folder = self._catalogue_folder(lang)
        language = read_language(folder, lang)
        language.check_has_models()
        packages = [
            Package(self._sources, folder, language, name, {}) for name in language.package_names
        ]
        return {
            package.name: ", ".join(f"{key}={model}" for key, model in package.models.items())
            for package in packages
            if not package.names_transformer()
        }

    def _catalogue_folder(self, lang: str) -> Path:
        if kept := kept_folder(self._sources, lang):
            return kept
        if (stanzas_folder(self._version) / CATALOGUE).is_file():
            return stanzas_folder(self._version)
        return fetch_catalogue(self._sources, self._address, self._version)

    def _find(
        self, lang: str | None, package: str | None, processors: str | Sequence[str] | None
    ) -> Package:
        return find_package(
            self._sources,
            lang=self._defaults["lang"] if lang is None else lang,
            name=self._defaults["package"] if package is None else package,
            processors=processors,
            address=self._address,
            version=self._version,
            paths={},
        )
