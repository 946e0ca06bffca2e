"""A ready model from its first use on: the order of finding, the cache, and the commands."""

import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import speechzoo
from speechzoo.bundle import blueprint as blueprint_module
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.cli import main
from speechzoo.tasks.ready import cached_folder
from speechzoo_pipeline.publish import prepare as prepare_publication
from speechzoo_pipeline.verify import verify
from tests.pipeline import builders

pytestmark = pytest.mark.slow

PROGRAM = """
import os, sys, pathlib, numpy, speechzoo, speechzoo.bundle.blueprint
speechzoo.bundle.blueprint.SHIPPED = pathlib.Path(sys.argv[1])
{before}
try:
    print(speechzoo.load("toy").run(features=numpy.ones((1, 3, 8)))["scores"].tolist())
except speechzoo.SpeechZooError as error:
    sys.exit(str(error))
assert not {{"torch", "hydra", "onnx"}} & sys.modules.keys()
{after}
"""


@pytest.fixture
def start(blueprint):
    """Start a user's program, which prints the toy's scores."""

    def start(before="", after=""):
        program = PROGRAM.format(before=before, after=after)
        command = [sys.executable, "-c", program, blueprint.folder.parent]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start


def finish(process):
    out, err = process.communicate(timeout=300)
    assert "Traceback" not in err, err
    return process.returncode, out, err


@pytest.fixture
def command(blueprint, capsys):
    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return call


def leftovers(cache):
    return [path for path in (cache / ".partial").iterdir() if path.suffix != ".lock"]


def test_eight_first_runs_at_once_share_one_download(start, server, toy, cache):
    results = [finish(process) for process in [start() for _ in range(8)]]
    assert [status for status, _, _ in results] == [0] * 8
    [scores] = {out for _, out, _ in results}
    probe = builders.Probe("ones", "run", {"features": np.ones((1, 3, 8))})
    expected = builders.Reference(toy.weights).observe(probe)["scores"]
    np.testing.assert_allclose(json.loads(scores), expected, atol=1e-5)
    assert server.requests == ["/toy.pt"]
    assert sum("Non-commercial use only" in err for _, _, err in results) == 1
    assert not leftovers(cache)


def test_a_kill_during_the_download_leaves_nothing_in_the_way(start, server, cache):
    server.faults.append("stall")
    process = start()
    assert server.stalled.wait(120)
    process.kill()
    finish(process)
    assert leftovers(cache)
    assert not (cache / "toy/toy.pt").exists()
    assert speechzoo.load("toy").bundle.report().passed
    assert not leftovers(cache)


def test_a_kill_during_the_filling_leaves_nothing_in_the_way(start, blueprint, cache):
    kill = (
        "import speechzoo.tasks.ready as ready; ready.compare = lambda *_: os.kill(os.getpid(), 9)"
    )
    assert finish(start(kill))[0] == -9
    assert list(cache.rglob("model.onnx"))
    assert not cached_folder(blueprint).exists()
    assert speechzoo.load("toy").bundle.report().passed
    assert not leftovers(cache)


@pytest.mark.parametrize("has_original", [False, True])
def test_a_full_disk_says_so_and_keeps_nothing(start, toy, cache, has_original):
    if has_original:
        (cache / "toy").mkdir(parents=True)
        shutil.copy(toy.weights, cache / "toy")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    status, _, err = finish(start(limit))
    assert status == 1
    assert f"{cache}: File too large. Set SPEECHZOO_CACHE" in err
    assert not leftovers(cache)
    assert not (cache / "ready").exists()


def test_a_filled_cache_is_only_read_and_needs_no_original(start, server, cache):
    speechzoo.load("toy")
    shutil.rmtree(cache / "toy")
    shutil.rmtree(cache / ".partial")
    # File modes do not bind the root user, as whom containers run.
    read_only = f"""
def refuse(event, arguments):
    changes = event in ("os.mkdir", "os.rename", "os.remove", "os.utime", "os.chmod")
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    if (changes or writes) and str(arguments[0]).startswith({str(cache)!r}):
        os._exit(3)
sys.addaudithook(refuse)
"""
    light = 'assert not {"pooch", "huggingface_hub", "filelock", "requests"} & sys.modules.keys()'
    status, _, err = finish(start(read_only, light))
    assert (status, err) == (0, "")
    assert len(server.requests) == 1


def test_a_cache_that_cannot_be_made_names_the_variable(blueprint, cache):
    cache.write_text("a file")
    with pytest.raises(speechzoo.BundleError, match=r"Could not prepare toy.*Set SPEECHZOO_CACHE"):
        speechzoo.load("toy")


def test_an_upgrade_never_runs_the_old_graph(blueprint, server, monkeypatch):
    folders = {speechzoo.load("toy").bundle.folder}
    plan = blueprint.folder / "blueprint.json"
    plan.write_text(plan.read_text().replace("A small model", "A new model"))
    folders.add(speechzoo.load("toy").bundle.folder)
    monkeypatch.setattr(blueprint_module, "__version__", "99.0")
    folders.add(speechzoo.load("toy").bundle.folder)
    assert len(folders) == 3
    assert len(server.requests) == 1


@pytest.mark.parametrize("name", ["model.onnx", "manifest.json"])
def test_a_cache_that_lost_a_file_mends_itself(blueprint, name):
    (speechzoo.load("toy").bundle.folder / name).unlink()
    speechzoo.load("toy").bundle.check()


