"""What import-linter and our own run of mypy cannot see."""

import re
import subprocess
import sys

import pytest

from speechzoo.tasks.registry import TASKS
from tests.surface import ROOT

FAMILIES = sorted(TASKS.keys() - {"generic"})
FAMILY_NAMES = re.compile("nisqa|silero|stanza|vocos|wav2vec", re.IGNORECASE)

USERS_FILE = """
from typing import assert_type

import speechzoo

assert_type(speechzoo.load("nisqa").score("a.wav").mos, float)
assert_type(speechzoo.SileroVad.load("folder").detect("a.wav")[0].start, float)
assert_type(speechzoo.load("wav2vec2").transcribe("a.wav").words[0].text, str)
assert_type(speechzoo.Stanza.load("folder").annotate("Text.").words[0].lemma, str | None)
speechzoo.load("nisqa").detect("a.wav")  # type: ignore[attr-defined]
speechzoo.Whisper  # type: ignore[attr-defined]
"""


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_has_the_same_files_in_each_package(family):
    expected = [
        *(f"src/speechzoo/tasks/{family}/{name}.py" for name in ("task", "settings")),
        *(f"models/speechzoo_models/{family}/{name}.py" for name in ("model", "graphs")),
        *(
            f"weights_conversion/speechzoo_conversion/{family}/{name}.py"
            for name in ("converter", "reference", "probes")
        ),
    ]
    assert [path for path in expected if not (ROOT / path).is_file()] == []


@pytest.mark.parametrize(
    "folder",
    [
        "src/speechzoo/batch",
        "src/speechzoo/tables",
        "src/speechzoo_pipeline",
        "weights_conversion/speechzoo_conversion/torchscript",
    ],
)
def test_shared_code_names_no_family(folder):
    paths = list((ROOT / folder).rglob("*.py"))
    assert paths
    assert [path.name for path in paths if FAMILY_NAMES.search(path.read_text("utf-8"))] == []


@pytest.mark.slow
def test_references_import_neither_networks_nor_tasks():
    imports = "; ".join(f"import speechzoo_conversion.{family}.reference" for family in FAMILIES)
    program = f"import sys; {imports}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "speechzoo_conversion.nisqa.reference" in modules
    assert [
        name for name in modules if name.startswith(("speechzoo_models", "speechzoo.tasks"))
    ] == []


@pytest.mark.slow
def test_mypy_sees_the_types_in_a_users_own_file(tmp_path):
    """`--strict` also fails on an `ignore` that is not needed."""
    (tmp_path / "program.py").write_text(USERS_FILE, "utf-8")
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
