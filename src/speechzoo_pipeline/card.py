"""The model card: all of it comes from the bundle, so it can say nothing the bundle does not."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from speechzoo.bundle import LICENSE, MANIFEST, REPORT, Manifest
from speechzoo.describe import (
    EVIDENCE,
    RESULT_COLUMNS,
    graph_facts,
    license_terms,
    printable,
    probe_count,
    result_row,
    size_text,
)
from speechzoo.errors import RecipeError
from speechzoo_pipeline.snippets import onnxruntime_snippet, speechzoo_snippet

__all__ = ["render_card"]

# Keys of a recipe's card block that describe its released weights, not its architecture.
_ABOUT_THE_WEIGHTS = ("description", "language", "datasets", "base_model")
_LANGUAGE = re.compile(r"([a-z]{2,3}|multilingual)(?:[-_][A-Za-z0-9]+)*")
_ADDRESS = re.compile(r"https?://[\w.~:/?#@!$&'*+,;=%-]+", re.ASCII)
_MARKUP = re.compile(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")


def render_card(
    manifest: Manifest, report: dict[str, Any], folder: Path | None = None, repo: str | None = None
) -> str:
    """The text of ``README.md``.

    Args:
        folder: The bundle, for the text of its licence and the shapes of its probes.
        repo: The Hub id that the snippets load; without one, they load the local bundle.
    """
    block = _card_block(manifest)
    front = yaml.safe_dump(_metadata(manifest, block), sort_keys=False, allow_unicode=True)
    parts = [
        f"---\n{front}---",
        *_introduction(manifest, block),
        "## Use",
        "With speechzoo, which needs no PyTorch:",
        _fenced(speechzoo_snippet(manifest, block, folder, repo), "python"),
        "With onnxruntime alone:",
        _fenced(onnxruntime_snippet(manifest, block, folder, repo), "python"),
        *_graphs(manifest),
        *_changes(manifest),
        *_verification(manifest, report, repo),
        *_license(manifest, folder),
        *_origin(manifest),
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def _is_borrowed(manifest: Manifest) -> bool:
    """Whether someone's own weights went through a recipe that describes released ones."""
    return bool(manifest.recipe["source"].get("released")) and not manifest.source["released"]


def _card_block(manifest: Manifest) -> dict[str, Any]:
    block = manifest.recipe.get("card") or {}
    if not isinstance(block, dict):
        raise RecipeError("The recipe's card should be a block of keys. See docs/extending.md.")
    if setting := re.fullmatch(r"<(\w+)>", str(block.get("language"))):
        block = block | {"language": manifest.settings.get(setting[1])}
    dropped = _ABOUT_THE_WEIGHTS if _is_borrowed(manifest) else ()
    return {key: value for key, value in block.items() if value is not None and key not in dropped}


def _metadata(manifest: Manifest, block: dict[str, Any]) -> dict[str, Any]:
    """The Hub checks these fields only at upload; a fault is found here, at export."""
    identifier = manifest.license["id"]
    terms = {} if identifier == "unknown" else {"license": identifier}
    if identifier == "other":
        terms |= {"license_name": "custom", "license_link": LICENSE}
    languages = _words(block, "language", _LANGUAGE.pattern, "language codes such as en or 'no'")
    tasks = _words(block, "pipeline_tag", r"[a-z0-9-]+", "a Hub task such as audio-classification")
    metadata = {
        "library_name": "onnx",
        **terms,
        "pipeline_tag": tasks[0] if tasks else None,
        "language": list(dict.fromkeys(re.split("[-_]", code)[0] for code in languages)),
        "language_bcp47": [code.replace("_", "-") for code in languages if not code.isalpha()],
        "tags": list(dict.fromkeys(["onnx", "speechzoo", *_words(block, "tags", ".+", "words")])),
        "datasets": _words(block, "datasets", r"[\w./-]+", "Hub ids"),
        "base_model": _words(block, "base_model", r"[\w./-]+", "Hub ids"),
    }
    return {key: value for key, value in metadata.items() if value}


def _words(block: dict[str, Any], key: str, pattern: str, wanted: str) -> list[str]:
    given = block.get(key, [])
    values = given if isinstance(given, list) else [given]
    for value in values:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise RecipeError(f"model.card.{key} holds {value!r}. The Hub takes {wanted}.")
    return values


