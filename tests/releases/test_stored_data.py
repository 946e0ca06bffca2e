"""Stored data keeps opening: released bundles pass their check, and released runs resume."""

import csv
import json
import shlex
import shutil

import pytest

import speechzoo
from speechzoo import BundleError, ProviderError
from speechzoo.bundle.folder import Bundle
from speechzoo_pipeline.recipes import compose_jobs
from speechzoo_pipeline.verify import verify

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


@pytest.mark.parametrize("family", FAMILIES)
def test_a_gpu_must_pass_a_released_bundles_probes(released, gpu, family):
    bundle = released / "8cfb47c/bundles" / family
    speechzoo.load(bundle, threads=1, providers="cuda")
    gpu.wrong.add(gpu.runs[-1].graph)
    with pytest.raises(ProviderError, match="does not give its stored answers"):
        speechzoo.load(bundle, threads=1, providers="cuda")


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


def job_that_check_advises(cli, released_bundle, copy):
    shutil.copytree(released_bundle, copy, copy_function=shutil.copyfile)
    copy.chmod(0o755)
    [job] = compose_jobs(shlex.split(cli("check", copy).stderr.partition("speechzoo-verify")[2]))
    return job


@pytest.mark.slow
def test_a_released_bundle_is_verified_again_as_its_check_says(released, cli, tmp_path):
    """Its stored recipe names targets that no longer exist."""
    job = job_that_check_advises(cli, released / "8cfb47c/bundles/nisqa", tmp_path / "my nisqa")
    assert verify(job) == tmp_path / "my nisqa"
    report = Bundle.open(job.folder).report()
    assert (report.passed, report.evidence) == (True, "original")


@pytest.mark.slow
def test_one_that_lacks_a_newer_graph_is_left_as_it_is(released, cli, tmp_path):
    job = job_that_check_advises(cli, released / "8cfb47c/bundles/silero_vad", tmp_path / "vad")
    with pytest.raises(BundleError, match=r"model_8k.*speechzoo-export model=silero_vad"):
        verify(job)
    assert Bundle.open(job.folder).report().passed
