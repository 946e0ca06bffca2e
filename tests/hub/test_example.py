"""examples/own_model, by the commands in its README."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest
import torch

import speechzoo.cli
import speechzoo_pipeline.cli as pipeline
from tests.hub.builders import run_snippets

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_model"


def run_script(arguments):
    with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng():
        patch.setattr(sys, "argv", arguments)
        runpy.run_path(arguments[0], run_name="__main__")


PROGRAMS = {
    "python": run_script,
    "speechzoo": speechzoo.cli.main,
    "speechzoo-export": pipeline.export_main,
    "speechzoo-verify": pipeline.verify_main,
    "speechzoo-publish": pipeline.publish_main,
}


@pytest.mark.slow
def test_a_model_of_ones_own_from_training_to_the_hub(hub, call, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copytree(EXAMPLE, tmp_path / "examples" / "own_model")
    readme = (EXAMPLE / "README.md").read_text("utf-8")
    for line in re.search(r"```sh\n(.*?)```", readme, re.DOTALL)[1].splitlines():
        program, *arguments = line.split()
        result = call(PROGRAMS[program], *arguments)
        assert result.status == 0, result.err
    assert "against the original implementation" in result.err

    card = hub.repositories["OWNER/snr"].files["README.md"].decode()
    with_speechzoo, bare = run_snippets(card)
    assert with_speechzoo["outputs"]["snr"] == bare["session"].run(None, bare["inputs"])[0]

    [names] = run_snippets(readme)
    original = sys.modules["snr_original"]
    clips = original.speech()[16000:32000].expand(2, -1)
    noisy = original.add_noise(clips, torch.tensor([5.0, 25.0])).numpy()
    assert names["model"].run(waveform=noisy)["snr"] == pytest.approx([5, 25], abs=6)
