"""`precision=int8`: opt-in, gated by its own tolerances, and declared as approximate."""

import json

import onnx
import pytest

from speechzoo.bundle.parity import judged_cases
from speechzoo.bundle.recipe import Recipe
from speechzoo.bundle.report import Tolerance
from speechzoo.cli import info
from speechzoo.probes import Probe


def int8(limit):
    return (
        "precision=int8",
        f"+model.tolerances_int8={{scores: {{metric: max_abs, limit: {limit}}}}}",
    )


@pytest.mark.slow
def test_the_manifest_the_card_and_info_say_that_it_is_approximate(run, tmp_path, capsys):
    result = run("export", *int8(0.1), "+model.probes.recordings=null")
    assert result.status == 0
    assert "only on made-up inputs" in result.err and "model.probes.recordings=PATH" in result.err
    folder = tmp_path / "toy"
    assert "MatMulInteger" in {node.op_type for node in onnx.load(folder / "model.onnx").graph.node}
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["precision"] == "int8"
    assert manifest["notes"]["precision"].startswith("Approximate")
    assert "**Approximate" in (folder / "README.md").read_text()
    info.command(str(folder))
    assert "Approximate" in capsys.readouterr().out


@pytest.mark.slow
def test_a_miss_fails_the_export(run, tmp_path):
    result = run("export", *int8(0.0001))
    assert result.status == 1 and "failed verification" in result.err
    assert not (tmp_path / "toy").exists()


def test_only_int8_leaves_out_the_quantities_that_have_no_tolerance():
    recipe = Recipe("toy", tolerances_int8={"words": Tolerance("edit_rate", 0.01)})
    heard, scored = Probe("heard", "run", {}), Probe("scored", "run", {})
    cases = [(heard, {"words": ["a"], "times": [0.1]}), (scored, {"probabilities": [0.5]})]
    assert judged_cases(cases, recipe, "int8") == [(heard, {"words": ["a"]})]
    assert judged_cases(cases, recipe, "fp32") == cases
