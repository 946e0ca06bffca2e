"""Which files make up a package, and where they are: given, in a folder, or on the Hub."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from speechzoo.bundle.manifest import is_safe_name
from speechzoo.errors import CheckpointError, DownloadError, RecipeError
from speechzoo.files import hash_file
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.stanza.catalogue import (
    CATALOGUE,
    PROCESSORS,
    Language,
    Processor,
    own_files,
    processor_names,
    read_language,
)

logger = logging.getLogger(__name__)

_OFFICIAL = ("https://huggingface.co/stanfordnlp/", "http://nlp.stanford.edu/software/stanza")
_PLAIN_SUFFIXES = ("", "charlm", "nocharlm", "nopretrain")  # any other names a transformer


class Package:
    """One package of one language, with any of the user's own files in place of its models.

    Attributes:
        original: The resources folder, which holds the files once they have been asked for. If
            all are the user's own, it is one of those.
        models: For each processor, the name of its model.
        released: Whether every file so far has the checksum that Stanford's catalogue gives.
    """

    def __init__(
        self,
        sources: Sources,
        original: Path,
        language: Language,
        name: str,
        own: Mapping[str, Path],
        download_version: str | None = None,
    ) -> None:
        self._sources = sources
        self._language = language
        self._own = own
        self._download_version = download_version
        self.original = original
        self.lang = language.code
        self.name = name.strip().lower()
        self.released = language.url.startswith(_OFFICIAL)

        self._listed = language.models_of(self.name)
        self.models: dict[Processor, str] = {}
        for processor in PROCESSORS:
            if path := own.get(f"{processor}_model_path"):
                self.models[processor] = path.name
            elif processor in self._listed:
                self.models[processor] = self._listed[processor]
        if not self._listed and (language.packages or not self.models):
            self._refuse_name()

    def narrow(self, wanted: set[str]) -> None:
        if unknown := sorted(wanted - set(PROCESSORS)):
            raise RecipeError(
                f"model.processors names {', '.join(unknown)}. Choose from "
                f"{', '.join(PROCESSORS)}, as in model.processors=[tokenize,pos]."
            )
        if "mwt" in wanted and "tokenize" not in wanted:
            raise RecipeError("mwt expands what the tokenizer marks. Add tokenize to the list.")
        kept = wanted.intersection(self.models)
        if not kept:
            raise RecipeError(
                f"The {self.lang} package {self.name} has only {', '.join(self.models)}. "
                "Choose model.processors= from those."
            )
        if absent := sorted(wanted - kept):
            logger.info(
                f"The {self.lang} package {self.name} has no {', '.join(absent)}; going on without."
            )
        if "tokenize" in kept and len(kept) > 1:  # the later models were trained on whole words
            kept.add("mwt")
        self.models = {key: model for key, model in self.models.items() if key in kept}

    def file(self, processor: Processor) -> Path:
        """A processor's own model."""
        return self._given(processor, "model") or self._find(processor, self.models[processor])

    def has_dependency(self, processor: Processor, kind: str) -> bool:
        return f"{processor}_{kind}_path" in self._own or kind in self._dependencies(processor)

    def dependency(self, processor: Processor, kind: str) -> Path:
        """The word vectors, or a language model, that a processor was trained with."""
        if not self.has_dependency(processor, kind):
            raise CheckpointError(
                f"{self.file(processor)} needs a {kind}, and no catalogue names one for it. Give "
                f"the file that it was trained with as model.{processor}_{kind}_path=."
            )
        return self._given(processor, kind) or self._find(kind, self._dependencies(processor)[kind])

    def names_transformer(self) -> bool:
        """Whether the name of an official tagger shows that, before anything is downloaded."""
        is_official = self.released and "pos_model_path" not in self._own
        return is_official and _names_transformer(self.models.get("pos", ""))

    def refuse_transformer(self, processor: Processor) -> NoReturn:
        model = self.models[processor]
        others = [
            name
            for name, models in self._language.packages.items()
            if models.get(processor, model) != model
            and not _names_transformer(models.get("pos", ""))
        ]
        if others and f"{processor}_model_path" not in self._own:
            advice = f"model.package={min(others, key=_plainest)}"
        else:
            rest = ",".join(key for key in self.models if key != processor) or "tokenize"
            advice = f"model.processors=[{rest}]"
        raise CheckpointError(
            f"The {self.lang} package {self.name} uses a transformer ({processor}/{model}), which "
            f"speechzoo does not export. Use {advice}."
        )

    def _refuse_name(self) -> NoReturn:
        packages, files = self._language.packages, self._language.files
        names = [name for name, models in packages.items() if models]
        names = names or sorted({name for key in PROCESSORS for name in files.get(key, {})})
        raise RecipeError(
            f"Stanza has no package {self.name!r} for {self.lang} with a tokenizer, tagger or "
            f"lemmatizer. Choose model.package= from: {', '.join(names) or 'none'}."
        )

    def _dependencies(self, processor: Processor) -> dict[str, str]:
        """As in the original, a file of the user's inherits those of the model it replaces."""
        entry = self._language.entry(processor, self._listed.get(processor, ""))
        return {item.model: item.package for item in entry.dependencies}

    def _given(self, processor: Processor, kind: str) -> Path | None:
        path = self._own.get(f"{processor}_{kind}_path")
        if path is None:
            return None
        self.released = False
        return self._sources.use(path, f"{processor}/{kind}/{path.name}")

    def _find(self, kind: str, model: str) -> Path:
        name = f"{self.lang}/{kind}/{model}.pt"
        if not is_safe_name(name):
            raise CheckpointError(
                f"{name} cannot name a file of {self.original}. Give it a plain name, or give its "
                "path with a key such as model.pos_model_path=."
            )
        md5 = self._language.entry(kind, model).md5
        if self._download_version is not None:
            return self._download(name, f"{kind}/{model}.pt", md5)
        path = self.original / name
        if not path.exists():
            self._refuse_missing(path)
        self._sources.use(path, name)
        if (found := hash_file(path, "md5")) != md5:
            self.released = False
            if md5 and self._sources.checkpoint is None:
                raise CheckpointError(
                    f"{path} has the wrong checksum: MD5 {found}, where the catalogue has {md5}. "
                    f"Download it again, or pass checkpoint={self.original} if it is your own."
                )
        return path

    def _refuse_missing(self, path: Path) -> NoReturn:
        """Applications often ship a whole catalogue with only the tokenizer."""
        folder = self.original / self.lang
        present = [
            key for key, name in self.models.items() if (folder / key / f"{name}.pt").exists()
        ]
        if 0 < len(present) < len(self.models):
            other_way = f"export what is there with model.processors=[{','.join(present)}]"
        else:
            other_way = "choose another model.package="
        raise CheckpointError(
            f"{path} does not exist. Fetch it with stanza.download({self.lang!r}, package="
            f"{self.name!r}, model_dir=...), or {other_way}."
        )

    def _download(self, name: str, filename: str, md5: str | None) -> Path:
        if not md5 or "{filename}" not in self._language.url:
            raise CheckpointError(
                f"The catalogue has no address and checksum for {name}. Choose a later "
                "model.version=, or give a folder as checkpoint=."
            )
        url = self._language.url.format(
            lang=self.lang, resources_version=self._download_version, filename=filename
        )
        try:
            return self._sources.fetch(f"{self.original.name}/{name}", url, md5=md5)
        except DownloadError as error:
            if "checksum" in str(error):  # Stanford revises catalogues, so ours may be stale
                (self.original / CATALOGUE).unlink()
            raise


