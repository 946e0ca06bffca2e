"""``speechzoo info``: a bundle's contract, licence and evidence."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

import typer

from speechzoo.bundle import REPORT, Manifest, to_json
from speechzoo.cli.common import RevisionOption, SourceArgument
from speechzoo.describe import (
    EVIDENCE,
    RESULT_COLUMNS,
    columns,
    graph_facts,
    license_terms,
    printable,
    probe_count,
    reading,
    result_row,
    size_text,
)
from speechzoo.loading import open_bundle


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
    with reading(source):
        if as_json:
            text = to_json({"manifest": asdict(manifest), "report": report}).rstrip()
        else:
            text = "\n\n".join([_origin(manifest), *_graphs(manifest), _evidence(manifest, report)])
    print(text)


def _origin(manifest: Manifest) -> str:
    source, terms = manifest.source, manifest.license
    original = ", by ".join(str(source[key]) for key in ("title", "authors") if source.get(key))
    weights = "released by the authors" if source["released"] else "the exporter's own checkpoint"
    rows = [
        ("Bundle", manifest.name),
        ("Task", f"{manifest.task} (recipe {manifest.recipe['name']}, {manifest.precision})"),
        ("Size", size_text(sum(file.size for file in manifest.files.values()))),
        ("Original" if source["released"] else "Architecture", original),
        ("", source.get("homepage")),
        ("Weights", weights),
        ("Licence", f"{terms['name']} ({terms['id']})"),
        ("", license_terms(terms)),
        ("", terms.get("note")),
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


def _evidence(manifest: Manifest, report: dict[str, Any]) -> str:
    if report["fingerprint"] != manifest.fingerprint:
        return (
            "Evidence: none. The report is about other files than these. Export the bundle again."
        )
    kind = report["evidence"]
    heading = (
        f"Evidence: {kind}. {'Passed' if report['passed'] else 'FAILED'} on "
        f"{probe_count(report)} probes, against {EVIDENCE[kind]}."
    )
    table = columns([RESULT_COLUMNS, *map(result_row, report["summary"])], "  ")
    return f"{printable(heading)}\n{table}"
