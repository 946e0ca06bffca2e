import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import constants

import speechzoo
from speechzoo.bundle.folder import Bundle
from speechzoo_pipeline import upload
from speechzoo_pipeline.cli import publish_main
from tests.hub.builders import REPO, contents, editing, relist
from tests.hub.server import READ_TOKEN, WRITES

pytestmark = pytest.mark.slow
FEATURES = np.random.default_rng(1).standard_normal((2, 5, 8), np.float32)


def scores(source, revision=None):
    return speechzoo.load(source, revision).run(features=FEATURES)["scores"].tolist()


def assert_error(result, text, status=1):
    assert result.status == status, result.err
    assert result.errors == result.err.splitlines()[-1:]
    assert text in result.errors[0]


def writes(hub):
    return [route for route, _ in hub.log if route in WRITES]


def test_publish_tag_republish_and_load_in_a_clean_cache(hub, publish, bundle, toy):
    before = contents(bundle)
    first = publish("tag=1.10")
    repo = hub.repositories[REPO]
    assert (first.status, first.out) == (0, f"{hub.url}/{REPO}/tree/{repo.head}\n")
    assert len(repo.commits) == 2  # the empty repository, and ours
    assert repo.tags == {"1.10": repo.head}
    assert set(repo.files) == {".gitattributes", *before}
    assert contents(bundle) == before

    hub.log.clear()
    assert publish("tag=1.10").out == first.out
    assert set(writes(hub)) <= {"preupload", "batch"}  # which only ask what the Hub has

    assert publish("tag=v2", folder=toy(1)).status == 0
    assert scores(REPO) == scores(REPO, "v2") == scores(toy(1))
    assert scores(REPO, "1.10") == scores(bundle) != scores(REPO)
    Bundle.open(speechzoo.load(REPO).bundle.folder).check()  # the card's new hash included


def test_only_the_earlier_bundles_files_are_removed(hub, publish, bundle):
    old = contents(bundle)
    manifest = json.loads(old["manifest.json"])
    entry = manifest["files"]["LICENSE"]
    manifest["files"] |= {"assets/old.bin": entry, "gone_already.bin": entry}
    old |= {"manifest.json": json.dumps(manifest).encode(), "assets/old.bin": old["LICENSE"]}
    repo = hub.create(REPO, old | {"sample.wav": b"the owner's"})
    (bundle / "private_notes.txt").write_text("not for the world")
    assert "removed assets/old.bin" in publish().err
    assert len(repo.commits) == 2
    assert set(repo.files) == {*old, ".gitattributes", "sample.wav"} - {"assets/old.bin"}


def test_a_tag_on_other_files_stops_the_upload_unless_it_may_move(hub, publish, toy):
    publish("tag=v1")
    repo = hub.repositories[REPO]
    old = repo.head
    assert_error(publish("tag=v1", folder=toy(1)), "move_tag=true")
    assert repo.head == repo.tags["v1"] == old
    assert publish("tag=v1", "move_tag=true", folder=toy(1)).status == 0
    assert repo.tags["v1"] == repo.head != old


def test_a_tag_that_stays_behind_on_the_same_bundle_is_reported(hub, publish):
    publish("tag=v1")
    repo = hub.repositories[REPO]
    tagged = repo.head
    repo.commit({"sample.wav": b"added later"})
    assert f"The tag v1 stays on {tagged[:8]}" in publish("tag=v1").err


def test_private(hub, publish, monkeypatch):
    assert publish("private=true").status == 0
    assert hub.repositories[REPO].private
    assert "is private, and stays so" in publish().err
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(speechzoo.DownloadError, match="if it is private, run `hf auth login`"):
        speechzoo.load(REPO)
    monkeypatch.setenv("HF_TOKEN", READ_TOKEN)
    assert scores(REPO) == scores("toy")


def test_private_weights_never_go_to_a_public_repository(hub, publish):
    hub.create(REPO)
    assert_error(publish("private=true"), "exists and is public")
    assert not writes(hub)


