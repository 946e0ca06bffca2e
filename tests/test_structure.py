"""What import-linter cannot see of the layout."""

import re
import subprocess
import sys

import pytest

from speechzoo.tasks.registry import TASKS
from tests.pages import ROOT

FAMILIES = sorted(TASKS.keys() - {"generic"})
FAMILY_NAMES = re.compile("nisqa|silero|stanza|vocos|wav2vec", re.IGNORECASE)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_has_the_same_files_in_each_package(family):
    expected = [
        f"src/speechzoo/tasks/{family}/task.py",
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


def test_tensorflow_knows_a_family_only_by_its_public_names():
    folder = ROOT / "src/speechzoo/tensorflow"
    texts = {
        str(path.relative_to(folder)): path.read_text("utf-8") for path in folder.rglob("*.py")
    }
    naming = {name for name, text in texts.items() if FAMILY_NAMES.search(text)}
    assert naming == {"__init__.py", "named.py"}
    assert [
        name for name, text in texts.items() if re.search(rf"tasks\.({'|'.join(FAMILIES)})", text)
    ] == []


@pytest.mark.slow
def test_references_import_neither_networks_nor_tasks():
    imports = "; ".join(f"import speechzoo_conversion.{family}.reference" for family in FAMILIES)
    program = f"import sys; {imports}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "speechzoo_conversion.nisqa.reference" in modules
    assert [
        name for name in modules if name.startswith(("speechzoo_models", "speechzoo.tasks"))
    ] == []
