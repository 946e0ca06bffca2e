"""Runs each page's Python, in a folder that has the bundles and files that the docs name."""

import re
import sys

import pytest
import soundfile

from speechzoo.audio import builtin_speech
from tests.integration.environments import ROOT, run

pytestmark = pytest.mark.integration
BUNDLES = ["nisqa", "silero_stt", "silero_vad", "stanza", "vocos"]


def program(page):
    """A page's blocks share a namespace. One after a `not run` comment is left out."""
    blocks = re.findall(
        r"(<!-- not run: .+? -->\n)?```python\n(.*?)```", page.read_text("utf-8"), re.S
    )
    return "\n".join(code for excuse, code in blocks if not excuse)


# The TensorFlow page runs with the TensorFlow tests, in their environment.
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if program(page) and page.name != "tensorflow.md"
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, zoo, tmp_path):
    (tmp_path / "onnx_exports").mkdir()
    for name in BUNDLES:
        (tmp_path / "onnx_exports" / name).symlink_to(zoo(name))
    soundfile.write(tmp_path / "speech.wav", *soundfile.read(builtin_speech()))
    (tmp_path / "text.txt").write_text("The dogs didn't bark. They slept.\n", "utf-8")
    (tmp_path / "page.py").write_text(program(page), "utf-8")
    assert run(sys.executable, "page.py", cwd=tmp_path).returncode == 0
