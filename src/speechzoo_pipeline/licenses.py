"""Which licence a bundle carries."""

import re
from importlib.resources import files
from typing import Any

from speechzoo.errors import RecipeError
from speechzoo.files import expand_home
from speechzoo_pipeline.recipes import CONFIGS, Job

UNKNOWN = "unknown"
# By Hub id: the name, and whether commercial use is allowed. Their texts ship with the recipes.
_KNOWN: dict[str, tuple[str, bool]] = {
    "apache-2.0": ("Apache License 2.0", True),
    "cc-by-nc-sa-4.0": ("Creative Commons Attribution-NonCommercial-ShareAlike 4.0", False),
    "mit": ("MIT License", True),
    "odc-by": ("Open Data Commons Attribution License 1.0", True),
}


def choose_license(job: Job, released: bool) -> tuple[dict[str, Any], str]:
    """The manifest's ``license`` record, and the text of the bundle's ``LICENSE``.

    A recipe's licence is that of its released weights, so a user's own do not inherit it.
    """
    stated, chosen = job.recipe["license"], job.options["license"]
    if released and chosen not in (None, stated["id"]):
        raise RecipeError(
            f"These are the released weights, whose licence is {stated['id']}. "
            "license= is for your own weights; leave it out."
        )
    if chosen is not None and not released:
        stated = {"id": chosen}
    elif job.recipe["source"].get("released") and not released:
        stated = {
            "id": UNKNOWN,
            "note": "These weights were not recognised as the released ones. If they are those, "
            f"or derive from them, that licence ({stated['id']}) applies.",
        }
    identifier, note = str(stated["id"]), stated.get("note", "")
    if identifier.lower() in _KNOWN:
        identifier = identifier.lower()
        name, commercial = _KNOWN[identifier]
        text = files(CONFIGS).joinpath("licenses", f"{identifier}.txt").read_text("utf-8")
        text = text.replace("<year> <copyright holders>", stated.get("holder", "the authors"))
        return {"id": identifier, "name": name, "commercial": commercial, "note": note}, text
    if identifier == UNKNOWN:
        text = f"No licence has been stated for these weights. {note}".strip() + "\n"
        return {"id": UNKNOWN, "name": "Not stated", "commercial": None, "note": note}, text
    return _from_file(identifier, note)


def _from_file(given: str, note: str) -> tuple[dict[str, Any], str]:
    path = expand_home(given)
    if not path.is_file():
        raise RecipeError(
            f"The licence {given!r} is neither one of {', '.join(_KNOWN)} nor a file. "
            "For any other licence, give the file that holds its text."
        )
    text = path.read_text("utf-8-sig", errors="replace")
    commercial = False if re.search(r"non-?commercial", text, re.IGNORECASE) else None
    return {"id": "other", "name": "See LICENSE", "commercial": commercial, "note": note}, text