def find_package(
    sources: Sources,
    *,
    lang: str,
    name: str,
    processors: str | Sequence[str] | None,
    address: str,
    version: str,
    paths: Mapping[str, str | None],
) -> Package:
    """Look in `checkpoint=`, else in the local folder if it has the language, else online.

    No catalogue is needed if each of `processors` has a file among `paths`.
    """
    own = own_files(paths)
    wanted = set() if processors is None else processor_names(processors)
    if sources.checkpoint is None and wanted and all(f"{p}_model_path" in own for p in wanted):
        unlisted = Language(lang.strip().lower(), {}, {})
        package = Package(sources, own[f"{min(wanted)}_model_path"], unlisted, name, own)
    elif folder := sources.checkpoint or _local_folder(sources, lang):
        folder = folder.parent if folder.name == CATALOGUE else folder
        package = Package(sources, folder, read_language(folder, lang), name, own)
    else:
        cached = f"{version}-{hashlib.sha256(address.encode()).hexdigest()[:8]}/{CATALOGUE}"
        folder = sources.fetch(cached, address).parent
        del sources.used[cached]  # it changes with other languages; the models identify a package
        package = Package(sources, folder, read_language(folder, lang), name, own, version)

    if processors is not None:
        package.narrow(wanted)
    for key in own:
        if (processor := key.partition("_")[0]) not in package.models:
            raise RecipeError(
                f"model.{key} is for {processor}, but only {', '.join(package.models)} would be "
                "exported. Add it to model.processors, or leave the path out."
            )
    if package.names_transformer():
        package.refuse_transformer("pos")
    return package


def _local_folder(sources: Sources, lang: str) -> Path | None:
    folder = sources.local_folder
    if folder is None or not (folder / CATALOGUE).is_file():
        return None
    try:
        return folder if (folder / read_language(folder, lang).code).is_dir() else None
    except RecipeError:
        return None


def _names_transformer(model: str) -> bool:
    return model.partition("_")[2] not in _PLAIN_SUFFIXES


def _plainest(package: str) -> tuple[bool, str]:
    return not package.startswith("default"), package
