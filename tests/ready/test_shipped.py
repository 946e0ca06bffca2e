"""The blueprints in the package. `scripts/blueprints.py --check` shows that they are not stale."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

import speechzoo
from speechzoo.bundle.blueprint import SHIPPED, Blueprint, ready_names
from speechzoo.errors import UsageError
from speechzoo.originals.checkpoints import read_tensors
from speechzoo.originals.fetching import fetch
from speechzoo.probes import load_cases
from speechzoo.tasks.resolver import ModelLoader, resolve
from speechzoo_pipeline.blueprints import MAX_FILE_BYTES
from speechzoo_pipeline.graphs import all_graphs
from speechzoo_pipeline.recipes import compose_jobs, ready_models, recipe_names

EVIDENCE = {
    "distill_mos": "recorded",
    "dnsmos": "recorded",
    "dnsmos_original": "recorded",
    "nisqa": "recorded",
    "nisqa_mos": "recorded",
    "nisqa_tts": "recorded",
    "silero_stt": "authors",
    "silero_vad": "recorded",
    "stanza": "architecture",
    "vocos": "architecture",
    "vocos_encodec": "architecture",
    "vocos_mel_22khz": "architecture",
    "wav2vec2": "recorded",
    "wav2vec2_int8": "recorded",
    "whisper_tiny": "recorded",
    "whisper_tiny_int8": "recorded",
    "whisper_base": "recorded",
    "whisper_base_int8": "recorded",
    "whisper_small": "recorded",
    "whisper_small_int8": "recorded",
}
each_blueprint = pytest.mark.parametrize("name", EVIDENCE)


def models(blueprint):
    for graph in blueprint.plan.graphs:
        yield onnx.load_from_string(blueprint.body(graph))
        yield onnx.load_from_string(blueprint.folding(graph))


def test_every_recipe_with_a_blueprint_is_shipped():
    recipes = [compose_jobs([f"model={name}"])[0].recipe for name in recipe_names()]
    declared = [name for recipe in recipes for name in ready_models(recipe)]
    assert sorted(declared) == ready_names() == sorted(EVIDENCE)


def test_filling_and_the_converters_that_it_runs_import_no_torch():
    blueprints = map(Blueprint.named, ready_names())
    targets = {each.recipe.converter["_target_"] for each in blueprints if not each.plan.rules}
    for each in map(Blueprint.named, ready_names()):
        if each.plan.catalogue:
            targets |= {each.recipe.probes["_target_"], each.plan.catalogue}
    program = "import pkgutil, sys; [*map(pkgutil.resolve_name, sys.argv[1:])]; print(*sys.modules)"
    command = [sys.executable, "-c", program, "speechzoo_conversion.filling", *targets]
    modules = subprocess.check_output(command, text=True).split()
    assert not {"torch", "onnx", "hydra", "omegaconf"}.intersection(modules)


@each_blueprint
def test_a_blueprint_is_small_and_holds_only_what_its_plan_lists(name):
    blueprint = Blueprint.named(name)
    files = {path.name: path.stat().st_size for path in (SHIPPED / name).iterdir()}
    assert files.keys() == {"blueprint.json", *blueprint.plan.files}
    assert max(files.values()) <= MAX_FILE_BYTES
    assert blueprint.plan.evidence == EVIDENCE[name]
    if blueprint.plan.catalogue:  # which has the checksums, and the files give the probes
        return
    assert len(blueprint.original.checksum) == 64
    answers = [bool(answer) for _, answer in load_cases(blueprint.path("probes.npz"))]
    assert set(answers) == {EVIDENCE[name] == "recorded"}


@each_blueprint
def test_graphs_use_standard_operators_only(name):
    for model in models(Blueprint.named(name)):
        assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
        assert not [node for graph in all_graphs(model.graph) for node in graph.node if node.domain]


@each_blueprint
def test_every_constant_is_read(name):
    """onnxruntime would print a warning for each of the others."""
    for model in models(Blueprint.named(name)):
        nodes = [node for graph in all_graphs(model.graph) for node in graph.node]
        read = {value for node in nodes for value in node.input}
        assert {tensor.name for tensor in model.graph.initializer} <= read


@each_blueprint
def test_every_trained_tensor_is_an_input(name):
    """So none is a constant: each must come from the authors' file, or the graph has no weights."""
    blueprint = Blueprint.named(name)
    foldings = [onnx.load_from_string(blueprint.folding(graph)) for graph in blueprint.plan.graphs]
    inputs = {port.name for folding in foldings for port in folding.graph.input}
    slots = dict(blueprint.plan.slots)
    for graph, part in blueprint.plan.parts.items():
        slots |= {f"{graph}.{key}": slot for key, slot in part.slots.items()}
    trained = {key for key, slot in slots.items() if slot.dtype.startswith("float")}
    assert trained <= inputs <= slots.keys()


def neighbours(arrays):
    """Each two float32 values that stand side by side, unless they are as round as 0.5 or 1."""
    pairs = [np.empty(0, np.uint64)]
    for array in arrays:
        if array.dtype.kind == "f" and array.size > 1:
            with np.errstate(over="ignore"):
                bits = sliding_window_view(array.astype(np.float32).ravel().view(np.uint32), 2)
            bits = bits[(bits & 0xFFF).all(axis=1)].astype(np.uint64)
            pairs.append(bits[:, 0] << 32 | bits[:, 1])
    return np.unique(np.concatenate(pairs))


def shared_with(model, tensors):
    graphs = list(all_graphs(model.graph))
    constants = [tensor for graph in graphs for tensor in graph.initializer]
    nodes = [node for graph in graphs for node in graph.node]
    constants += [item.t for node in nodes for item in node.attribute if item.HasField("t")]
    found = neighbours(map(numpy_helper.to_array, constants))
    return len(np.intersect1d(found, neighbours(tensors.values()), assume_unique=True))


@pytest.mark.parametrize("name", ["nisqa", "nisqa_mos", "nisqa_tts", "silero_vad"])
def test_no_released_value_is_in_a_blueprint(name, checkpoints):
    blueprint = Blueprint.named(name)
    released = read_tensors(fetch(blueprint.original), blueprint.plan.tensors_key)
    assert {shared_with(model, released) for model in models(blueprint)} == {0}

    filled = onnx.load(speechzoo.load(name).bundle.path("model.onnx"))
    assert shared_with(filled, released) > 1000, "the search cannot see weights"


def test_a_model_for_another_task_is_refused_before_it_is_prepared(cache):
    cache.write_text("a file, so that any attempt to prepare it fails in another way")
    with pytest.raises(UsageError, match="wav2vec2 bundle, and this needs a nisqa one"):
        ModelLoader(speechzoo.Nisqa, resolve("wav2vec2"))
