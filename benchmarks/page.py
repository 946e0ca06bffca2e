"""Results to docs/benchmarks.md and its chart."""

import os
import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

from benchmarks.harness import Result

_SECTIONS = {
    "speed": ("Speed", "The ratio is the peer's time over ours."),
    "start": ("Cold start", "From the start of a new process to its first result."),
    "memory": ("Peak memory", "The largest resident set of a new process."),
    "length": ("Longer input", "The ratio is the long input's cost over the usual one's."),
    "other": ("Other measures", ""),
}
_METHOD = """\
`python -m benchmarks` writes this page; `python -m benchmarks nisqa` runs one suite and prints it.
Both sides run in one process, taking turns after a warm-up, on one thread and in float32 unless a
row says otherwise. Times are medians of wall time, and a ratio is the median of the rounds' own
ratios, so it may differ a little from the quotient of the two times. Ratios depend on the
processor: those of int8 above all, on whether it has VNNI instructions."""


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _cells(result: Result) -> dict[str, str]:
    unit = f" {result.unit}" if result.ratio is None else "×"
    bounds = [("≥", result.at_least), ("≤", result.at_most)]
    target = ", ".join(f"{sign} {bound:g}{unit}" for sign, bound in bounds if bound is not None)
    return {
        "Work": result.work if result.threads == 1 else f"{result.work}, {result.threads} threads",
        "Ours": f"{_number(result.ours)} {result.unit}",
        "Against": result.peer,
        "Theirs": "" if result.theirs is None else f"{_number(result.theirs)} {result.unit}",
        "Ratio": "" if result.ratio is None else f"{_number(result.ratio)}×",
        "Target": target if result.met else f"{target}: **missed**",
    }


def describe(result: Result) -> str:
    cells = (f"{name}: {cell}" for name, cell in _cells(result).items() if cell)
    return f"[{result.section}] " + " | ".join(cells)


def _blank_repeated_work(rows: Sequence[dict[str, str]]) -> None:
    """Work that is compared with several peers is named once."""
    for above, row in reversed(list(pairwise(rows))):
        if row["Work"] == above["Work"]:
            row["Work"] = ""


def _table(results: Sequence[Result]) -> str:
    notes = list(dict.fromkeys(result.note for result in results if result.note))
    rows = [
        _cells(result) | {"Note": str(notes.index(result.note) + 1) if result.note else ""}
        for result in results
    ]
    _blank_repeated_work(rows)
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [columns, ["---"] * len(columns), *([row[name] for name in columns] for row in rows)]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    listed = "\n".join(f"{index}. {note}" for index, note in enumerate(notes, 1))
    return f"{table}\n\n{listed}".rstrip()


def _hardware() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    match = re.search(r"model name\s*: (.*)", text)
    vectors = "AVX-512" if "avx512f" in text else "AVX2" if "avx2" in text else platform.machine()
    integers = "with VNNI" if "vnni" in text else "no VNNI"
    tools = ", ".join(f"{name} {version(name)}" for name in ("onnxruntime", "torch", "numpy"))
    return (
        f"Hardware: {match[1] if match else platform.processor()} ({vectors}, {integers}), "
        f"{os.cpu_count()} cores, {platform.system()}. Python {platform.python_version()}, {tools}."
    )


def _draw(results: Sequence[Result], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    rows = [r for r in results if r.section == "speed" and r.threads == 1 and r.ratio][::-1]
    ratios = [row.ratio or 0.0 for row in rows]
    figure = Figure(figsize=(9, 1 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([f"{row.work} ({row.peer})" for row in rows], ratios, color="#3b7dbf")
    axes.bar_label(bars, [f"{_number(r)}×" for r in ratios], padding=3, fontsize=8)
    axes.axvline(1, color="#333333", linewidth=1)
    axes.set_xlabel("Times faster than the peer, on one thread")
    axes.margins(x=0.08, y=0.01)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speechzoo"}):
        figure.savefig(path, metadata={"Date": None})


def write_page(results: Sequence[Result], path: Path) -> None:
    chart = path.with_suffix(".svg")
    _draw(results, chart)
    parts = ["# Benchmarks", _METHOD, _hardware(), f"![Speed against each peer]({chart.name})"]
    for section, (title, meaning) in _SECTIONS.items():
        if rows := [result for result in results if result.section == section]:
            parts += [f"## {title}", meaning, _table(rows)]
    path.write_text("\n\n".join(part for part in parts if part) + "\n", "utf-8")
