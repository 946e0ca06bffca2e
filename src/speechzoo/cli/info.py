"""``speechzoo info``: a bundle's contract, licence and evidence."""

from collections.abc import Iterator
from typing import Annotated

import typer

from speechzoo.bundle import REPORT, Manifest
from speechzoo.bundle.describe import (
    EVIDENCE,
    RESULT_COLUMNS,
    columns,
    graph_facts,
    license_terms,
    one_line,
    result_row,
    size_text,
)
from speechzoo.bundle.manifest import to_json
from speechzoo.bundle.report import Report
from speechzoo.cli.common import RevisionOption, SourceArgument
from speechzoo.tasks.finding import open_bundle


def command(
    source: SourceArgument,
    revision: RevisionOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the manifest and the report as JSON.")
    ] = False,
) -> None:
    """Show a bundle's inputs and outputs, licence and evidence. Downloads no weights."""
    bundle = open_bundle(source, revision, only=[REPORT])
    manifest, report = bundle.manifest, bundle.report()
    if as_json:
        print(to_json({"manifest": manifest.to_block(), "report": report}), end="")
    else:
        print("\n\n".join([_origin(manifest), *_graphs(manifest), _evidence(manifest, report)]))


def _origin(manifest: Manifest) -> str:
    source, terms = manifest.source, manifest.license
    original = ", by ".join(filter(None, [source.title, source.authors]))
    weights = "released by the authors" if source.released else "the exporter's own checkpoint"
    rows = [
        ("Bundle", manifest.name),
        ("Task", f"{manifest.task} (recipe {manifest.recipe.name}, {manifest.precision})"),
        ("Size", size_text(manifest.size)),
        ("Original" if source.released else "Architecture", original),
        ("", source.homepage),
        ("Weights", weights),
        ("Licence", f"{terms.name} ({terms.id})"),
        ("", license_terms(terms)),
        ("", terms.note),
        *(("Note", f"{key}: {note}") for key, note in manifest.notes.items()),
    ]
    return columns([row for row in rows if row[1]])


def _graphs(manifest: Manifest) -> Iterator[str]:
    shared, own = graph_facts(manifest)
    for name, graph in manifest.graphs.items():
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
    heading = (
        f"Evidence: {kind}. {'Passed' if report.passed else 'FAILED'} on "
        f"{report.probe_count} probes, against {EVIDENCE[kind]}."
    )
    table = columns([RESULT_COLUMNS, *map(result_row, report.summary)], "  ")
    return f"{one_line(heading)}\n{table}"
