"""What other programs may rely on. A line of `public_api.txt` may be extended, never withdrawn.

The graphs' input and output names are in `integration/test_graph_contracts.py`.
"""

import re
import subprocess
import sys

from tests.surface import ROOT, surface


def test_the_public_surface_is_the_recorded_one():
    recorded = set((ROOT / "tests/public_api.txt").read_text("utf-8").splitlines())
    current = set(surface())
    assert not recorded - current, "changed or gone: existing programs must keep working"
    assert not current - recorded, "new, and permanent once released: see tests/surface.py"


def test_the_pipeline_names_no_family():
    for path in (ROOT / "src/speechzoo_pipeline").glob("*.py"):
        assert not re.findall("nisqa|silero|stanza|vocos", path.read_text("utf-8").lower()), path


def test_importing_speechzoo_is_light_and_turns_telemetry_off(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    program = (
        "import os, sys, speechzoo; print(os.environ['ORT_DISABLE_TELEMETRY'], "
        "*{'torch', 'hydra', 'onnxruntime', 'huggingface_hub', 'typer'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"
