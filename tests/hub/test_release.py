import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from speechzoo.files import hash_file
from speechzoo_pipeline.recipes import compose_jobs
from speechzoo_pipeline.release import read_list, release_main
from tests.hub.builders import editing
from tests.hub.server import TOKEN
from tests.pipeline import builders

ROOT = Path(__file__).parents[2]
# Stands for other people's code, which an export runs.
SNOOP = """
import json, os, pathlib
from huggingface_hub import get_token
from tests.pipeline.builders import probes
pathlib.Path("seen.json").write_text(json.dumps([get_token(), dict(os.environ)]))
"""


@pytest.fixture
def release(call, monkeypatch):
    monkeypatch.setenv("HF_NAMESPACE", "zoo")
    Path("list.yaml").write_text("free: model=free\nstrict: model=strict\n")
    return lambda *arguments: call(release_main, "--list", "list.yaml", *arguments)


@pytest.fixture
def exported(toy):
    """What the export step leaves, if non-commercial weights were asked for."""
    for name, source in {"free": toy(), "strict": toy(0, "license=cc-by-nc-sa-4.0")}.items():
        with editing(shutil.copytree(source, Path("dist/bundles", name))) as manifest:
            manifest["source"]["released"] = True
    return Path("dist/bundles")


def test_the_list_names_recipes_of_released_weights():
    for overrides in read_list().values():
        [job] = compose_jobs(overrides)
        assert job.recipe.source.released and job.checkpoint is None


@pytest.mark.slow
def test_a_release_exports_without_the_token_and_leaves_out_non_commercial_weights(
    hub, release, monkeypatch, tmp_path
):
    Path("own/model").mkdir(parents=True)
    Path("own/snoop.py").write_text(SNOOP)
    Path("weights/toy").mkdir(parents=True)
    pinned = {"url": hub.url, "sha256": hash_file(builders.save_checkpoint(Path("weights/toy/a")))}
    recipe = yaml.safe_load((builders.CONFIG_DIR / "model/toy.yaml").read_text("utf-8"))
    recipe |= {"family": "toy", "probes": {"_target_": "snoop.probes"}}
    recipe["source"] |= {"released": True, "files": {"a": pinned}}
    for name, terms in {"free": "mit", "strict": "cc-by-nc-sa-4.0"}.items():
        Path(f"own/model/{name}.yaml").write_text(yaml.dump(recipe | {"license": {"id": terms}}))
    Path("hf").mkdir()
    Path("hf/token").write_text(TOKEN)
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(tmp_path / "weights"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)

    result = release("export", "--config-dir", "own")
    assert result.status == 0, result.err
    assert "Leaving out strict" in result.err
    token, environment = json.loads(Path("seen.json").read_text())
    assert token is None and TOKEN not in environment.values()
    assert not hub.log

    assert "Run the export step" in release("publish", "--allow-noncommercial").errors[0]
    assert release("publish", "--tag", "v1").status == 0
    [(name, repo)] = hub.repositories.items()
    assert (name, repo.tags) == ("zoo/free", {"v1": repo.head})


@pytest.mark.slow
def test_non_commercial_weights_need_the_opt_in(hub, release, exported):
    assert "--allow-noncommercial" in release("publish").errors[0]
    assert release("publish", "--allow-noncommercial", "--dry-run").status == 0
    assert not hub.log
    assert release("publish", "--only", "free").status == 0
    assert set(hub.repositories) == {"zoo/free"}
    assert release("publish", "--allow-noncommercial").status == 0
    assert [len(repo.commits) for repo in hub.repositories.values()] == [2, 2]


@pytest.mark.slow
@pytest.mark.parametrize("text", ["released weights", "against its original"])
def test_one_unfit_bundle_stops_them_all(hub, release, exported, text):
    if text == "released weights":
        with editing(exported / "strict") as manifest:
            manifest["source"]["released"] = False
    else:
        with editing(exported / "strict", "report.json") as report:
            report["evidence"] = "recorded"
    assert text in release("publish", "--allow-noncommercial").errors[0]
    assert not hub.log


@pytest.mark.slow
def test_a_failed_export_stops_the_release(hub, release, exported, monkeypatch):
    Path("list.yaml").write_text("free: model=silero_vad\n")
    monkeypatch.setattr(subprocess, "run", lambda command, **_: subprocess.CompletedProcess([], 1))
    assert "The release stops, because free failed" in release().errors[0]
    assert not hub.log and not (exported / "free").exists()


@pytest.mark.slow
def test_the_publishing_job_needs_only_the_base_install(hub, exported, release):
    code = (
        "import runpy, sys; sys.modules.update(dict.fromkeys(['torch', 'hydra', 'omegaconf']));"
        f"runpy.run_path({str(ROOT / 'scripts' / 'release.py')!r}, run_name='__main__')"
    )
    arguments = ["publish", "--list", "list.yaml", "--only", "", "--allow-noncommercial"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    assert set(hub.repositories) == {"zoo/free", "zoo/strict"}


def test_what_publishing_lacks_is_found_before_any_export(release, monkeypatch):
    assert "nothing is not listed" in release("--only", "nothing").errors[0]
    monkeypatch.delenv("HF_TOKEN")
    assert "needs a Hub token" in release().errors[0]
    monkeypatch.delenv("HF_NAMESPACE")
    assert "set HF_NAMESPACE" in release().errors[0]
    assert not Path("dist").exists()


def test_only_the_publishing_job_holds_a_secret():
    holders = []
    for path in sorted((ROOT / ".github" / "workflows").glob("*.yml")):
        workflow = yaml.safe_load(path.read_text("utf-8"))
        jobs = workflow.pop("jobs")
        assert workflow["permissions"] == {"contents": "read"}
        assert "secrets" not in str(workflow)
        holders += [(path.stem, name) for name, job in jobs.items() if "secrets" in str(job)]
    assert holders == [("release", "publish")]
    publishing = str(jobs["publish"])
    assert "release.py publish" in publishing
    assert not any(word in publishing for word in ("make", "torch", "[export", "cache"))
