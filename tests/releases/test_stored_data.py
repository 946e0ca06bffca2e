"""Stored data keeps opening: released bundles pass their check, and released runs resume."""

import csv
import json
import shutil

import pytest

FAMILIES = ["nisqa", "silero_vad", "silero_stt", "vocos", "stanza"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_released_bundle_passes_its_check(releases, cli, family):
    for release in releases:
        bundle = release / "bundles" / family
        result = cli("check", bundle, "--json", "--threads", 1)
        assert result.returncode == 0, result.stderr
        stored = json.loads((bundle / "report.json").read_text("utf-8"))
        assert len(json.loads(result.stdout)["deviations"]) == len(stored["deviations"])
        assert cli("info", bundle).returncode == 0


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_an_interrupted_run_resumes_to_the_same_rows(releases, cli, tmp_path):
    for release in releases:
        run = tmp_path / release.name
        shutil.copytree(release / "run", run, copy_function=shutil.copyfile)
        run.chmod(0o755)
        finished = read_rows(run / "scores.csv")[:-1]

        model = release / "bundles/nisqa"
        result = cli("score", "audio", "--model", model, "-o", "scores.csv", "--resume", cwd=run)

        assert result.returncode == 0, result.stderr
        assert f"after {len(finished) - 1} done before" in result.stderr
        resumed, whole = read_rows(run / "scores.csv"), read_rows(run / "whole.csv")
        assert resumed[: len(finished)] == finished
        for row, expected in zip(resumed[1:], whole[1:], strict=True):
            # Another processor rounds a score's last digit differently.
            scores, expected_scores = (list(map(float, each[1:6])) for each in (row, expected))
            assert scores == pytest.approx(expected_scores, abs=1e-5)
            assert (row[0], row[6:]) == (expected[0], expected[6:])
