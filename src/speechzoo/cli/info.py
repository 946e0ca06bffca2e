"""``speechzoo info``: a bundle's contract, licence and evidence."""

from collections.abc import Iterator
from typing import Annotated

import typer
from msgspec.structs import replace

from speechzoo.bundle.blueprint import Blueprint, Choice, Plan
from speechzoo.bundle.describe import (
    EVIDENCE,
    RESULT_COLUMNS,
    UNCOMPARED,
    columns,
    graph_facts,
    license_terms,
    one_line,
    result_row,
    size_text,
    unrecognised_note,
    unstated_license,
)
from speechzoo.bundle.manifest import REPORT, Manifest, to_json
from speechzoo.bundle.recipe import Origin, Recipe
from speechzoo.bundle.report import Report
from speechzoo.cli.common import (
    LangOption,
    PackageOption,
    ProcessorsOption,
    RevisionOption,
    SourceArgument,
)
from speechzoo.tasks.catalogues import package_files, total_size
from speechzoo.tasks.ready import ReadyModel
from speechzoo.tasks.resolver import resolve


def command(
    source: SourceArgument,
    revision: RevisionOption = None,
    lang: LangOption = None,
    package: PackageOption = None,
    processors: ProcessorsOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the manifest and the report as JSON.")
    ] = False,
) -> None:
    """Show a model's inputs and outputs, licence and evidence.

    Downloads no weights, except to give the JSON of a ready model that is not yet prepared.
    """
    location = resolve(source, revision, lang=lang, package=package, processors=processors)
    if isinstance(location, ReadyModel) and not as_json and not location.is_on_disk:
        blueprint = Blueprint(Blueprint.named(location.name).folder, location.choice)
        print(
            _unprepared_package(blueprint, blueprint.choice)
            if blueprint.choice
            else _unprepared(blueprint)
        )
        return
    bundle = location.bundle(only=[REPORT])
    manifest, report = bundle.manifest, bundle.report()
    if as_json:
        print(to_json({"manifest": manifest.to_block(), "report": report}), end="")
    else:
        origin = _origin(manifest, manifest.recipe, manifest.source, size_text(manifest.size))
        print("\n\n".join([origin, *_graphs(manifest), _evidence(manifest, report)]))


def _unprepared(blueprint: Blueprint) -> str:
    plan, recipe = blueprint.plan, blueprint.recipe
    size = f"{size_text(plan.weight_bytes)} of weights, from {blueprint.original.address}"
    evidence = (
        f"Evidence: {plan.evidence}. It is compared with {EVIDENCE[plan.evidence]}.\n"
        f"This model is prepared and checked on first use, or by: speechzoo download {plan.name}"
    )
    return "\n\n".join([_origin(plan, recipe, recipe.source, size), *_graphs(plan), evidence])


def _unprepared_package(blueprint: Blueprint, choice: Choice) -> str:
    """Its graphs follow from its files, so those are shown instead."""
    plan, recipe, files = blueprint.plan, blueprint.recipe, package_files(blueprint)
    rows = [(file.name, size_text(file.size) if file.size else "", file.place) for file in files]
    if not choice.released:
        plan = replace(plan, license=unstated_license(unrecognised_note(plan.license.id))[0])
        recipe = replace(recipe, source=replace(recipe.source, released=False))
    chosen = choice.options | {"processors": ",".join(choice.processors or ())}
    flags = " ".join(f"--{name} {value}" for name, value in chosen.items() if value)
    evidence = (
        f"Evidence: {plan.evidence}. {UNCOMPARED[plan.evidence]}\n"
        f"This model is prepared on first use, or by: speechzoo download {plan.name} {flags}"
    )
    listing = f"Files of {blueprint.title}\n{columns(rows, '  ')}"
    return "\n\n".join([_origin(plan, recipe, recipe.source, total_size(files)), listing, evidence])


def _origin(model: Manifest | Plan, recipe: Recipe, source: Origin, size: str) -> str:
    terms = model.license
    original = ", by ".join(filter(None, [source.title, source.authors]))
    weights = "released by the authors" if source.released else "the exporter's own checkpoint"
    rows = [
        ("Bundle", model.name),
        ("Task", f"{recipe.task} (recipe {recipe.name}, {model.precision})"),
        ("Size", size),
        ("Original" if source.released else "Architecture", original),
        ("", source.homepage),
        ("Weights", weights),
        ("Licence", f"{terms.name} ({terms.id})"),
        ("", license_terms(terms)),
        ("", terms.note),
        *(("Note", f"{key}: {note}") for key, note in model.notes.items()),
    ]
    return columns([row for row in rows if row[1]])


def _graphs(model: Manifest | Plan) -> Iterator[str]:
    shared, own = graph_facts(model)
    for name, graph in model.graphs.items():
        rows = [
            *(("input", port, port.doc) for port in graph.inputs),
            *(("output", port, port.doc) for port in graph.outputs),
        ]
        facts = [(f"{key}:", value) for key, value in own[name].items()]
        yield "\n".join([graph.file, *(columns(part, "  ") for part in (rows, facts) if part)])
    if shared:
        yield "Every graph\n" + columns([(f"{key}:", value) for key, value in shared.items()], "  ")


def _evidence(manifest: Manifest, report: Report) -> str:
    if report.fingerprint != manifest.fingerprint:
        return (
            "Evidence: none. The report is about other files than these. Export the bundle again."
        )
    kind = report.evidence
    if kind in UNCOMPARED:
        return f"Evidence: {kind}. {UNCOMPARED[kind]}"
    heading = (
        f"Evidence: {kind}. {'Passed' if report.passed else 'FAILED'} on "
        f"{report.probe_count} probes, against {EVIDENCE[kind]}."
    )
    table = columns([RESULT_COLUMNS, *map(result_row, report.summary)], "  ")
    return f"{one_line(heading)}\n{table}"
