"""Which licence a bundle carries."""

import re
from importlib.resources import files

from speechzoo.bundle.describe import unrecognised_note, unstated_license
from speechzoo.bundle.manifest import License
from speechzoo.bundle.recipe import UNKNOWN_LICENSE, StatedLicense
from speechzoo.errors import RecipeError
from speechzoo.files import expand_home
from speechzoo.records import Prose
from speechzoo_pipeline.recipes import CONFIGS, Job

# By Hub id: the name, and whether commercial use is allowed. Their texts ship with the recipes.
_KNOWN: dict[str, tuple[str, bool]] = {
    "apache-2.0": ("Apache License 2.0", True),
    "cc-by-nc-sa-4.0": ("Creative Commons Attribution-NonCommercial-ShareAlike 4.0", False),
    "mit": ("MIT License", True),
    "odc-by": ("Open Data Commons Attribution License 1.0", True),
}


def choose_license(job: Job, released: bool) -> tuple[License, str]:
    """The manifest's `license` record, and the text of the bundle's `LICENSE`."""
    stated = _stated_license(job, released)
    note = stated.note or Prose()
    if (identifier := stated.id.lower()) in _KNOWN:
        name, commercial = _KNOWN[identifier]
        text = files(CONFIGS).joinpath("licenses", f"{identifier}.txt").read_text("utf-8")
        text = text.replace("<year> <copyright holders>", stated.holder or "the authors")
        return License(identifier, name, commercial, note), text
    if stated.id == UNKNOWN_LICENSE:
        return unstated_license(note)
    return _from_file(stated.id, note)


def _stated_license(job: Job, released: bool) -> StatedLicense:
    """A recipe's licence is that of its released weights, so a user's own do not inherit it."""
    stated, chosen = job.recipe.license, job.options.license
    if released:
        if chosen not in (None, stated.id):
            raise RecipeError(
                f"These are the released weights, whose licence is {stated.id}. "
                "license= is for your own weights; leave it out."
            )
        return stated
    if chosen is not None:
        return StatedLicense(chosen)
    if job.recipe.source.released:
        return StatedLicense(UNKNOWN_LICENSE, note=unrecognised_note(stated.id))
    return stated


def _from_file(given: str, note: Prose) -> tuple[License, str]:
    path = expand_home(given)
    if not path.is_file():
        raise RecipeError(
            f"The licence {given!r} is neither one of {', '.join(_KNOWN)} nor a file. "
            "For any other licence, give the file that holds its text."
        )
    text = path.read_text("utf-8-sig", errors="replace")
    commercial = False if re.search(r"non-?commercial", text, re.IGNORECASE) else None
    return License("other", "See LICENSE", commercial, note), text
