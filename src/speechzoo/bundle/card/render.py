"""The model card: all of it comes from the bundle, so it can say nothing the bundle does not.

The text is in `speechzoo_configs/cards`: `base.md.jinja`, and a template for each family.
"""

import re

import yaml
from msgspec.structs import replace

from speechzoo.bundle.card.example_inputs import example_inputs
from speechzoo.bundle.card.markdown import templates
from speechzoo.bundle.describe import (
    EVIDENCE,
    RESULT_COLUMNS,
    UNCOMPARED,
    graph_facts,
    license_terms,
    result_row,
)
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import LICENSE, MAIN_GRAPH, GraphInfo, Manifest
from speechzoo.bundle.recipe import UNKNOWN_LICENSE, Card
from speechzoo.bundle.report import Report
from speechzoo.errors import RecipeError

_LANGUAGE = r"([a-z]{2,3}|multilingual)(?:[-_][A-Za-z0-9]+)*"
_HUB_ID = r"[\w./-]+"


def render_card(
    bundle: Bundle, report: Report, repo: str | None = None, *, folder: str | None = None
) -> str:
    """The text of `README.md`. Its snippets load `repo`, a Hub id, or `folder`, or an export."""
    manifest = bundle.manifest
    card = _card_block(manifest)
    graph_name = MAIN_GRAPH if MAIN_GRAPH in manifest.graphs else next(iter(manifest.graphs))
    graph = manifest.graphs[graph_name]
    shared_facts, own_facts = graph_facts(manifest)
    metadata = _hub_metadata(manifest, card)

    template = templates().select_template([f"{manifest.task}.md.jinja", "base.md.jinja"])
    text = template.render(
        manifest=manifest,
        settings=manifest.settings,
        source=manifest.source,
        checksums={name: file.sha256 for name, file in (manifest.source.files or {}).items()},
        card=card,
        repo=repo,
        loaded_as=repo or folder or manifest.name,
        folder=folder or f"onnx_exports/{manifest.name}",
        front_matter=yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True),
        borrowed_recipe=_is_borrowed(manifest),
        graph_name=graph_name,
        graph=graph,
        example_inputs=lambda: example_inputs(bundle, graph),
        own_usage=_own_snippet(card.usage, manifest, graph),
        own_onnxruntime=_own_snippet(card.onnxruntime, manifest, graph),
        shared_facts=shared_facts,
        own_facts=own_facts,
        report=report,
        evidence=EVIDENCE[report.evidence],
        uncompared=None if report.deviations else UNCOMPARED.get(report.evidence),
        result_columns=RESULT_COLUMNS,
        results=[result_row(deviation) for deviation in report.summary],
        license=manifest.license,
        license_terms=license_terms(manifest.license),
        license_text=bundle.path(LICENSE).read_text("utf-8", errors="replace"),
    )
    return text.rstrip() + "\n"


def _is_borrowed(manifest: Manifest) -> bool:
    """Whether someone's own weights went through a recipe that describes released ones."""
    return manifest.recipe.source.released and not manifest.source.released


def _card_block(manifest: Manifest) -> Card:
    card = manifest.recipe.card or Card()
    if _is_borrowed(manifest):  # These describe the released weights, not the architecture.
        return replace(card, description=None, language=None, datasets=None, base_model=None)
    if setting := re.fullmatch(r"<(\w+)>", str(card.language)):
        return replace(card, language=manifest.settings.get(setting[1]))
    return card


def _own_snippet(
    given: str | dict[str, str | None] | None, manifest: Manifest, graph: GraphInfo
) -> str | None:
    """A snippet that a recipe gives in place of the template's: see `docs/recipes.md`."""
    if isinstance(given, dict):
        present = {*manifest.graphs, *(port.name for port in graph.inputs)}
        present |= {key for key, value in manifest.settings.items() if value}
        given = next((body for key, body in given.items() if key in present), None)
    for key, value in manifest.settings.items():
        if given and isinstance(value, int | float):
            given = given.replace(f"<{key}>", str(value))
    return given


def _hub_metadata(manifest: Manifest, card: Card) -> dict[str, object]:
    """The Hub checks these fields only at upload; a fault is found here, at export."""
    identifier = manifest.license.id
    terms = {} if identifier == UNKNOWN_LICENSE else {"license": identifier}
    if identifier == "other":
        terms |= {"license_name": "custom", "license_link": LICENSE}
    languages = _words(card, "language", _LANGUAGE, "language codes such as en or 'no'")
    tasks = _words(card, "pipeline_tag", r"[a-z0-9-]+", "a Hub task such as audio-classification")
    tags = ["onnx", "speechzoo", *_words(card, "tags", ".+", "words")]
    metadata = {
        "library_name": "onnx",
        **terms,
        "pipeline_tag": tasks[0] if tasks else None,
        "language": list(dict.fromkeys(re.split("[-_]", code)[0] for code in languages)),
        "language_bcp47": [code.replace("_", "-") for code in languages if not code.isalpha()],
        "tags": list(dict.fromkeys(tags)),
        "datasets": _words(card, "datasets", _HUB_ID, "Hub ids"),
        "base_model": _words(card, "base_model", _HUB_ID, "Hub ids"),
    }
    return {key: value for key, value in metadata.items() if value}


def _words(card: Card, key: str, pattern: str, wanted: str) -> list[str]:
    given = getattr(card, key) or []
    values = given if isinstance(given, list) else [given]
    for value in values:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise RecipeError(f"model.card.{key} holds {value!r}. The Hub takes {wanted}.")
    return values
