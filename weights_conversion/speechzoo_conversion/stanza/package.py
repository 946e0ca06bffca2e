"""Which files make up a package, and where they are: given, in a folder, or on the Hub."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from speechzoo.bundle.manifest import is_safe_name
from speechzoo.errors import CheckpointError, ChecksumError, RecipeError
from speechzoo.files import hash_file
from speechzoo.messages import Message
from speechzoo.tasks.stanza.settings import IDENTITY
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.stanza.catalogue import (
    CATALOGUE,
    DEPENDENCIES,
    PROCESSORS,
    Language,
    Processor,
    own_files,
    processor_names,
    read_language,
)
from speechzoo_conversion.stanza.folders import fetch_catalogue, stanzas_folder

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
                "`processors` names {unknown}. Choose from {known}.",
                unknown=", ".join(unknown),
                known=", ".join(PROCESSORS),
                option="processors",
            )
        if "mwt" in wanted and "tokenize" not in wanted:
            raise RecipeError(
                "mwt expands what the tokenizer marks. Add tokenize to `processors`.",
                option="processors",
            )
        kept = wanted.intersection(self.models)
        if not kept:
            raise RecipeError(
                "The {lang} package {name} has only {models}. Choose `processors` from those.",
                lang=self.lang,
                name=self.name,
                models=", ".join(self.models),
                option="processors",
            )
        if absent := sorted(wanted - kept):
            logger.info(
                f"The {self.lang} package {self.name} has no {', '.join(absent)}; going on without."
            )
        if "tokenize" in kept and len(kept) > 1:  # the later models were trained on whole words
            kept.add("mwt")
        self.models = {key: model for key, model in self.models.items() if key in kept}

    @property
    def is_whole(self) -> bool:
        return self.models == self._listed

    def files(self) -> dict[str, str | None]:
        """The catalogue's MD5 of each file that the processors need, by its path in `original`."""
        needed: list[tuple[str, str]] = []
        for processor, model in self.models.items():
            if model != IDENTITY and f"{processor}_model_path" not in self._own:
                needed.append((processor, model))
            needed += [
                (kind, name)
                for kind, name in self._dependencies(processor).items()
                if kind in DEPENDENCIES[processor] and f"{processor}_{kind}_path" not in self._own
            ]
        return {self._name(*file): self._language.entry(*file).md5 for file in needed}

    def url(self, name: str) -> str:
        """The address of one of `files`."""
        return self._language.url.format(
            lang=self.lang,
            resources_version=self._download_version,
            filename=name.removeprefix(f"{self.lang}/"),
        )

    def check_present(self) -> None:
        """Refuse a folder that lacks a file, unless files are downloaded into it."""
        if self._download_version is None:
            for name in self.files():
                if not (self.original / name).exists():
                    self._refuse_missing(self.original / name)

    def file(self, processor: Processor) -> Path:
        """A processor's own model."""
        return self._given(processor, "model") or self._find(processor, self.models[processor])

    def has_dependency(self, processor: Processor, kind: str) -> bool:
        return f"{processor}_{kind}_path" in self._own or kind in self._dependencies(processor)

    def dependency(self, processor: Processor, kind: str) -> Path:
        """The word vectors, or a language model, that a processor was trained with."""
        if not self.has_dependency(processor, kind):
            raise CheckpointError(
                "{path} needs a {kind}, and no catalogue names one for it. Export it with the "
                "file that it was trained with as model.{processor}_{kind}_path=.",
                path=self.file(processor),
                kind=kind,
                processor=processor,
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
            advice = Message(
                "Choose the `package` {name}.", name=min(others, key=_plainest), option="package"
            )
        else:
            rest = ", ".join(key for key in self.models if key != processor) or "tokenize"
            advice = Message("Keep only {rest} in `processors`.", rest=rest, option="processors")
        raise CheckpointError(
            "The {lang} package {name} uses a transformer ({model}), which speechzoo does not "
            "support. {advice}",
            lang=self.lang,
            name=self.name,
            model=f"{processor}/{model}",
            advice=advice,
            option=advice.option,
        )

    def _refuse_name(self) -> NoReturn:
        self._language.check_has_models()
        raise RecipeError(
            "Stanza has no package {name!r} for {lang} with a tokenizer, tagger or lemmatizer. "
            "Choose `package` from: {names}.",
            name=self.name,
            lang=self.lang,
            names=", ".join(self._language.package_names),
            option="package",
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

    def _name(self, kind: str, model: str) -> str:
        name = f"{self.lang}/{kind}/{model}.pt"
        if not is_safe_name(name):
            raise CheckpointError(
                "{name} cannot name a file of {path}. Give it a plain name, or export it with a "
                "key such as model.pos_model_path=.",
                name=name,
                path=self.original,
            )
        return name

    def _find(self, kind: str, model: str) -> Path:
        name, md5 = self._name(kind, model), self._language.entry(kind, model).md5
        if self._download_version is not None:
            return self._download(name, md5)
        path = self.original / name
        if not path.exists():
            self._refuse_missing(path)
        self._sources.use(path, name)
        if (found := hash_file(path, "md5")) != md5:
            self.released = False
            if md5 and self._sources.checkpoint is None:
                raise CheckpointError(
                    "{path} has the wrong checksum: MD5 {found}, where the catalogue has {md5}. "
                    "Download it again or, if it is your own, export it with checkpoint={folder}",
                    path=path,
                    found=found,
                    md5=md5,
                    folder=self.original,
                )
        return path

    def _refuse_missing(self, path: Path) -> NoReturn:
        """Applications often ship a whole catalogue with only the tokenizer."""
        folder = self.original / self.lang
        present = [
            key for key, name in self.models.items() if (folder / key / f"{name}.pt").exists()
        ]
        if 0 < len(present) < len(self.models):
            kept = ", ".join(present)
            other_way = Message("keep only {kept} in `processors`", kept=kept, option="processors")
        else:
            other_way = Message("choose another `package`", option="package")
        raise CheckpointError(
            "{path} does not exist. Fetch it with stanza.download({lang!r}, package={name!r}, "
            "model_dir=...), or {other_way}.",
            path=path,
            lang=self.lang,
            name=self.name,
            other_way=other_way,
            option=other_way.option,
        )

    def _download(self, name: str, md5: str | None) -> Path:
        if not md5 or "{filename}" not in self._language.url:
            raise CheckpointError(
                "{path} has no address and checksum for {name}. Export it with a later "
                "model.version=, or with a folder as checkpoint=.",
                path=self.original / CATALOGUE,
                name=name,
            )
        try:
            return self._sources.fetch(f"{self.original.name}/{name}", self.url(name), md5=md5)
        except ChecksumError:  # Stanford revises catalogues, so ours may be stale
            (self._sources.cache_folder / self.original.name / CATALOGUE).unlink(missing_ok=True)
            raise


def find_package(
    sources: Sources,
    *,
    lang: str,
    name: str,
    processors: str | Sequence[str] | None,
    address: str | None,
    version: str,
    paths: Mapping[str, str | None],
) -> Package:
    """Look in `checkpoint=`, in the user's folder, in Stanza's own, and then online.

    No catalogue is needed if each of `processors` has a file among `paths`.
    """
    own = own_files(paths)
    wanted = None if processors is None else processor_names(processors)

    def package_in(
        folder: Path, language: Language | None = None, download_version: str | None = None
    ) -> Package:
        language = language or read_language(folder, lang)
        package = Package(sources, folder, language, name, own, download_version)
        if wanted is not None:
            package.narrow(wanted)
        _check_own_files(own, package)
        if package.names_transformer():
            package.refuse_transformer("pos")
        package.check_present()
        return package

    if sources.checkpoint is None and wanted and all(f"{p}_model_path" in own for p in wanted):
        return package_in(own[f"{min(wanted)}_model_path"], Language(lang.strip().lower(), {}, {}))
    if folder := sources.checkpoint or kept_folder(sources, lang):
        return package_in(folder.parent if folder.name == CATALOGUE else folder)
    if (stanzas_folder(version) / CATALOGUE).is_file():
        with suppress(CheckpointError, RecipeError):  # it holds only what Stanza was asked for
            return package_in(stanzas_folder(version))
    return package_in(fetch_catalogue(sources, address, version), download_version=version)


def kept_folder(sources: Sources, lang: str) -> Path | None:
    """The folder under `$SPEECHZOO_CHECKPOINTS`, if it has files of the language."""
    folder = sources.local_folder
    if folder is None or not (folder / CATALOGUE).is_file():
        return None
    try:
        return folder if (folder / read_language(folder, lang).code).is_dir() else None
    except RecipeError:
        return None


def _check_own_files(own: Mapping[str, Path], package: Package) -> None:
    for key in own:
        if (processor := key.partition("_")[0]) not in package.models:
            raise RecipeError(
                "model.{key} is for {processor}, but only {models} would be exported. Add it to "
                "`processors`, or leave the path out.",
                key=key,
                processor=processor,
                models=", ".join(package.models),
                option="processors",
            )


def _names_transformer(model: str) -> bool:
    return model.partition("_")[2] not in _PLAIN_SUFFIXES


def _plainest(package: str) -> tuple[bool, str]:
    return not package.startswith("default"), package
