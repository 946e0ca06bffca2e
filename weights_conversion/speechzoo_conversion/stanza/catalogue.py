"""Which files make up a package, and where they are: in a resources folder, or on the Hub."""

import difflib
import hashlib
import json
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from speechzoo.bundle.manifest import is_safe_name
from speechzoo.errors import CheckpointError, DownloadError, RecipeError, first_line
from speechzoo.files import hash_file
from speechzoo_conversion.sources import Sources

logger = logging.getLogger(__name__)

PROCESSORS = ("tokenize", "mwt", "pos", "lemma")
IDENTITY = "identity"

_CATALOGUE = "resources.json"
_HUB = "https://huggingface.co"
_OFFICIAL = f"{_HUB}/stanfordnlp/"
_PLAIN_SUFFIXES = ("", "charlm", "nocharlm", "nopretrain")  # any other names a transformer


class Package:
    """One package of one language.

    Attributes:
        folder: A resources folder, which holds the files once they have been asked for.
        models: For each processor, the name of its model.
        released: Whether every file so far has the checksum that Stanford's catalogue gives.
    """

    def __init__(
        self, sources: Sources, folder: Path, lang: str, name: str, download_version: str | None
    ) -> None:
        self._sources, self._version = sources, download_version
        self.folder, self.name = folder, name.strip().lower()
        catalogue = _read_catalogue(folder)
        self.lang = _language(catalogue, lang)
        self._entries: dict[str, Any] = catalogue[self.lang]
        self._url = str(catalogue.get("url", ""))
        self.released = self._url.startswith(_OFFICIAL)
        self.models = self._models_of(self.name)
        if not self.models:
            names = [name for name in self._entries.get("packages", {}) if self._models_of(name)]
            raise RecipeError(
                f"Stanza has no package {self.name!r} for {self.lang} with a tokenizer, tagger or "
                f"lemmatizer. Choose model.package= from: {', '.join(names) or 'none'}."
            )

    def narrow(self, processors: str | Sequence[str]) -> None:
        listed = processors.split(",") if isinstance(processors, str) else processors
        wanted = {str(name).strip().lower() for name in listed}
        if unknown := sorted(wanted - set(PROCESSORS)):
            raise RecipeError(
                f"model.processors names {', '.join(unknown)}. Choose from "
                f"{', '.join(PROCESSORS)}, as in model.processors=[tokenize,pos]."
            )
        if "mwt" in wanted and "tokenize" not in wanted:
            raise RecipeError("mwt expands what the tokenizer marks. Add tokenize to the list.")
        kept = {key: model for key, model in self.models.items() if key in wanted}
        if not kept:
            raise RecipeError(
                f"The {self.lang} package {self.name} has only {', '.join(self.models)}. "
                "Choose model.processors= from those."
            )
        if absent := sorted(wanted - set(kept)):
            logger.info(
                f"The {self.lang} package {self.name} has no {', '.join(absent)}; going on without."
            )
        if "tokenize" in kept and len(kept) > 1:  # the later models were trained on whole words
            wanted.add("mwt")
        self.models = {key: model for key, model in self.models.items() if key in wanted}

    def dependencies(self, processor: str) -> dict[str, str]:
        """The word vectors and language models that a processor was trained with, by kind."""
        entry = self._entries.get(processor, {}).get(self.models[processor], {})
        return {item["model"]: item["package"] for item in entry.get("dependencies", [])}

    def dependency(self, processor: str, kind: str) -> Path:
        if (model := self.dependencies(processor).get(kind)) is None:
            raise CheckpointError(
                f"{self.lang}/{processor}/{self.models[processor]}.pt needs a {kind}, but "
                f"{self.folder / _CATALOGUE} lists none among its dependencies. Add it there."
            )
        return self.file(kind, model)

    def file(self, kind: str, model: str) -> Path:
        name = f"{self.lang}/{kind}/{model}.pt"
        if not is_safe_name(name):
            raise CheckpointError(f"{self.folder / _CATALOGUE} names {name}, which is not a file.")
        md5 = self._entries.get(kind, {}).get(model, {}).get("md5")
        if self._version is not None:
            return self._download(name, f"{kind}/{model}.pt", md5)
        if not (path := self.folder / name).exists():
            raise CheckpointError(
                f"{path} does not exist. Fetch it with stanza.download({self.lang!r}, package="
                f"{self.name!r}, model_dir=...), or choose another model.package=."
            )
        self._sources.use(path, name)
        if (found := hash_file(path, "md5")) != md5:
            self.released = False
            if md5 and self._sources.checkpoint is None:
                raise CheckpointError(
                    f"{path} has the wrong checksum: MD5 {found}, where the catalogue has {md5}. "
                    f"Download it again, or pass checkpoint={self.folder} if it is your own."
                )
        return path

    def refuse_transformer(self, processor: str) -> NoReturn:
        model = self.models[processor]
        others = [
            name
            for name in self._entries.get("packages", {})
            if (models := self._models_of(name)).get(processor, model) != model
            and not _names_transformer(models.get("pos", ""))
        ]
        rest = ",".join(key for key in self.models if key != processor) or "tokenize"
        advice = f"model.package={min(others, key=_plainest)}" if others else None
        raise CheckpointError(
            f"The {self.lang} package {self.name} uses a transformer ({processor}/{model}), which "
            f"speechzoo does not export. Use {advice or f'model.processors=[{rest}]'}."
        )

    def _models_of(self, name: str) -> dict[str, str]:
        """A package is listed as such, or is the name that several models share."""
        listed = self._entries.get("packages", {}).get(name)
        if listed is None:
            listed = {key: name for key in PROCESSORS if name in self._entries.get(key, {})}
        return {key: listed[key] for key in PROCESSORS if key in listed}

    def _download(self, name: str, filename: str, md5: str | None) -> Path:
        if not md5 or not self._url:
            raise CheckpointError(f"The catalogue has no address and checksum for {name}.")
        url = self._url.format(lang=self.lang, resources_version=self._version, filename=filename)
        url = url.replace(_HUB, os.environ.get("HF_ENDPOINT", _HUB).rstrip("/"), 1)
        try:
            return self._sources.fetch(f"{self.folder.name}/{name}", url, md5=md5)
        except DownloadError as error:
            if "checksum" in str(error):  # Stanford revises catalogues, so ours may be stale
                (self.folder / _CATALOGUE).unlink()
            raise


