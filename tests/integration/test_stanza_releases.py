"""Files in older layouts, written and then judged by the release of Stanza that used them."""

import json
import os
import sys
from pathlib import Path

import pytest
import torch

import speechzoo
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.bundle.parity import compare
from speechzoo.probes import load_cases
from speechzoo.tasks.ready import fill
from tests.integration.environments import run

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
# No contextual classifier: before 1.15 its answers depended on the padding of its batch.
BUILD = """
import pathlib, sys
from tests.stanza.builders import resources
resources(
    pathlib.Path(sys.argv[1]), tokenize=None, mwt=None,
    pos={"charlm": sys.argv[2] == "charlm", "xpos_separator": sys.argv[3] or None},
    lemma={"steps": 150},
)
"""


@pytest.mark.parametrize(
    ("release", "dictionary", "characters", "separator"),
    [("1.13.0", None, "lstm", ""), ("1.14.0", 2, "charlm", "-")],
)
def test_older_release(tmp_path, release, dictionary, characters, separator):
    library, folder = tmp_path / "library", tmp_path / "resources"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile"]
    run(*pip, "--target", library, f"stanza=={release}")
    older = {"env": {"PYTHONPATH": os.pathsep.join([str(library), str(ROOT)])}}
    run(sys.executable, "-c", BUILD, folder, characters, separator, **older)

    tagger, lemmatizer = (
        torch.load(folder / "en" / kind / "random.pt", weights_only=True)
        for kind in ("pos", "lemma")
    )
    assert "ufeats_hid.weight" in tagger["model"] and "tag_columns" not in tagger["config"]
    assert lemmatizer.get("dicts_version") == dictionary

    options = ["model=stanza", f"checkpoint={folder}", f"output_dir={tmp_path}"]
    run(sys.executable, ROOT / "scripts" / "export.py", *options, **older)
    report = json.loads((tmp_path / "stanza" / "report.json").read_text())
    assert (report["evidence"], report["passed"]) == ("original", True)
    assert report["reference_versions"]["stanza"] == release

    ready = fill(Blueprint.named("stanza"), folder, tmp_path / "ready")
    tolerances = ready.manifest.recipe.tolerances
    their_answers = load_cases(tmp_path / "stanza" / "probes.npz")
    deviations = compare(speechzoo.load(ready.folder), their_answers, tolerances)
    assert deviations and all(deviation.passed for deviation in deviations)
