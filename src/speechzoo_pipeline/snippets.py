"""The card's two examples. A recipe may give their bodies; else the graph's contract does."""

import json
import keyword
import re
from pathlib import Path
from typing import Any

import numpy as np

from speechzoo.bundle import MAIN_GRAPH, PROBES, GraphInfo, Manifest, Port
from speechzoo.loading import EXPORTS
from speechzoo.probes import load_cases

_SPELLED_OUT = 8  # the most integers that an example lists
_ANY_LENGTH = 16
_IMPORT = re.compile(r"import [\w.]+( as \w+)?|from [\w.]+ import [\w, ]+")


def speechzoo_snippet(
    manifest: Manifest, block: dict[str, Any], folder: Path | None, repo: str | None
) -> str:
    """``card.usage`` continues from a loaded ``model``."""
    body = _body(block.get("usage"), manifest)
    if body is None:
        name, graph = _main_graph(manifest)
        examples = _examples(graph, folder)
        if all(port.isidentifier() and not keyword.iskeyword(port) for port in examples):
            arguments = "".join(f"    {port}={value},\n" for port, value in examples.items())
        else:
            arguments = f"    **{_as_dict(examples, '    ')}\n"
        runner = "model" if manifest.task == "generic" else f"model.graph({_quote(name)})"
        body = f"import numpy as np\noutputs = {runner}.run(\n{arguments})\nprint(outputs)"
    opening = f"import speechzoo\nmodel = speechzoo.load({_quote(repo or manifest.name)})"
    return _program(opening, body, manifest)


def onnxruntime_snippet(
    manifest: Manifest, block: dict[str, Any], folder: Path | None, repo: str | None
) -> str:
    """``card.onnxruntime`` continues from a ``session`` on the main graph."""
    _, graph = _main_graph(manifest)
    body = _body(block.get("onnxruntime"), manifest)
    if body is None:
        inputs = _as_dict(_examples(graph, folder))
        body = f"import numpy as np\ninputs = {inputs}\nprint(session.run(None, inputs))"
    if repo is None:
        opening = f"path = {_quote((EXPORTS / manifest.name / graph.file).as_posix())}"
    else:
        opening = (
            "from huggingface_hub import hf_hub_download\n"
            f"path = hf_hub_download({_quote(repo)}, {_quote(graph.file)})"
        )
    opening += "\nimport onnxruntime\nsession = onnxruntime.InferenceSession(path)"
    return _program(opening, body, manifest)


def _body(given: Any, manifest: Manifest) -> str | None:
    """A recipe of several forms keys each body by a graph, input or setting of that form."""
    if isinstance(given, dict):
        present = {*manifest.graphs, *(port.name for port in _main_graph(manifest)[1].inputs)}
        present |= {key for key, value in manifest.settings.items() if value}
        given = next((body for key, body in given.items() if key in present), None)
    return None if given is None else str(given)


def _main_graph(manifest: Manifest) -> tuple[str, GraphInfo]:
    name = MAIN_GRAPH if MAIN_GRAPH in manifest.graphs else next(iter(manifest.graphs), MAIN_GRAPH)
    return name, manifest.graphs[name]


def _program(opening: str, body: str, manifest: Manifest) -> str:
    """Imports first, and each ``<key>`` of the bundle's settings replaced by its number."""
    for key, value in manifest.settings.items():
        if isinstance(value, int | float):
            body = body.replace(f"<{key}>", str(value))
    lines = f"{opening}\n{body}".splitlines()
    imports = {line for line in lines if _IMPORT.fullmatch(line)}
    head = sorted(imports, key=lambda line: (line.startswith("from"), line))
    return "\n".join([*head, "", *(line for line in lines if line not in imports)])


def _examples(graph: GraphInfo, folder: Path | None) -> dict[str, str]:
    """Code for each input, shaped as in the first probe that fed this graph directly."""
    names = {port.name for port in graph.inputs}
    cases = load_cases(folder / PROBES) if folder else []
    given = next((probe.inputs for probe, _ in cases if probe.inputs.keys() == names), {})
    return {port.name: _example(port, given.get(port.name)) for port in graph.inputs}


def _example(port: Port, value: Any) -> str:
    dtype = np.dtype(port.dtype)
    kind = "bool" if dtype.kind == "b" else f"np.{dtype.name}"
    if value is None and port.name == "lengths":
        return f"np.array([{_ANY_LENGTH}], {kind})"
    if value is None:
        sizes = {axis: 1 if axis == "batch" else _ANY_LENGTH for axis in port.axes}
        shape = tuple(axis if isinstance(axis, int) else sizes[axis] for axis in port.axes)
    else:
        array = np.asarray(value)
        if array.size <= (_SPELLED_OUT if dtype.kind in "iub" else 1):  # a length, a rate, a switch
            return f"np.array({array.tolist()}, {kind})"
        shape = array.shape
    return f"np.{'zeros' if dtype.kind == 'f' else 'ones'}({shape}, {kind})"


def _as_dict(examples: dict[str, str], indent: str = "") -> str:
    rows = "".join(f"{indent}    {_quote(name)}: {value},\n" for name, value in examples.items())
    return f"{{\n{rows}{indent}}}"


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
