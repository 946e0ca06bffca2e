import json
import subprocess
import sys
from pathlib import Path

import pytest

from speechzoo.probes import load_cases, save_cases
from speechzoo_pipeline.recipes import compose_jobs, recipe_names
from tests.hub.builders import REPO, contents, editing, relist
from tests.pipeline.builders import CONFIG_DIR

pytestmark = pytest.mark.slow


def test_list_reads_recipes_as_hydra_does(command):
    listed = json.loads(command("list", "--json", "--config-dir", CONFIG_DIR).out)["recipes"]
    assert [row["name"] for row in listed] == recipe_names(CONFIG_DIR)
    for row in listed:
        [job] = compose_jobs([f"model={row['name']}"], config_dir=CONFIG_DIR)
        expected = job.recipe.task, job.recipe.license.id, job.recipe.summary
        assert (row["task"], row["license"], row["summary"]) == expected


def test_list_shows_local_and_cached_bundles_and_their_problems(command, bundle, hosted):
    Path("onnx_exports/broken").mkdir()
    Path("onnx_exports/broken/manifest.json").write_text("{")
    command("info", REPO)
    assert command("list").out.endswith("incomplete\n")
    command("download", REPO)
    broken, local, cached = (line.split() for line in command("list").out.splitlines()[-3:])
    assert broken[:2] == [str(Path("onnx_exports/broken")), "unreadable;"]
    assert local[:3] + local[-1:] == [str(Path("onnx_exports/toy")), "generic", "mit", "original"]
    assert cached == [REPO, f"({hosted.head[:8]})", *local[1:]]
    with editing(bundle, "report.json") as report:
        report["passed"] = False
    assert "failed verification" in command("list").out


def test_list_with_wrong_folders(command):
    assert "No bundles in onnx_exports" in command("list").out
    assert command("list", "--output-dir", "nowhere").status == 2
    assert command("list", "--config-dir", "nowhere").status == 2
    Path("own/model").mkdir(parents=True)
    Path("own/model/bad.yaml").write_text("task: [")
    assert "The recipe bad cannot be read" in command("list", "--config-dir", "own").err


def test_info(command, bundle):
    text = " ".join(command("info", "toy").out.split())
    for expected in (
        "input features float32 [batch, frames, 8]",
        "output scores float32 [batch, 2] Two scores",
        "Licence MIT License (mit) This licence allows commercial use.",
        "Weights the exporter's own checkpoint",
        "Evidence: original. Passed on 3 probes",
    ):
        assert expected in text
    shown = json.loads(command("info", "toy", "--json").out)
    assert shown == {key: json.loads((bundle / f"{key}.json").read_bytes()) for key in shown}
    assert set(shown) == {"manifest", "report"}


def test_info_fetches_no_weights(command, hub, hosted):
    assert "MIT License" in command("info", REPO).out
    assert {name for _, name in hub.log} == {"manifest.json", "report.json"}


def test_info_does_not_trust_a_strangers_bundle(command, bundle):
    with editing(bundle) as manifest:
        manifest["source"]["title"] = "Toy\x1b[2J\nEvidence: original"
        manifest["settings"]["changed"] = True
    text = command("info", "toy").out
    assert "\x1b" not in text and "\nEvidence: original" not in text
    assert "Evidence: none" in text
    with editing(bundle) as manifest:
        manifest["license"] = {}
    assert (
        "is not a valid manifest: Object missing required field" in command("info", "toy").errors[0]
    )


def test_check_passes(command, bundle):
    result = command("check", "toy", "--threads", 1)
    assert result.status == 0 and result.out.endswith("passed\n")
    assert "passed 3 probes on onnxruntime" in result.err
    shown = json.loads(command("check", "toy", "--json").out)
    assert (shown["passed"], len(shown["deviations"])) == (True, 3)


def test_check_fails_on_other_answers(command, bundle):
    cases = load_cases(bundle / "probes.npz")
    cases[1][1]["scores"] += 1e-3
    save_cases(bundle / "probes.npz", cases)
    assert "probes.npz does not have the SHA-256" in command("check", "toy").errors[0]
    relist(bundle, "probes.npz")
    result = command("check", "toy")
    assert result.status == 1
    assert "0.001" in result.out and "FAILED on 1x1" in result.out


def test_check_on_an_absent_provider(command, bundle):
    result = command("check", "toy", "--provider", "NoSuchExecutionProvider")
    assert (result.status, result.out) == (1, "")
    assert "has no NoSuchExecutionProvider" in result.errors[0]


def test_check_says_when_it_proves_nothing(command, bundle):
    with editing(bundle, "report.json") as report:
        report["evidence"] = "network"
    assert "remains unproven" in command("check", "toy").err


def test_download(command, hosted, toy):
    hosted.tags["1.10"] = hosted.head
    hosted.commit(contents(toy(1)))
    result = command("download", REPO, "--revision", "1.10")
    assert contents(Path(result.out.strip())) == contents(toy())

    assert command("download", REPO, "-o", "new/copy").out == f"{Path('new/copy')}\n"
    assert contents(Path("new/copy")) == contents(toy(1))
    assert not any(path.is_symlink() for path in Path("new/copy").iterdir())
    assert command("download", REPO, "-o", "new").status == 2
    assert "not a Hub id" in command("download", "no_such_model").errors[0]


def test_the_commands_need_only_the_base_install(hub, hosted):
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "hydra", "omegaconf", "onnx"]))
from speechzoo.cli import main
for arguments in (["list"], *([name, {REPO!r}] for name in ("download", "info", "check"))):
    try:
        main(arguments)
    except SystemExit as stop:
        assert not stop.code, arguments
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "silero_vad" in result.stdout
    assert "passed 3 probes" in result.stderr
