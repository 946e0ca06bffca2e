"""A bundle's licence and evidence in plain words, for the commands and the model card."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from speechzoo.bundle import Manifest
from speechzoo.errors import BundleError, SpeechZooError, first_line

EVIDENCE = {
    "original": "the original implementation",
    "recorded": "recorded outputs of the original implementation",
    "network": "the reimplemented network only, not the original",
}
_METRICS = {
    "max_abs": "largest absolute difference",
    "max_of_peak": "largest difference relative to the peak",
    "mismatch_rate": "share of items that differ",
    "snr_db": "signal-to-noise ratio in dB",
}
RESULT_COLUMNS = ("Quantity", "Measure", "Worst", "Limit", "Result")


def license_terms(record: Mapping[str, Any]) -> str:
    """What the manifest's ``license`` means for someone who wants to use the bundle."""
    identifier = record["id"]
    if identifier == "unknown":
        return "No licence is stated for these weights, so assume no right to use or share them."
    if identifier == "cc-by-nc-sa-4.0":
        return (
            "Non-commercial use only: you may not use these weights for commercial purposes. "
            "If you share them or anything adapted from them, credit the authors, say what was "
            "changed, and keep this licence."
        )
    if record["commercial"] is False:
        return "The licence has non-commercial terms: read it before any commercial use."
    if record["commercial"]:
        return "This licence allows commercial use. Keep it and the credit with any copy."
    return "Read the licence for what it allows."


def result_row(deviation: Mapping[str, Any]) -> list[str]:
    """One of a report's deviations, under ``RESULT_COLUMNS``."""
    value, metric = deviation["value"], deviation["metric"]
    return [
        deviation["quantity"],
        _METRICS.get(metric, metric),
        deviation["fault"] if value is None else f"{value:.3g}",
        f"{'at least' if metric == 'snr_db' else 'at most'} {deviation['limit']:g}",
        "passed" if deviation["passed"] else f"FAILED on {deviation['probe']}",
    ]


def probe_count(report: Mapping[str, Any]) -> int:
    return len({row["probe"] for row in report["deviations"]})


def graph_facts(manifest: Manifest) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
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


def printable(value: object) -> str:
    """One line with no control characters: a bundle's text must not steer a terminal."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(value)).split())


def columns(rows: Sequence[Sequence[object]], indent: str = "") -> str:
    """Rows as aligned text."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in cells)
    return "\n".join(f"{indent}{line}".rstrip() for line in lines)


@contextmanager
def reading(origin: object) -> Iterator[None]:
    """Around code that reads a report or a manifest's free-form records, which anyone can write."""
    try:
        yield
    except SpeechZooError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise BundleError(
            f"The manifest or report of {origin} is not valid: {printable(cause)}. "
            "Export or download the bundle again."
        ) from error