def find_package(
    sources: Sources,
    lang: str,
    name: str,
    processors: str | Sequence[str] | None,
    address: str,
    version: str,
) -> Package:
    """Look in ``checkpoint=``, else in the local folder if it has the language, else online."""
    folder = sources.checkpoint or _local_folder(sources, lang)
    if folder is not None:
        folder = folder.parent if folder.name == _CATALOGUE else folder
        package = Package(sources, folder, lang, name, None)
    else:
        cached = f"{version}-{hashlib.sha256(address.encode()).hexdigest()[:8]}/{_CATALOGUE}"
        package = Package(sources, sources.fetch(cached, address).parent, lang, name, version)
        del sources.used[cached]  # it changes with other languages; the models identify a package
    if processors is not None:
        package.narrow(processors)
    if package.released and _names_transformer(package.models.get("pos", "")):
        package.refuse_transformer("pos")  # before anything large is downloaded
    return package


def _local_folder(sources: Sources, lang: str) -> Path | None:
    folder = sources.local_folder
    if folder is None or not (folder / _CATALOGUE).is_file():
        return None
    try:
        return folder if (folder / _language(_read_catalogue(folder), lang)).is_dir() else None
    except RecipeError:
        return None


def _read_catalogue(folder: Path) -> dict[str, Any]:
    path = folder / _CATALOGUE
    if not path.is_file():
        above = [parent for parent in folder.parents[:3] if (parent / _CATALOGUE).is_file()]
        raise CheckpointError(
            f"{folder} is not a Stanza resources folder, which holds {_CATALOGUE} and a folder for "
            f"each language. Give {f'checkpoint={above[0]}' if above else 'such a folder'}."
        )
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise CheckpointError(
            f"{path} is not a catalogue: {first_line(error)}. Delete it and download it again."
        ) from error


def _language(catalogue: Mapping[str, Any], given: str) -> str:
    """A language's code, from its code or an alias such as ``english``."""
    entries = {key: value for key, value in catalogue.items() if isinstance(value, dict)}
    lang = given.strip().lower()
    for _ in entries:  # bounded, in case aliases form a circle
        lang = entries.get(lang, {}).get("alias", lang)
    if lang not in entries:
        codes = sorted(key for key, value in entries.items() if "alias" not in value)
        close = difflib.get_close_matches(lang, entries, 1)
        raise RecipeError(
            f"Stanza's catalogue has no language {given!r}"
            f"{f' (did you mean {close[0]}?)' if close else ''}. "
            f"Choose model.lang= from: {', '.join(codes)}."
        )
    return lang


def _names_transformer(model: str) -> bool:
    return model.partition("_")[2] not in _PLAIN_SUFFIXES


def _plainest(package: str) -> tuple[bool, str]:
    return not package.startswith("default"), package
