"""The recipes' limits, on weights whose phases are as large as a trained model's.

A phase of many turns magnifies every rounding before it. So a limit is set by what the original
loses against itself, and must still be far above what a wrong port reaches.
"""

import copy
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from speechzoo.bundle.parity import compare, worst
from speechzoo.probes import Probe
from speechzoo.records import plain
from speechzoo_conversion.vocos.probes import probes
from speechzoo_conversion.vocos.reference import Reference
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.recipes import compose_jobs
from tests.vocos.builders import CONFIGS, fill_blueprint, random_state, write_checkpoint

pytestmark = pytest.mark.slow

PHASE_SPREAD = 40  # radians; phases of 150 are reported of charactr/vocos-mel-24khz


@pytest.fixture(scope="module")
def trained_like(tmp_path_factory):
    @cache
    def build(recipe):
        config, folder = CONFIGS[recipe](), tmp_path_factory.mktemp(recipe)
        write_checkpoint(folder, config, state=random_state(config, phase_spread=PHASE_SPREAD))
        [job] = compose_jobs([f"model={recipe}", f"checkpoint={folder}"])
        conversion = convert(job).conversion
        original = job.part("reference")(conversion.original)
        cases = [(probe, original.observe(probe)) for probe in probes(plain(conversion.settings))]
        return SimpleNamespace(job=job, conversion=conversion, original=original, cases=cases)

    return build


def changed(original: Reference, change):
    other = copy.copy(original)
    encoder = getattr(original.model.feature_extractor, "encodec", None)  # unused, and uncopyable
    other.model = copy.deepcopy(original.model, {id(encoder): encoder})
    with torch.no_grad():
        change(other.model)
    return other


def margins(task, cases, tolerances):
    """By how many decibels each quantity's worst probe clears its limit."""
    deviations = worst(compare(task, cases, tolerances))
    return {each.quantity: -each.excess for each in deviations if each.metric == "snr_db"}


def in_float64(value):
    if isinstance(value, list):
        return [in_float64(item) for item in value]
    is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return value.astype(np.float64) if is_float else value


@pytest.mark.parametrize("recipe", CONFIGS)
def test_the_limits_lie_a_little_below_the_originals_own_float32_error(trained_like, recipe):
    model = trained_like(recipe)
    exact = changed(model.original, torch.nn.Module.double)
    cases = []
    for probe, _ in model.cases:
        inputs = {name: in_float64(value) for name, value in probe.inputs.items()}
        cases.append((probe, exact.observe(Probe(probe.name, probe.call, inputs))))
    found = margins(model.original, cases, model.job.tolerances("fp32"))
    assert all(10 <= margin <= 25 for margin in found.values()), found


def round_to_half(model):
    for parameter in model.parameters():
        parameter.copy_(parameter.half())


@pytest.mark.parametrize("recipe", CONFIGS)
def test_the_fp16_limits_lie_a_little_below_what_rounding_costs_the_original(trained_like, recipe):
    model = trained_like(recipe)
    rounded = changed(model.original, round_to_half)
    found = margins(rounded, model.cases, model.job.tolerances("fp16"))
    assert all(6 <= margin <= 20 for margin in found.values()), found


@pytest.mark.parametrize("recipe", CONFIGS)
def test_a_correct_graph_passes_with_room_to_spare(trained_like, recipe, tmp_path):
    model = trained_like(recipe)
    task = fill_blueprint(recipe, model.conversion.original, tmp_path / "bundle")
    tolerances = model.job.tolerances("fp32")
    assert all(deviation.passed for deviation in compare(task, model.cases, tolerances))
    assert min(margins(task, model.cases, tolerances).values()) >= 6


def approximate_gelu(model):
    for block in model.backbone.convnext:
        block.act.approximate = "tanh"


FAULTS = {
    "approximate GELU": ("fp32", approximate_gelu),
    "weights in float16": ("fp32", round_to_half),
    "symmetric window": (
        "fp32",
        lambda m: m.head.istft.window.copy_(torch.hann_window(1024, False)),
    ),
    "one bias left out": ("fp16", lambda m: m.backbone.convnext[7].pwconv2.bias.zero_()),
    "one layer scale left out": ("fp16", lambda m: m.backbone.convnext[3].gamma.fill_(1)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_port_fails(trained_like, fault):
    model, (precision, change) = trained_like("vocos"), FAULTS[fault]
    cases = model.cases[:2]
    found = margins(changed(model.original, change), cases, model.job.tolerances(precision))
    assert found["waveform"] < -3


def test_the_packages_mel_floor_fails_the_22_khz_model(trained_like):
    model = trained_like("vocos_mel_22khz")
    wrong = Reference(model.conversion.original, mel_floor=1e-7)
    deviations = compare(wrong, model.cases[4:], model.job.tolerances("fp32"))
    assert [each.quantity for each in deviations if not each.passed] == ["floor"]
