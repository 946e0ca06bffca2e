"""A bundle's licence and evidence in plain words, for the commands and the model card."""

from collections.abc import Sequence

from speechzoo.bundle.blueprint import Plan
from speechzoo.bundle.manifest import GraphInfo, License, Manifest
from speechzoo.bundle.recipe import UNKNOWN_LICENSE, Origin, Precision, Recipe
from speechzoo.bundle.report import Deviation, Evidence, Metric
from speechzoo.records import Prose

EVIDENCE: dict[Evidence, str] = {
    "original": "the original implementation",
    "recorded": "recorded outputs of the original implementation",
    "architecture": "the original implementation on random weights, not on these",
    "network": "the reimplemented network only, not the original",
    "authors": "nothing, since it is the authors' own ONNX file",
}
UNSEEN_WEIGHTS = (
    "These graphs match the original implementation on random weights, but have not been compared "
    "with it on the released ones."
)
UNCOMPARED: dict[Evidence, str] = {
    "architecture": UNSEEN_WEIGHTS,
    "authors": (
        "This is the authors' own ONNX file, run as it is. They publish no checksum or answers for "
        "it, so only its interface, and that it gives probabilities, can be checked."
    ),
}
"""What to say of the kinds of evidence whose bundles hold no answers of the original."""
_METRICS: dict[Metric, str] = {
    "edit_rate": "edits for each item of the original",
    "max_abs": "largest absolute difference",
    "max_drop": "largest fall below the original",
    "max_of_peak": "largest difference relative to the peak",
    "mismatch_rate": "share of items that differ",
    "snr_db": "signal-to-noise ratio in dB",
}
_COMMERCIAL_USE = {True: "allowed", False: "not allowed", None: "unknown"}
APPROXIMATE = (
    "Approximate: the largest layers compute in 8-bit integers, so some answers differ from the "
    "original's."
)
RESULT_COLUMNS = ("Quantity", "Measure", "Worst", "Limit", "Result")


def license_terms(terms: License) -> str:
    """What a licence means for someone who wants to use the bundle."""
    if terms.id == UNKNOWN_LICENSE:
        return "No licence is stated for these weights, so assume no right to use or share them."
    if terms.id == "cc-by-nc-sa-4.0":
        return (
            "Non-commercial use only: you may not use these weights for commercial purposes. "
            "If you share them or anything adapted from them, credit the authors, say what was "
            "changed, and keep this licence."
        )
    if terms.commercial is False:
        return "The licence has non-commercial terms: read it before any commercial use."
    if terms.commercial:
        return "This licence allows commercial use. Keep it and the credit with any copy."
    return "Read the licence for what it allows."


def unstated_license(note: str) -> tuple[License, str]:
    """The terms of weights that come with none, and the text of their `LICENSE`."""
    text = f"No licence has been stated for these weights. {note}".strip() + "\n"
    return License(UNKNOWN_LICENSE, "Not stated", None, Prose(note)), text


def unrecognised_note(license_id: str) -> Prose:
    return Prose(
        "These weights were not recognised as the released ones. If they are those, "
        f"or derive from them, that licence ({license_id}) applies."
    )


def result_row(deviation: Deviation) -> list[str]:
    """One of a report's deviations, under `RESULT_COLUMNS`."""
    bound = "at least" if deviation.metric == "snr_db" else "at most"
    return [
        deviation.quantity,
        _METRICS[deviation.metric],
        str(deviation.fault) if deviation.value is None else f"{deviation.value:.3g}",
        f"{bound} {deviation.limit:g}",
        "passed" if deviation.passed else f"FAILED on {deviation.probe}",
    ]


def graph_metadata(
    recipe: Recipe, origin: Origin, terms: License, precision: Precision
) -> dict[str, str]:
    """What every graph says of itself, for someone who has the lone file."""
    return {
        "recipe": recipe.name,
        "task": recipe.task,
        "source": str(origin.homepage or ""),
        "weights": "released" if origin.released else "supplied by the exporter",
        "license": terms.id,
        "commercial_use": _COMMERCIAL_USE[terms.commercial],
        "precision": precision,
    }


def port_metadata(graph: GraphInfo) -> dict[str, str]:
    """What a graph says of its own inputs and outputs."""
    return {
        f"{side}.{port.name}": f"{port}: {port.doc}" if port.doc else str(port)
        for side, ports in (("input", graph.inputs), ("output", graph.outputs))
        for port in ports
    }


def graph_facts(manifest: Manifest | Plan) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """The metadata that several graphs all have in common, and the rest of each graph's."""
    each = {name: graph.metadata for name, graph in manifest.graphs.items()}
    first = next(iter(each.values())) if len(each) > 1 else {}
    shared = {k: v for k, v in first.items() if all(facts.get(k) == v for facts in each.values())}
    return shared, {
        name: {key: value for key, value in facts.items() if key not in shared}
        for name, facts in each.items()
    }


def size_text(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 10**6 else f"{size / 1e3:.1f} kB"


def one_line(value: object) -> str:
    """One line with no control characters: a bundle's text must not steer a terminal."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(value)).split())


def columns(rows: Sequence[Sequence[object]], indent: str = "") -> str:
    """Rows as aligned text."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in cells)
    return "\n".join(f"{indent}{line}".rstrip() for line in lines)
