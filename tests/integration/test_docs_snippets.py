"""Runs each page's commands and Python, in a folder that has the files that the docs name."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from speechzoo.audio import builtin_speech
from tests.integration.environments import run
from tests.pages import PAGES, program

pytestmark = pytest.mark.integration

# Their released weights are not at hand, so small test models take their names.
TEST_MODELS = ["silero_stt", "stanza", "vocos"]
# test_tensorflow.py runs the one, and test_extending.py the other, each in its own environment.
RUN_ELSEWHERE = {"tensorflow.md", "extending.md"}


def runs_here(page):
    return bool(program(page)) and page.name not in RUN_ELSEWHERE


def write_inputs(folder):
    speech, rate = soundfile.read(builtin_speech())
    for name in ("speech.wav", "call.wav", "talk.mp3"):
        soundfile.write(folder / name, speech, rate)
    (folder / "text.txt").write_text("The dogs didn't bark. They slept.\n", "utf-8")

    noise = np.random.default_rng(0).normal(size=len(speech))
    for system, noise_level in {"recordings": 0.0, "baseline": 0.02, "enhanced": 0.002}.items():
        (folder / system).mkdir()
        for take, name in enumerate("abc", start=1):
            noisy = speech + take * noise_level * noise
            soundfile.write(folder / system / f"{name}.wav", noisy, rate)


@pytest.mark.parametrize("page", list(filter(runs_here, PAGES)), ids=lambda page: page.name)
def test_snippets_run(page, zoo, tmp_path):
    run_page(page, zoo, tmp_path)


def run_page(page, zoo, tmp_path):
    write_inputs(tmp_path)
    (tmp_path / "onnx_exports").mkdir()
    for name in TEST_MODELS:
        if name in page.read_text("utf-8"):
            (tmp_path / "onnx_exports" / name).symlink_to(zoo(name))
    (tmp_path / "page.py").write_text(program(page), "utf-8")
    commands = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert run(sys.executable, "page.py", cwd=tmp_path, env=commands).returncode == 0