def test_a_dry_run_needs_neither_token_nor_server(hub, publish, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    result = publish("dry_run=true", "tag=v1")
    assert result.status == 0
    assert "model.onnx" in result.out and f"{REPO}, tagged v1" in result.out
    assert not hub.log


@pytest.mark.parametrize(
    ("override", "text"),
    [
        ("repo=null", "repo=OWNER/NAME"),
        ("repo=toy", "not a Hub id"),
        ("repo=a/b/c", "not a Hub id"),
        ("repo=a/b--c", "not a Hub id"),
        ("tag=main", "cannot name a tag"),
        ("tag=two words", "cannot name a tag"),
        ("dry_run=ture", "Expected `bool`"),
        ("private=yes", "Expected `bool`"),
        ("license=apache-2.0", "speechzoo-export"),
    ],
)
def test_wrong_usage(hub, publish, override, text):
    assert_error(publish(override), text, status=2)
    assert not hub.log


def test_the_keys_of_the_export_may_be_repeated(publish):
    assert publish("license=MIT", "checkpoint=long/gone.pt").status == 0


def test_a_licence_file_may_be_repeated_but_not_changed(publish, toy, tmp_path):
    terms = tmp_path / "terms.txt"
    terms.write_bytes(b"\xef\xbb\xbfOur own terms.\r\n")
    folder = toy(0, f"license={terms}")
    assert publish(f"license={terms}", "dry_run=true", folder=folder).status == 0
    terms.write_text("Other terms.")
    for other in ("mit", terms):
        assert_error(publish(f"license={other}", folder=folder), "cannot change it", status=2)


def test_several_bundles_need_a_repository_each(hub, call, toy):
    for name in ("nisqa", "vocos"):
        shutil.copytree(toy(), f"onnx_exports/{name}")
    several = publish_main, "-m", "model=nisqa,vocos"
    assert_error(call(*several, f"repo={REPO}"), "repo=OWNER/{name}", status=2)
    assert call(*several, "repo=someone/{name}-onnx").status == 0
    assert set(hub.repositories) == {"someone/nisqa-onnx", "someone/vocos-onnx"}


def test_no_bundle(call):
    assert_error(call(publish_main, "model=nisqa", f"repo={REPO}"), "speechzoo-export model=nisqa")


def damage(bundle, how):
    if how in ("failed", "a row failed", "network", "no rows", "malformed"):
        with editing(bundle, "report.json") as report:
            report["passed"] = how != "failed"
            report["deviations"][0]["passed"] = how != "a row failed"
            report["evidence"] = "network" if how == "network" else "original"
            if how in ("no rows", "malformed"):
                report["deviations"] = [] if how == "no rows" else 5
    elif how == "settings":
        with editing(bundle) as manifest:
            manifest["settings"]["threshold"] = 1
    elif how == "missing":
        (bundle / "probes.npz").unlink()
    else:
        name = "README.md" if how == "card" else "model.onnx"
        (bundle / name).write_bytes((bundle / name).read_bytes()[:-1] + b"?")
        if how == "graph and manifest":
            relist(bundle, name)


@pytest.mark.parametrize("dry_run", ["false", "true"])
@pytest.mark.parametrize(
    ("how", "text"),
    [
        ("failed", "failed verification"),
        ("a row failed", "failed verification"),
        ("no rows", "failed verification"),
        ("network", "its evidence is only 'network'"),
        ("malformed", "is not valid"),
        ("graph", "model.onnx does not have the SHA-256"),
        ("graph and manifest", "model.onnx changed after verification"),
        ("settings", "manifest.json changed after verification"),
        ("missing", "probes.npz is missing"),
        ("card", "card.description"),
    ],
)
def test_an_unproven_bundle_is_refused(hub, publish, bundle, how, text, dry_run):
    damage(bundle, how)
    assert_error(publish(f"dry_run={dry_run}"), text)
    assert not hub.log


def test_recorded_evidence_is_enough(publish, bundle):
    with editing(bundle, "report.json") as report:
        report["evidence"] = "recorded"
    assert publish().status == 0


def test_notices_about_the_licence(hub, publish, toy):
    result = publish(folder=toy(0, "license=cc-by-nc-sa-4.0"))
    assert result.status == 0 and "Non-commercial use only" in result.err
    result = publish(folder=toy(0, "license=unknown"))
    assert result.status == 0 and "warning: toy states no licence" in result.err
    assert b"\nlicense:" not in hub.repositories[REPO].files["README.md"]


@pytest.mark.parametrize(
    ("token", "text"),
    [
        (None, "needs a Hub token"),
        ("expired-secret", "did not accept the token (401"),
        (READ_TOKEN, "denied access (403"),
        ("pasted-secret\x0b-with-junk", "characters that no token has"),
        ("“quoted-secret”", "characters that no token has"),
    ],
)
def test_bad_tokens(hub, publish, monkeypatch, token, text):
    monkeypatch.setenv("HF_TOKEN", token or "")
    result = publish()
    assert_error(result, text)
    assert "-secret" not in result.err
    assert not hub.repositories


ROUTES = ["info", "create", "tree", "preupload", "batch", "put", "validate", "commit", "tag"]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("fault", [429, 502, "drop", "lose"])
def test_a_passing_fault_is_overcome(hub, publish, bundle, route, fault):
    hub.fail(route, fault, times=1)
    result = publish("tag=v1")
    assert result.status == 0, result.err
    repo = hub.repositories[REPO]
    assert hub.faults[0].times == 0
    assert (len(repo.commits), repo.tags) == (2, {"v1": repo.head})
    assert repo.files["model.onnx"] == (bundle / "model.onnx").read_bytes()


@pytest.mark.parametrize("route", ["info", "preupload", "put", "commit"])
@pytest.mark.parametrize(
    ("fault", "text"),
    [
        (403, "denied access"),
        (404, "answered 404"),
        (429, "limiting requests"),
        (503, "answered 503"),
        ("drop", "connection to"),
    ],
)
def test_a_lasting_fault_leaves_the_old_bundle(
    hub, hosted, publish, toy, pauses, route, fault, text
):
    before = dict(hosted.commits)
    hub.fail(route, fault)
    assert_error(publish("tag=v2", folder=toy(1)), text)
    assert (hosted.commits, hosted.tags) == (before, {})
    assert sum(pauses) < 60


def test_a_silent_server_is_not_waited_for(hub, publish, monkeypatch):
    monkeypatch.setattr(upload, "TIMEOUT", 1)
    hub.fail("commit", "hang", times=1)
    assert publish().status == 0
    assert writes(hub).count("commit") == 2
    assert "model.onnx" in hub.repositories[REPO].files


def test_a_tag_that_fails_is_reported_and_set_by_the_next_run(hub, publish):
    hub.fail("tag", 500)
    assert_error(publish("tag=v1"), "is published, but publish again to set the tag v1")
    hub.faults.clear()
    assert publish("tag=v1").status == 0
    repo = hub.repositories[REPO]
    assert (len(repo.commits), repo.tags) == (2, {"v1": repo.head})


def test_a_concurrent_commit_to_other_files_is_kept(hub, hosted, publish, toy):
    hub.fail("commit", lambda: hosted.commit({"notes.txt": b"theirs"}), times=1)
    assert publish(folder=toy(1)).status == 0
    assert hosted.files["notes.txt"] == b"theirs"
    assert scores(REPO) == scores(toy(1))


def test_a_concurrent_publication_is_not_overwritten(hub, hosted, publish, toy):
    hub.fail("commit", lambda: hosted.commit(contents(toy(1))), times=1)
    assert_error(publish(), "Someone else changed the bundle")
    assert scores(REPO) == scores(toy(1))


def test_endless_concurrent_commits(hub, hosted, publish):
    hub.fail("commit", lambda: hosted.commit({"notes.txt": hosted.head.encode()}))
    assert_error(publish(), "other commits keep arriving")


@pytest.mark.parametrize(
    ("files", "text"),
    [
        ({"model.safetensors": b"weights"}, "It holds model.safetensors and no manifest.json"),
        ({"manifest.json": b'{"name": "a web app"}'}, "not a valid manifest"),
        ({"manifest.json": b'{"format_version": 99}'}, "Upgrade speechzoo"),
    ],
)
def test_another_kind_of_repository_is_not_overwritten_by_accident(hub, publish, files, text):
    repo = hub.create(REPO, files | {"README.md": b"Their card"})
    assert_error(publish(), text)
    assert not writes(hub)
    assert publish("overwrite=true").status == 0
    assert files.keys() < repo.files.keys()


def test_a_gitignore_on_the_hub_keeps_no_file_out(hub, publish):
    repo = hub.create(REPO, {".gitignore": b"model.onnx\n", "README.md": b"Made on the web"})
    assert publish().status == 0
    assert "model.onnx" in repo.files


def test_metadata_that_the_hub_rejects(hub, publish, bundle):
    with editing(bundle) as manifest:
        manifest["recipe"]["card"] = {"pipeline_tag": "no-such-task"}
    assert_error(publish(), "pipeline_tag is not in the list")
    assert set(hub.repositories[REPO].files) == {".gitattributes"}


def test_offline_mode(publish, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_error(publish(), "Unset HF_HUB_OFFLINE")


def test_publishing_imports_no_torch(hub, bundle):
    code = (
        "import sys; sys.modules['torch'] = None;"
        "from speechzoo_pipeline.cli import publish_main; publish_main()"
    )
    subprocess.run([sys.executable, "-c", code, "name=toy", f"repo={REPO}"], check=True)
    assert "model.onnx" in hub.repositories[REPO].files
