"""Programs that follow a released manual keep working. The manual is read from git's history.

What is the same in today's manual is not run here, since today's is run anyway.
"""

import filecmp
import sys

import pytest

from tests.integration import test_docs_snippets, test_extending, test_tensorflow
from tests.integration.environments import ROOT, run
from tests.integration.test_tensorflow import tensorflow  # noqa: F401
from tests.pages import blocks, pages, program

pytestmark = pytest.mark.integration
RELEASES = ["d29d1f2"]


@pytest.fixture(scope="module", params=RELEASES)
def manual(request, tmp_path_factory):
    """In a shallow clone this fails: run `git fetch --unshallow`."""
    folder = tmp_path_factory.mktemp("manual")
    archive = folder / "manual.tar"
    run("git", "archive", "-o", archive, request.param, "README.md", "docs", "examples", cwd=ROOT)
    run("tar", "-xf", archive, cwd=folder)
    return folder


def has_changed(page, manual, read=program):
    today = ROOT / page.relative_to(manual)
    return not today.exists() or read(page) != read(today)


def test_its_pages_run(manual, zoo, tmp_path):
    runnable = list(filter(test_docs_snippets.runs_here, pages(manual)))
    assert len(runnable) > 10
    for page in runnable:
        if has_changed(page, manual):
            (tmp_path / page.stem).mkdir()
            test_docs_snippets.run_page(page, zoo, tmp_path / page.stem)


def test_its_new_family_is_exported_and_runs(manual, tmp_path):
    page = manual / "docs" / "extending.md"
    if has_changed(page, manual, blocks):
        test_extending.follow(page, tmp_path)
        assert (tmp_path / "clarity.csv").is_file()


def test_its_tensorflow_page_runs(manual, tensorflow, zoo, checkpoints, tmp_path):  # noqa: F811
    page = manual / "docs" / "tensorflow.md"
    if has_changed(page, manual):
        test_tensorflow.run_page(page, tensorflow, zoo, tmp_path)


def test_its_own_model_is_exported(manual, tmp_path):
    released, today = (root / "examples" / "own_model" for root in (manual, ROOT))
    names = ["snr_original.py", "snr_port.py", "model/snr.yaml"]
    same, _, _ = filecmp.cmpfiles(released, today, names, shallow=False)
    if same != names:
        run(sys.executable, released / "snr_original.py", "snr.pt", cwd=tmp_path)
        export = [ROOT / "scripts" / "export.py", "--config-dir", released]
        run(sys.executable, *export, "model=snr", "checkpoint=snr.pt", cwd=tmp_path)
        run(sys.executable, "-m", "speechzoo", "check", "snr", cwd=tmp_path)
