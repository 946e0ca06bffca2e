"""``speechzoo list --lang``: the languages of the ready models, or one language's packages."""

from speechzoo.bundle.blueprint import Blueprint, ready_names
from speechzoo.bundle.describe import columns
from speechzoo.bundle.manifest import to_json
from speechzoo.errors import DownloadError, RecipeError
from speechzoo.notices import warn
from speechzoo.tasks.catalogues import catalogue_of


def print_languages(lang: str, *, as_json: bool) -> None:
    """It downloads a catalogue that is not here yet."""
    is_all = lang.lower() == "all"
    listed, failures = {}, {}
    for name in ready_names():
        if catalogue := catalogue_of(Blueprint.named(name)):
            try:
                entries = catalogue.languages(download=True) if is_all else catalogue.packages(lang)
            except (DownloadError, RecipeError) as error:  # another model may still have it
                failures[name] = error
                continue
            if entries:
                listed[name] = entries
    for name, failure in failures.items():
        if not listed:
            raise failure
        warn("{name} is not listed. {cause}", name=name, cause=failure.message)
    if as_json:
        print(to_json(listed), end="")
        return
    for name, entries in listed.items():
        print(f"Languages of {name} (--lang)" if is_all else f"Packages of {name} (--package)")
        print(columns(list(entries.items()), "  "))
