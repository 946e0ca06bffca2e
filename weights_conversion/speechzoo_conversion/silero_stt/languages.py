"""The languages of the ready Silero STT, each with Silero's own ONNX file and its labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from speechzoo.bundle.blueprint import Choice
from speechzoo.bundle.recipe import Recipe
from speechzoo.errors import OptionError
from speechzoo.files import hash_file
from speechzoo.tasks.catalogues import PackageFile
from speechzoo_conversion.silero_stt.catalogue import address_of
from speechzoo_conversion.sources import Sources


@dataclass(frozen=True)
class Release:
    """`code` is Silero's for the language."""

    language: str
    code: str
    version: str

    @property
    def model(self) -> str:
        return f"{self.code}_{self.version}.onnx"

    @property
    def labels(self) -> str:
        """All of a language's versions share the first one's."""
        return f"{self.code}_v1_labels.json"

    @property
    def addresses(self) -> dict[str, str]:
        return {name: address_of(self.code, name) for name in (self.labels, self.model)}


# By ISO 639-1 code: the `latest` entries of the catalogue that `catalogue.py` cites.
ONNX_RELEASES = {
    "de": Release("German", "de", "v1"),
    "en": Release("English", "en", "v5"),
    "es": Release("Spanish", "es", "v1"),
    "uk": Release("Ukrainian", "ua", "v3"),
}
_DEFAULT = "en"


class SileroLanguages:
    """A `Catalogue`. Each language has one package, which is named for its version."""

    def __init__(self, recipe: Recipe) -> None:
        self._sources = Sources(recipe.family)

    def choose(
        self, lang: str | None, package: str | None, processors: str | Sequence[str] | None
    ) -> Choice:
        code = _code_of(_DEFAULT if lang is None else lang)
        if code is None:
            raise OptionError(
                "silero_stt has no language {lang!r}. Set `lang` to one of: {codes}.",
                lang=lang,
                codes=", ".join(ONNX_RELEASES),
                option="lang",
            )
        release = ONNX_RELEASES[code]
        if package not in (None, release.version) or processors is not None:
            raise OptionError(
                "The ready silero_stt has only {version} for {language}. Leave out `package` and "
                "`processors`, or export another release.",
                version=release.version,
                language=release.language,
                option="package" if processors is None else "processors",
            )
        # With no published checksum, a download is known by its address, which names its version.
        checksums = [
            hash_file(kept) if (kept := kept_file(self._sources, name)) else address
            for name, address in release.addresses.items()
        ]
        return Choice(code, release.version, None, tuple(checksums))

    def files(self, choice: Choice) -> list[PackageFile]:
        files = []
        for name, address in ONNX_RELEASES[choice.lang].addresses.items():
            path = kept_file(self._sources, name) or self._sources.cache_folder / name
            if path.is_file():
                files.append(PackageFile(name, path.stat().st_size, str(path), is_on_disk=True))
            else:
                files.append(PackageFile(name, None, address, is_on_disk=False))
        return files

    def languages(self, *, download: bool) -> dict[str, str]:
        return {code: release.language for code, release in ONNX_RELEASES.items()}

    def packages(self, lang: str) -> dict[str, str]:
        if (code := _code_of(lang)) is None:
            return {}
        release = ONNX_RELEASES[code]
        return {release.version: f"{release.model}, {release.labels}"}


def kept_file(sources: Sources, name: str) -> Path | None:
    """The user's own copy of a file."""
    folder = sources.local_folder
    return folder / name if folder and (folder / name).is_file() else None


def _code_of(lang: str) -> str | None:
    """From the ISO code, Silero's code or the language's name."""
    for code, release in ONNX_RELEASES.items():
        if lang.lower() in (code, release.code, release.language.lower()):
            return code
    return None
