"""`speechzoo cache` removes what another version or a killed run left, and nothing else."""

import errno
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

import speechzoo
from speechzoo.bundle.blueprint import Blueprint, Choice
from speechzoo.bundle.describe import size_text
from speechzoo.originals.cache import building
from tests.hub.builders import contents

OLD = "ready/silero_vad-0123456789abcdef"


@pytest.fixture(scope="module")
def prepared():
    return speechzoo.load("silero_vad", threads=1).bundle


@pytest.fixture
def cache(prepared, tmp_path, monkeypatch):
    """It holds this version's VAD, and that of another version."""
    root = tmp_path / "caché [1]"
    shutil.copytree(prepared.folder, root / "ready" / prepared.folder.name)
    shutil.copytree(prepared.folder, root / OLD)
    monkeypatch.setenv("SPEECHZOO_CACHE", str(root))
    return root


def write(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path


def data(folder):
    """Without the locks, which Windows does not let us read."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_showing_removes_nothing_and_adds_up(command, cache):
    write(cache / "nisqa/nisqa.tar", "x" * 300_000)
    before = contents(cache)
    result = command("cache")
    assert (result.status, contents(cache)) == (0, before)
    assert result.out.endswith(f"{size_text(sum(map(len, before.values())))} in {cache}\n")
    assert f"{size_text(sum(map(len, contents(cache / OLD).values())))} of it" in result.err


def test_a_cache_that_does_not_exist_is_not_made(command, monkeypatch):
    monkeypatch.setenv("SPEECHZOO_CACHE", "none")
    assert command("cache", "--prune").out.startswith("0.0 kB in ")
    assert not Path("none").exists()


def test_pruning_a_shared_folder_takes_only_the_old_model(command, cache):
    for name in (
        "thesis.txt",
        "nisqa/nisqa.tar",
        "stanza/1.9.0/resources.json",
        "hub/models--someone--bert/blobs/abc",
        ".partial/0123456789abcdef/download",
        "ready/photos-0123456789abcdef/manifest.json",
    ):
        write(cache / name)
    for name in ("my_vad", "silero_vad-copy", "mine-0123456789abcdef"):
        shutil.copytree(cache / OLD, cache / "ready" / name)
    kept = {name: content for name, content in data(cache).items() if not name.startswith(OLD)}
    result = command("cache", "--prune")
    assert (result.status, data(cache)) == (0, kept)
    assert not (cache / OLD).exists() and "another version" not in result.out


def test_a_users_file_or_link_inside_an_old_model_stays(command, cache, tmp_path):
    write(cache / OLD / "notes.txt")
    (cache / OLD / "LICENSE").unlink()
    (cache / OLD / "LICENSE").symlink_to(write(tmp_path / "licence.txt"))
    command("cache", "--prune")
    assert contents(cache / OLD) == {"notes.txt": b"mine", "LICENSE": b"mine"}


@pytest.mark.parametrize("linked", [OLD, "ready"])
def test_no_link_is_followed(command, cache, tmp_path, linked):
    elsewhere = (cache / linked).rename(tmp_path / "elsewhere")
    (cache / linked).symlink_to(elsewhere, target_is_directory=True)
    before = contents(elsewhere)
    assert command("cache", "--prune").status == 0
    assert contents(elsewhere) == before and (cache / linked).is_symlink()


def test_work_in_progress_stays_until_its_process_is_gone(command, cache):
    with building(cache / OLD) as scratch:  # as the other version, repairing its model
        write(scratch / "new/model.onnx")
        before = data(cache)
        assert "in progress" in command("cache", "--prune").out
        assert data(cache) == before
    write(scratch / "new/model.onnx")  # as a kill leaves it
    scratch.with_suffix(".lock").touch()
    assert "left over" in command("cache").out
    command("cache", "--prune")
    assert not scratch.exists() and not (cache / OLD).exists()


def test_each_language_of_this_version_stays(command, cache, prepared):
    blueprint = Blueprint.named("stanza")
    key = Blueprint(blueprint.folder, Choice("fr", "default", None, ("0",))).key
    for name in (key, key.replace(blueprint.key, "stanza-0123456789abcdef")):
        write(
            cache / "ready" / name / "manifest.json",
            replace(prepared.manifest, name="stanza").to_json(),
        )
    command("cache", "--prune")
    assert [path.name for path in (cache / "ready").glob("stanza*")] == [key]


def test_a_file_that_is_open_on_windows_is_left_for_the_next_time(command, cache, monkeypatch):
    unlink = Path.unlink

    def refuse(path, **options):
        if path.name == "model.onnx":
            raise PermissionError(errno.EACCES, "Used by another process")
        unlink(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", refuse)
        result = command("cache", "--prune")
    assert result.status == 1 and "Used by another process" in result.err
    assert command("cache", "--prune").status == 0 and not (cache / OLD).exists()
