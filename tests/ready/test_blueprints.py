"""Building a blueprint, filling it, and noticing that it is stale."""

import gzip
import hashlib
import shutil

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper

import speechzoo
from speechzoo.bundle.blueprint import OPEN, Blueprint, body_file, folding_file
from speechzoo.probes import Probe, load_cases, save_cases
from speechzoo.tasks.ready import fill
from speechzoo_conversion.mapping import Rename
from speechzoo_pipeline import blueprints
from speechzoo_pipeline.export import export
from speechzoo_pipeline.graphs import trace_graph
from speechzoo_pipeline.open_tracing import SMALLEST_SIZE, choose_sizes, open_graph
from speechzoo_pipeline.staleness import differences
from tests.pipeline import builders

pytestmark = pytest.mark.slow


def test_filling_gives_the_very_graph_that_an_export_gives(toy, blueprint, tmp_path):
    filled = fill(blueprint, toy.weights, tmp_path / "filled")
    exported = export(toy.job(f"output_dir={tmp_path}"))
    assert filled.path("model.onnx").read_bytes() == (exported / "model.onnx").read_bytes()
    assert speechzoo.load(exported).bundle.manifest.fingerprint == filled.manifest.fingerprint
    report = filled.report()
    assert (report.evidence, report.probe_count, report.released) == ("recorded", 3, True)


def serve(server, name, content):
    """The override that adds a file to the toy's recipe."""
    server.files[f"/{name}"] = content
    file = f"url:'{server.url}/{name}',sha256:'{hashlib.sha256(content).hexdigest()}'"
    return f"++model.source.files={{{name}:{{{file}}}}}"


def test_a_numpy_converter_fills_as_it_exports(toy, server, tmp_path):
    job = toy.job(
        serve(server, "labels.txt", b"low high"),
        "model.converter._target_=tests.pipeline.builders.convert_two_files",
        "+model.blueprint.table=false",
        f"output_dir={tmp_path}",
    )
    blueprint = blueprints.build(job, "toy", tmp_path / "blueprint/toy")
    filled = fill(blueprint, None, tmp_path / "filled")
    exported = speechzoo.load(export(job)).bundle
    assert filled.manifest.fingerprint == exported.manifest.fingerprint
    assert filled.manifest.source == exported.manifest.source
    assert filled.manifest.settings == {"labels": 2}
    assert filled.path("labels.txt").read_text() == "low high"

    narrow = builders.save_checkpoint(tmp_path / "narrow.pt", width=4)
    with pytest.raises(speechzoo.CheckpointError, match=r"narrow\.pt holds another network"):
        fill(blueprint, narrow, tmp_path / "refused")


def test_a_table_takes_tensors_from_a_carried_file(toy, server, blueprint, tmp_path):
    state = torch.load(toy.weights, weights_only=True)
    torch.save({"b.bias": state.pop("b.bias")}, tmp_path / "carried.pt")
    torch.save(state, tmp_path / "main.pt")
    carried = serve(server, "carried.pt", (tmp_path / "carried.pt").read_bytes())
    job = toy.job(carried, "+model.blueprint.carried=[carried.pt]")
    with pytest.raises(speechzoo.RecipeError, match="recorded outputs of toy are for other"):
        blueprints.build(job, "toy", tmp_path / "stale/toy")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blueprints, "read_recording", lambda job: None)
        split = blueprints.build(job, "toy", tmp_path / "split/toy")
    filled = fill(split, tmp_path / "main.pt", tmp_path / "filled")
    assert filled.manifest.fingerprint == speechzoo.load("toy").bundle.manifest.fingerprint


def test_other_weights_are_not_called_released_or_recorded(blueprint, tmp_path):
    other = builders.save_checkpoint(tmp_path / "other.pt", seed=1)
    bundle = fill(blueprint, other, tmp_path / "filled")
    assert (bundle.report().evidence, bundle.manifest.source.released) == ("architecture", False)
    probe = builders.probes({})[2]
    ours = speechzoo.load(bundle.folder).observe(probe)["scores"]
    np.testing.assert_allclose(ours, builders.Reference(other).observe(probe)["scores"], atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a.bias": torch.ones(3)}, r"wrong shape for hidden.bias \(\[3\], expected \[1024\]\)"),
        ({"a.bias": None}, "lacks hidden.bias"),
        ({"c.bias": torch.ones(3)}, "does not know: c.bias"),
        ({"b.bias": torch.full((2,), torch.inf)}, "NaN or infinity in head.bias"),
    ],
)
def test_filling_is_as_strict_as_a_converter(toy, blueprint, tmp_path, change, message):
    state = torch.load(toy.weights, weights_only=True) | change
    torch.save({key: t for key, t in state.items() if t is not None}, tmp_path / "wrong.pt")
    with pytest.raises(speechzoo.CheckpointError, match=message):
        fill(blueprint, tmp_path / "wrong.pt", tmp_path / "filled")


def test_building_reads_no_weights_and_gives_the_same_bytes(toy, blueprint, server, tmp_path):
    torch.manual_seed(123)  # so the network starts from other random weights than last time
    again = blueprints.build(toy.job(), "toy", tmp_path / "again/toy")
    assert again.key == blueprint.key
    assert server.requests == []


