"""Runs that d29d1f2 began on ready models, each with four of six files done, go on today."""

import subprocess

import pytest

from tests.corpus.builders import parse_csv

pytestmark = pytest.mark.integration


@pytest.fixture
def runs(released, tmp_path):
    """tar keeps the files' times, by which a run knows that they have not changed."""
    subprocess.run(["tar", "xf", released / "d29d1f2/runs.tar.gz"], cwd=tmp_path, check=True)
    return tmp_path / "runs"


def resume(cli, runs, command, *options):
    result = cli(command, "audio", *options, "--resume", "-j1", cwd=runs)
    assert result.returncode == 0, result.stderr
    assert "2 files in" in result.stderr
    assert "after 4 done before" in result.stderr


@pytest.mark.parametrize(
    ("command", "results", "model"),
    [("score", "scores.csv", "NISQAv2"), ("transcribe", "texts.csv", "wav2vec2")],
)
def test_a_table_gains_the_last_rows_from_the_same_model(cli, runs, command, results, model):
    before = (runs / results).read_text()
    resume(cli, runs, command, "-o", results)
    after = (runs / results).read_text()
    assert after.startswith(before)
    assert [(row["model"], row["error"]) for row in parse_csv(after)] == [(model, "")] * 6


def test_a_folder_gains_the_last_documents_from_the_same_model(cli, runs):
    before = {path: path.read_bytes() for path in (runs / "subs").glob("*.srt")}
    resume(cli, runs, "transcribe", "-o", "subs/", "-f", "srt")
    assert {path: path.read_bytes() for path in before} == before
    assert all((runs / "subs" / name).read_text().isupper() for name in ("4.srt", "5.srt"))
