"""What a resources folder offers, in the layout of today's `resources.json`.

The converter and the reference share this. Catalogues up to Stanza 1.5.0 list no packages, and a
folder of files that someone trained may have no catalogue at all.
"""

import difflib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

import msgspec

from speechzoo.errors import CheckpointError, RecipeError, first_line
from speechzoo.files import expand_home
from speechzoo.records import Json, Record, read_record
from speechzoo.tables.textio import open_text

Processor = Literal["tokenize", "mwt", "pos", "lemma"]
PROCESSORS: tuple[Processor, ...] = get_args(Processor)
CATALOGUE = "resources.json"

_SHARED = ("pretrain", "forward_charlm", "backward_charlm")
DEPENDENCIES = {"tokenize": ("forward_charlm",), "mwt": (), "pos": _SHARED, "lemma": _SHARED}
"""The kinds of file that each processor may have been trained with."""


class Dependency(Record, frozen=True):
    model: str  # the kind, such as `pretrain`
    package: str


class Entry(Record, frozen=True):
    """One file."""

    md5: str | None = None
    dependencies: tuple[Dependency, ...] = ()


class Language(Record, frozen=True):
    """One language's part of a catalogue.

    Attributes:
        packages: The model that each one has for each processor.
        files: By kind and name.
        url: The pattern of the files' addresses.
    """

    code: str
    packages: dict[str, dict[Processor, str]]
    files: dict[str, dict[str, Entry]]
    url: str = ""
    name: str = ""

    def entry(self, kind: str, model: str) -> Entry:
        return self.files.get(kind, {}).get(model, Entry())

    @property
    def package_names(self) -> list[str]:
        """The packages that are listed as such or, if none is, the names of the models."""
        listed = [name for name, models in self.packages.items() if models]
        return listed or sorted({name for key in PROCESSORS for name in self.files.get(key, {})})

    def check_has_models(self) -> None:
        if not self.package_names:
            raise RecipeError(
                "Stanza has no tokenizer, tagger or lemmatizer for {name} ({code}), so it has no "
                "package to run. Choose another `lang`.",
                name=self.name or "this language",
                code=self.code,
                option="lang",
            )

    def models_of(self, package: str) -> dict[Processor, str]:
        """A package is listed as such, or is the name that several models share."""
        if package in self.packages:
            return self.packages[package]
        return {key: package for key in PROCESSORS if package in self.files.get(key, {})}


def read_language(folder: Path, lang: str) -> Language:
    """From the folder's catalogue or, if it has none, from the files that are there."""
    if not (folder / CATALOGUE).is_file():
        return _list_files(folder, lang.strip().lower())
    with _reading(folder / CATALOGUE) as catalogue:
        code = _code(catalogue, lang)
        return _language(code, catalogue[code], str(catalogue.get("url", "")))


def language_names(folder: Path) -> dict[str, str]:
    """By its code, the name of each language of the folder's catalogue that has a package."""
    with _reading(folder / CATALOGUE) as catalogue:
        return _names(catalogue)


def own_files(paths: Mapping[str, str | None]) -> dict[str, Path]:
    """The paths that were given, by their keys."""
    return {key: expand_home(str(path)) for key, path in paths.items() if path is not None}


def processor_names(processors: str | Sequence[str]) -> set[str]:
    listed = processors.split(",") if isinstance(processors, str) else processors
    return {str(name).strip().lower() for name in listed}


@contextmanager
def _reading(path: Path) -> Iterator[Json]:
    try:
        with open_text(path) as file:
            catalogue = read_record(json.load(file), Json)
        yield catalogue
    except (json.JSONDecodeError, msgspec.ValidationError) as error:
        raise CheckpointError(
            "{path} is not a catalogue: {cause}. Delete it and download it again.",
            path=path,
            cause=first_line(error),
        ) from error


def _names(catalogue: Json) -> dict[str, str]:
    entries = {key: value for key, value in catalogue.items() if isinstance(value, dict)}
    languages = [_language(code, entries[code], "") for code in sorted(entries)]
    return {language.code: language.name for language in languages if language.package_names}


def _code(catalogue: Json, given: str) -> str:
    """A language's code, from its code or an alias such as `english`."""
    entries = {key: value for key, value in catalogue.items() if isinstance(value, dict)}
    lang = given.strip().lower()
    for _ in entries:  # bounded, in case aliases form a circle
        lang = str(entries.get(lang, {}).get("alias", lang))
    if lang not in entries:
        close = difflib.get_close_matches(lang, entries, 1)
        raise RecipeError(
            "Stanza's catalogue has no language {given!r}{guess}. Choose `lang` from: {codes}.",
            given=given,
            guess=f" (did you mean {close[0]}?)" if close else "",
            codes=", ".join(_names(catalogue)),
            option="lang",
        )
    return lang


def _language(code: str, listed: Json, url: str) -> Language:
    files = {
        kind: read_record(listed.get(kind, {}), dict[str, Entry], f"{code}.{kind}")
        for kind in (*PROCESSORS, *_SHARED)
    }
    stated = listed.get("packages") or {"default": listed.get("default_processors", {})}
    packages = {
        name: {key: str(models[key]) for key in PROCESSORS if key in models}
        for name, models in read_record(stated, dict[str, Json], f"{code}.packages").items()
    }

    # An older catalogue gives the default models' dependencies apart from the models.
    defaults = read_record(listed.get("default_dependencies", {}), Json)
    for processor, model in packages.get("default", {}).items():
        entry = files[processor].get(model, Entry())
        if processor in defaults and not entry.dependencies:
            dependencies = read_record(defaults[processor], tuple[Dependency, ...])
            files[processor][model] = Entry(entry.md5, dependencies)
    return Language(code, packages, files, url, str(listed.get("lang_name", "")))


def _list_files(folder: Path, code: str) -> Language:
    """Where a kind has one file, that is the default. Otherwise a model's name is a package."""
    names = {
        kind: sorted(path.stem for path in (folder / code / kind).glob("[!.]*.pt"))
        for kind in (*PROCESSORS, *_SHARED)
    }
    if not any(names[processor] for processor in PROCESSORS):
        above = [
            parent
            for parent in folder.absolute().parents[:3]
            if (parent / CATALOGUE).is_file() or any(parent.glob(f"{code}/*/*.pt"))
        ]
        advice = f"checkpoint={above[0]}" if above else "such a folder"
        raise CheckpointError(
            "{path} is not a Stanza resources folder, which holds files such as "
            "{code}/tokenize/NAME.pt. Give {advice}. For one file, give a key such as "
            "model.pos_model_path=.",
            path=folder,
            code=code,
            advice=advice,
        )

    files: dict[str, dict[str, Entry]] = {}
    for processor in PROCESSORS:
        unique = [kind for kind in DEPENDENCIES[processor] if len(names[kind]) == 1]
        entry = Entry(None, tuple(Dependency(kind, names[kind][0]) for kind in unique))
        files[processor] = dict.fromkeys(names[processor], entry)
    if all(len(names[processor]) <= 1 for processor in PROCESSORS):
        return Language(code, {"default": {p: names[p][0] for p in PROCESSORS if names[p]}}, files)
    return Language(code, {}, files)