@pytest.mark.parametrize(
    ("persistent", "message"),
    [(False, "computed from trained values"), (True, "not in the network's state_dict")],
)
def test_arithmetic_on_weights_outside_forward_is_refused(
    toy, blueprint, tmp_path, monkeypatch, persistent, message
):
    class Shifted(torch.nn.Module):
        def __init__(self, network):
            super().__init__()
            self.network = network
            self.register_buffer("shift", 2 * network.head.bias, persistent=persistent)

        def forward(self, features):
            return self.network(features) + self.shift

    def graphs(network, plain=builders.Toy.graphs):
        [spec] = plain(network)
        return [builders.GraphSpec("model", Shifted(network), spec.inputs, spec.outputs)]

    monkeypatch.setattr(builders.Toy, "graphs", graphs)
    with pytest.raises(speechzoo.ExportError, match=message):
        blueprints.build(toy.job(), "toy", tmp_path / "new")


@pytest.mark.parametrize(
    ("shift", "message"),
    [
        (lambda width: torch.arange(width**2).sum(), "the number 10201"),
        (lambda width: float(width), "the constant"),
    ],
)
def test_a_use_of_an_open_size_that_filling_cannot_follow_is_refused(shift, message):
    class Shifted(builders.Toy):
        def forward(self, features):
            return super().forward(features) + shift(self.hidden.out_features)

    def build(arguments):
        return Shifted(**arguments).eval()

    arguments, numbers = choose_sizes(build, {"width": OPEN})
    traced = trace_graph(*build(arguments).graphs(), largest_constant=SMALLEST_SIZE - 1)
    with pytest.raises(speechzoo.ExportError, match=f"{message}.* may depend on an open size"):
        open_graph(traced, numbers)


def test_a_rule_with_a_transform_is_refused(toy, blueprint, tmp_path, monkeypatch):
    monkeypatch.setattr(builders, "RULES", [Rename(".*", transform=torch.neg)])
    with pytest.raises(speechzoo.RecipeError, match="arithmetic in the network's forward"):
        blueprints.build(toy.job(), "toy", tmp_path / "new")


def test_a_changed_network_is_stale_until_it_is_rebuilt(toy, blueprint):
    job, before = toy.job("model.network.fault=swapped"), blueprint.key
    stale = blueprints.refresh(job, "toy", blueprint.folder, write=False)
    assert stale[body_file("model")] == "differs in its nodes, shapes or metadata"
    assert Blueprint(blueprint.folder).key == before
    assert blueprints.refresh(job, "toy", blueprint.folder, write=True) == stale
    assert Blueprint(blueprint.folder).key != before
    assert not blueprints.refresh(job, "toy", blueprint.folder, write=False)


def altered(blueprint, folder, change):
    """A copy of a blueprint, with `change(folder)` applied and its plan's hashes renewed."""
    shutil.copytree(blueprint.folder, folder)
    change(folder)
    blueprints._write_plan(blueprint.plan, folder)
    return Blueprint(folder)


TABLE = np.cos(np.arange(1000, dtype=np.float32))
SAMPLES = np.random.default_rng(0).integers(-3000, 3000, 5000).astype(np.int16)


def one_changed(values, by):
    return values + (np.arange(len(values)) == 7) * values.dtype.type(by)


@pytest.mark.parametrize(
    ("old", "new", "is_stale"),
    [
        (TABLE, np.nextafter(TABLE, 2, dtype=np.float32), False),
        (TABLE, one_changed(TABLE, 1e-5), True),
        (np.float32(1e-7), np.float32(1e-8), True),
        (np.arange(10**7, 10**7 + 9), one_changed(np.arange(10**7, 10**7 + 9), 1), True),
    ],
)
def test_only_a_tables_last_bits_may_differ(blueprint, tmp_path, old, new, is_stale):
    def with_table(values):
        def change(folder):
            model = onnx.load_from_string(blueprint.folding("model"))
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(values), "table"))
            (folder / folding_file("model")).write_bytes(gzip.compress(model.SerializeToString()))

        return change

    shipped = altered(blueprint, tmp_path / "old", with_table(old))
    fresh = altered(blueprint, tmp_path / "new", with_table(new))
    assert bool(differences(shipped, fresh)) == is_stale


@pytest.mark.parametrize(
    ("samples", "answer", "is_stale"),
    [
        (one_changed(SAMPLES, 1), 0.5, False),
        (one_changed(SAMPLES, 9), 0.5, True),
        (SAMPLES + 1, 0.5, True),
        (SAMPLES[1:], 0.5, True),
        (SAMPLES, 0.500001, True),
    ],
)
def test_only_a_probes_rounding_may_differ(blueprint, tmp_path, samples, answer, is_stale):
    def with_probe(audio, score):
        case = Probe("clip", "score", {"audio": [audio]}), {"scores": [score]}
        return lambda folder: save_cases(folder / "probes.npz", [case])

    shipped = altered(blueprint, tmp_path / "old", with_probe(SAMPLES, 0.5))
    fresh = altered(blueprint, tmp_path / "new", with_probe(samples, answer))
    assert bool(differences(shipped, fresh)) == is_stale


def test_a_miss_of_the_recorded_outputs_leaves_no_bundle(blueprint, cache):
    cases = load_cases(blueprint.path("probes.npz"))
    cases[1][1]["scores"][0][0] += 1e-3
    save_cases(blueprint.folder / "probes.npz", cases)
    blueprints._write_plan(blueprint.plan, blueprint.folder)
    with pytest.raises(speechzoo.VerificationError, match="was not kept: scores on 1x1"):
        speechzoo.load("toy")
    assert not [*cache.rglob("manifest.json"), *cache.rglob("*.onnx")]


def test_a_damaged_installation_says_so(blueprint):
    (blueprint.folder / body_file("model")).write_bytes(b"cut")
    with pytest.raises(speechzoo.BundleError, match=r"damaged\. Install speechzoo again"):
        speechzoo.load("toy")
