"""What a type checker sees in a user's own file, with none of this project's settings."""

import subprocess
import sys

PROGRAM = """
from typing import assert_type

import speechzoo

assert_type(speechzoo.load("nisqa").score("a.wav").mos, float)
assert_type(speechzoo.SileroVad.load("any/folder").detect("a.wav")[0].start, float)
assert_type(speechzoo.load("wav2vec2").transcribe("a.wav").text, str)
assert_type(speechzoo.load("whisper_base").transcribe("a.wav").language, str | None)
assert_type(speechzoo.load("silero_stt"), speechzoo.SileroStt)
assert_type(speechzoo.load("vocos"), speechzoo.Vocos)
assert_type(speechzoo.load("stanza"), speechzoo.Stanza)
"""


def test_mypy_knows_the_types_of_results(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file=", "program.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
