import importlib

from speechzoo.bundle.blueprint import Blueprint
from speechzoo.originals.fetching import fetch


def original_of(name):
    """The reference of a ready quality model, on the released weights."""
    blueprint = Blueprint.named(name)
    module = importlib.import_module(f"speechzoo_conversion.{blueprint.recipe.task}.reference")
    options = {"original_windows": True} if name == "dnsmos_original" else {}
    return module.Reference(fetch(blueprint.original), **options)