def _introduction(manifest: Manifest, block: dict[str, Any]) -> Iterator[str]:
    source = manifest.source
    yield f"# {_text(manifest.name)}"
    if not _is_borrowed(manifest) and (summary := manifest.recipe.get("summary")):
        yield f"{_text(summary).rstrip('.')}."
    title = _link(source.get("title") or manifest.recipe["name"], source.get("homepage"))
    original = f"{title} by {_text(source['authors'])}" if source.get("authors") else title
    if source["released"]:
        yield (
            f"The released weights of {original}, converted to ONNX by speechzoo without "
            "retraining. The conversion is not the authors' work, and they have not endorsed it."
        )
    elif manifest.task == "generic" and not _is_borrowed(manifest):
        yield f"{original}, converted to ONNX by speechzoo from the exporter's own checkpoint."
    else:
        yield (
            "The exporter's own checkpoint, converted to ONNX by speechzoo. It has the "
            f"architecture of {original}, but is not known to hold their released weights: "
            "what they report about quality, training data or licence is not claimed for it."
        )
    if manifest.license["commercial"] is False:
        yield f"**{license_terms(manifest.license)}**"
    yield str(block.get("description", "")).strip()  # Markdown, as its author wrote it


def _graphs(manifest: Manifest) -> Iterator[str]:
    yield "## Inputs and outputs"
    shared, own = graph_facts(manifest)
    for name, graph in manifest.graphs.items():
        yield f"### {_text(graph.file)} ({size_text(manifest.files[graph.file].size)})"
        rows = [
            (side, port.name, port.dtype, ", ".join(map(str, port.axes)) or "scalar", port.doc)
            for side, ports in (("input", graph.inputs), ("output", graph.outputs))
            for port in ports
        ]
        yield _table(("", "Name", "Type", "Axes", "Meaning"), rows)
        yield _table(("Property", "Value"), list(own[name].items()))
    if shared:
        yield "### Every graph"
        yield _table(("Property", "Value"), list(shared.items()))


def _changes(manifest: Manifest) -> Iterator[str]:
    changes = ["The network was exported to ONNX.", *(manifest.recipe.get("changes") or [])]
    if manifest.precision == "fp16":
        changes.append("The weights are rounded to float16. The arithmetic stays in float32.")
    yield "## What was changed"
    yield "\n".join(f"- {_text(change)}" for change in changes)


def _verification(manifest: Manifest, report: dict[str, Any], repo: str | None) -> Iterator[str]:
    evidence = report["evidence"]
    yield "## Verification"
    yield (
        f"This bundle {'passed' if report['passed'] else '**failed**'} a comparison with "
        f"{EVIDENCE[evidence]}, for the same checkpoint, on {probe_count(report)} probes "
        f"(evidence: `{evidence}`). That measures the conversion, not the quality of the model."
    )
    yield _table(RESULT_COLUMNS, [result_row(row) for row in report["summary"]])
    for side, key in (("Exported and run", "versions"), ("The original ran", "reference_versions")):
        if found := ", ".join(f"{name} {number}" for name, number in report[key].items()):
            yield f"{side} with {_text(found)}."
    yield (
        f"[{REPORT}]({REPORT}) has every probe's result, and [{MANIFEST}]({MANIFEST}) every file's "
        "SHA-256. To replay the stored outputs on your own runtime:"
    )
    name = repo or (manifest.name if re.fullmatch(r"[\w.-]+", manifest.name) else "FOLDER")
    yield _fenced(f"speechzoo check {name}", "sh")


def _license(manifest: Manifest, folder: Path | None) -> Iterator[str]:
    terms = manifest.license
    yield "## Licence"
    note = _text(terms.get("note") or "")
    if terms["id"] == "unknown":
        yield f"{license_terms(terms)} {note}".strip()
        return
    name = "Its own licence" if terms["id"] == "other" else _text(terms["name"])
    yield f"[{name}]({LICENSE}). {license_terms(terms)} {note}".strip()
    if folder is not None:
        text = _fenced((folder / LICENSE).read_text("utf-8", errors="replace"), "text")
        yield f"<details><summary>The licence in full</summary>\n\n{text}\n\n</details>"


def _origin(manifest: Manifest) -> Iterator[str]:
    source = manifest.source
    yield "## Origin"
    if source["released"] and source.get("revision"):
        yield f"Upstream revision: {_text(source['revision'])}."
    files = [(name, file["sha256"]) for name, file in source["files"].items()]
    yield _table(("Converted from", "SHA-256"), files)
    yield _table(("Conversion", "Note"), list(manifest.notes.items()))
    if citation := source.get("citation"):
        yield "Cite the original:" if source["released"] else "For the architecture, cite:"
        yield _fenced(str(citation), "bibtex")


def _text(value: object) -> str:
    """Text that stays text: on one line, with Markdown and HTML escaped."""
    return _MARKUP.sub(lambda match: f"\\{match[0]}", printable(value))


def _link(label: object, address: object) -> str:
    return f"[{_text(label)}]({address})" if _ADDRESS.fullmatch(str(address)) else _text(label)


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    body = text.strip("\n")
    return f"{fence}{language}\n{body}\n{fence}"