def test_download_mends_what_load_finds_damaged(command):
    graph = speechzoo.load("toy").bundle.path("model.onnx")
    graph.write_bytes(graph.read_bytes()[::-1])
    with pytest.raises(speechzoo.BundleError, match="download the bundle again"):
        speechzoo.load("toy")
    assert command("download", "toy")[:2] == (0, f"{graph.parent}\n")
    speechzoo.load("toy")


def test_a_users_own_bundle_wins_in_the_stated_order(blueprint, tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()  # such as a clone of the original
    ready = speechzoo.load("toy").bundle.folder
    assert ready == cached_folder(blueprint)
    monkeypatch.setenv("SPEECHZOO_BUNDLES", os.pathsep.join(["missing", "first", "", "second"]))
    for parent in ("second", "first", "onnx_exports", "."):
        shutil.copytree(ready, tmp_path / parent / "toy", dirs_exist_ok=True)
        assert speechzoo.load("toy").bundle.folder == tmp_path / parent / "toy"


def test_another_tasks_model_is_refused_before_it_is_fetched(blueprint, server, cache):
    with pytest.raises(
        speechzoo.BundleError, match="toy is a generic bundle, and this needs a nisqa"
    ):
        speechzoo.Nisqa.load("toy")
    assert server.requests == []
    assert not cache.exists()


def test_a_ready_model_has_no_revision(blueprint):
    with pytest.raises(speechzoo.BundleError, match="toy is a ready model"):
        speechzoo.load("toy", revision="main")


def test_a_recipe_without_a_blueprint_gives_its_commands(command):
    name = "vocos_custom"
    export = f"speechzoo-export model={name} checkpoint=PATH"
    steps = rf'pip install "\.\[export,reference\]"\n.*: {export}$'
    with pytest.raises(speechzoo.BundleError, match=steps):
        speechzoo.load(name)
    status, _, err = command("download", name)
    assert (status, err.splitlines()[-1].split(": ")[-1]) == (1, export)


def test_another_machine_prepares_a_pickled_model_itself(blueprint, cache, tmp_path, monkeypatch):
    sent = pickle.dumps(speechzoo.load("toy", threads=1))
    shutil.rmtree(cache)
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "worker"))
    assert pickle.loads(sent).bundle.folder.is_relative_to(tmp_path / "worker")
    monkeypatch.setattr(blueprint_module, "__version__", "99.0")
    with pytest.raises(speechzoo.BundleError, match="Install the same version everywhere"):
        pickle.loads(sent)


def test_the_first_use_states_the_licence_once(command, blueprint):
    status, out, err = command("download", "toy")
    assert (status, out) == (0, f"{cached_folder(blueprint)}\n")
    assert "(cc-by-nc-sa-4.0). Non-commercial use only" in err
    assert "warning:" not in err
    assert command("download", "toy") == (0, out, "")


def test_download_copies_a_bundle_that_needs_no_cache(command, cache, tmp_path):
    assert command("download", "toy", "-o", "for docker")[:2] == (0, "for docker\n")
    shutil.rmtree(cache)
    status, _, err = command("check", "for docker")
    assert status == 0
    assert "passed 3 probes" in err
    assert "recorded outputs of the original" in err
    assert not cache.exists()
    assert command("download", "toy", "-o", "for docker")[0] == 2


def test_download_of_a_misspelt_name_lists_the_choices(command):
    status, _, err = command("download", "tyo")
    assert (status, err.endswith("one of: toy.\n")) == (1, True)


def test_list_and_info_describe_a_model_before_and_after_its_first_use(command, server):
    [listed] = json.loads(command("list", "--json")[1])["ready"]
    assert (listed["name"], listed["evidence"], listed["folder"]) == ("toy", "recorded", None)
    assert listed["size"] == 4 * (1024 * 11 + 2)
    before = command("info", "toy")[1]
    for fact in ("Non-commercial", "features float32 [batch, frames, 8]", server.url):
        assert fact in before
    assert server.requests == []

    folder = command("download", "toy")[1].strip()
    assert json.loads(command("list", "--json")[1])["ready"][0]["folder"] == folder
    assert "prepared" in command("list")[1]
    assert "Evidence: recorded. Passed on 3 probes" in command("info", "toy")[1]


def test_recorded_evidence_may_be_published(blueprint):
    publication = prepare_publication(speechzoo.load("toy").bundle.folder, "me/toy")
    assert publication.evidence == "recorded"
    assert b"me/toy" in publication.files["README.md"]
    assert "README.md" in publication.bundle.manifest.files


def test_architecture_is_explained_once_and_published_only_when_verified(
    command, toy, tmp_path, monkeypatch
):
    monkeypatch.setattr(blueprint_module, "SHIPPED", toy.unrecorded)
    explanation = "have not been compared with it on the released ones"
    assert explanation in command("download", "toy")[2]
    assert command("download", "toy", "-o", "onnx_exports/toy")[2] == ""
    assert speechzoo.load(cached_folder(Blueprint.named("toy"))).bundle.report().deviations == []
    assert explanation in command("info", "toy")[1]
    status, _, err = command("check", "toy")
    assert status == 0
    assert explanation in err

    with pytest.raises(speechzoo.PublishError, match="evidence is only 'architecture'"):
        prepare_publication(tmp_path / "onnx_exports/toy", "me/toy")
    assert prepare_publication(verify(toy.job()), "me/toy").evidence == "original"
