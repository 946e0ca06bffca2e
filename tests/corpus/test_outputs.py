"""The one policy for outputs: no input is replaced, nor any file that the run did not write."""

import os
import shutil
from pathlib import Path

import pytest
import typer

from speechzoo.cli import build_app
from speechzoo.cli.runs import Run
from speechzoo.tasks.ready import ReadyModel
from tests.corpus.builders import parse_csv, write_corpus

COMMANDS = ["score", "detect", "transcribe", "vocode", "annotate", "split"]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_the_whole_group_of_options(name):
    command = typer.main.get_group(build_app(name)).commands[name]
    assert {parameter.name for parameter in command.params} >= set(Run.__dataclass_fields__)


@pytest.mark.parametrize("name", ["compare", "evaluate"])
def test_a_command_that_sums_up_a_run_has_the_options_that_apply(name):
    command = typer.main.get_group(build_app(name)).commands[name]
    lacking = set(Run.__dataclass_fields__) - {parameter.name for parameter in command.params}
    assert lacking - {"inputs"} == {"list_file", "resume"}


def test_an_input_is_not_replaced_under_any_name(run, vad):
    [path] = write_corpus(Path(), 1)
    shutil.copy(path, "no_extension")
    shutil.copytree(vad, "bundle")
    Path("link.csv").symlink_to(path)
    os.link(path, "hard.csv")
    before = contents(".")
    for target in ("no_extension", "link.csv", "hard.csv", "bundle/manifest.json"):
        command = ("detect", path, "no_extension", "-m", "bundle", "-o", target, "--overwrite")
        assert "also an input" in run(*command, status=2).err
    assert contents(".") == before


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize("bad", ["typo.wav", "damaged.wav"])
@pytest.mark.parametrize(
    ("command", "output"), [("detect", "out/a.csv"), ("detect", "out/a.json"), ("split", "out")]
)
def test_errors_alone_replace_no_results(run, command, output, bad):
    [good] = write_corpus(Path(), 1, seconds=3)
    Path("damaged.wav").write_bytes(b"bad")
    run(command, good, "-o", output)
    before = contents("out")
    messages = run(command, bad, bad.upper(), "-j1", "-o", output, "--overwrite", status=1).err
    assert f"error: {bad}" in messages
    assert "No input succeeded, so out/" in messages
    assert contents("out") == before


@pytest.mark.parametrize("output", ["a.csv", "a.json"])
def test_one_success_replaces_results_and_failures_keep_their_places(run, output):
    old, new = write_corpus(Path(), 2, seconds=1)
    command = ("detect", "x.wav", "y.wav", new, "z.wav", "-j1", "-o")
    run(*command, f"fresh/{output}", status=1)
    run("detect", old, "-o", f"again/{output}")
    run(*command, f"again/{output}", "--overwrite", status=1)
    assert sorted(contents("again").values()) == sorted(contents("fresh").values())


def test_errors_alone_are_written_to_a_new_file(run, vad):
    run("detect", "typo.wav", "-m", vad, "-o", "a.csv", "--overwrite", status=1)
    [row] = parse_csv(Path("a.csv").read_text())
    assert row["error"].startswith("typo.wav does not exist")


@pytest.fixture
def subtitle(run, stt):
    write_corpus(Path("in"), 1, seconds=1)[0].rename("in/a.wav")

    def subtitle(*more, status=0):
        return run(
            "transcribe", "in", "-m", stt, "-j1", "-f", "srt", "-o", "subs/", *more, status=status
        )

    subtitle()
    return subtitle


@pytest.mark.slow
def test_a_hand_written_file_stays_and_the_rest_go_on(subtitle):
    shutil.copy("in/a.wav", "in/b.wav")
    shutil.copy("in/a.wav", "in/c.wav")
    Path("subs/b.srt").write_text("by hand")
    for _ in range(2):  # The second time, it is a failure that is tried again.
        assert "error: subs/b.srt exists" in subtitle("--resume", status=1).err
        assert Path("subs/b.srt").read_text() == "by hand"
    assert Path("subs/c.srt").read_text() == Path("subs/a.srt").read_text() != ""
    assert sorted(os.listdir("subs")) == [".srt.resume", "a.srt", "b.srt", "c.srt"]  # noqa: PTH208
    subtitle("--overwrite")
    assert Path("subs/b.srt").read_text() == Path("subs/a.srt").read_text()


@pytest.mark.slow
def test_a_document_follows_its_audio_unless_it_was_edited(subtitle):
    document = Path("subs/a.srt")
    first = document.read_text()
    write_corpus(Path("new"), 1, seconds=2)[0].replace("in/a.wav")
    subtitle("--resume")
    second = document.read_text()
    assert second != first

    document.unlink()
    subtitle("--resume")
    assert document.read_text() == second

    document.write_text("corrected")
    assert "0 files" in subtitle("--resume").err
    write_corpus(Path("new"), 1, seconds=1)[0].replace("in/a.wav")
    assert "so it stays" in subtitle("--resume", status=1).err
    assert document.read_text() == "corrected"


@pytest.mark.slow
def test_a_document_that_a_killed_run_did_not_mark_is_adopted(subtitle):
    journal = Path("subs/.srt.resume")
    whole = journal.read_bytes()
    journal.write_bytes(whole[: whole.index(b"\n") + 5])
    subtitle("--resume")
    assert journal.read_bytes() == whole


@pytest.mark.slow
def test_errors_alone_leave_a_folder_resumable(subtitle):
    before = contents("subs")
    Path("in/a.wav").write_bytes(b"bad")
    assert "subs stays as it is" in subtitle("--overwrite", status=1).err
    assert contents("subs") == before


@pytest.mark.slow
def test_a_folder_of_the_first_release_resumes(subtitle):
    heading, mark = Path("subs/.srt.resume").read_text().splitlines()
    Path("subs/.srt.resume").unlink()
    heading = heading.replace('"format_version":2', '"format_version":1')
    Path("subs/srt.resume").write_text(f"{heading}\n{mark[:19]},0,0,false]\n")
    shutil.copy("in/a.wav", "in/b.wav")
    assert "after 1 done before" in subtitle("--resume").err
    assert sorted(os.listdir("subs")) == ["a.srt", "b.srt", "srt.resume"]  # noqa: PTH208


@pytest.mark.slow
def test_each_segment_has_a_document_of_its_own(run, stt):
    write_corpus(Path(), 1, seconds=2)
    Path("list.csv").write_text("path,start,end\n000.wav,0,1\n000.wav,1,2\n")
    run("transcribe", "list.csv", "--segments", "-m", stt, "-j1", "-o", "texts/")
    names = sorted(path.name for path in Path("texts").glob("*.txt"))
    assert names == ["000_0.0-1.0.txt", "000_1.0-2.0.txt"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inputs", "documents"),
    [
        ("rec", ["anna/000.txt"]),
        ("rec/anna", ["000.txt"]),
        ("rec other", ["other/000.txt", "rec/anna/000.txt"]),
        ("rec/anna/000.wav", ["000.txt"]),
    ],
)
def test_a_tree_of_documents_starts_from_the_folder_that_was_named(run, stt, inputs, documents):
    write_corpus(Path("rec/anna"), 1, seconds=1)
    write_corpus(Path("other"), 1, seconds=1)
    run("transcribe", *inputs.split(), "-m", stt, "-j1", "-o", "out/")
    assert sorted(p.relative_to("out").as_posix() for p in Path("out").rglob("*.txt")) == documents


@pytest.mark.parametrize("name", ["a.txt", "a.srt", "a.html", "a.md", "a.rttm", "a.TextGrid"])
def test_an_extension_that_we_do_not_write_is_refused(run, name):
    [path] = write_corpus(Path(), 1)
    assert "cannot be written as" in run("detect", path, "-o", name, status=2).err
    assert not Path(name).exists()
    run("detect", path, "-o", name, "--format", "csv")
    assert parse_csv(Path(name).read_text())[0]["path"] == "000.wav"


@pytest.mark.parametrize(
    "command",
    [
        "score 000.wav -o out.xlsx",
        "score 000.wav -o taken.csv",
        "score 000.wav --window 9999",
        "score 000.wav --segments",
        "score 000.wav --plot a.doc",
        "transcribe . -f srt",
        "vocode 000.wav -o 000.wav --overwrite",
        "vocode 000.wav -o out.wav --bandwidth 3",
        "split 000.wav -o taken.csv --min-mos 3 --transcribe wav2vec2",
    ],
)
def test_usage_is_checked_before_any_model_is_fetched(run, command, monkeypatch):
    write_corpus(Path(), 2)
    Path("taken.csv").write_text("precious")
    monkeypatch.setenv("SPEECHZOO_CACHE", "empty")
    monkeypatch.setattr(ReadyModel, "bundle", lambda *_: pytest.fail("A model was fetched."))
    run(*command.split(), status=2)


def test_a_name_in_backticks_is_not_taken_for_an_option(run):
    result = run(
        "detect", "`output`.wav", "{path}.wav", write_corpus(Path(), 1)[0], "-j1", status=1
    )
    assert result.rows[0]["error"].startswith("`output`.wav does not exist")
    assert result.rows[1]["error"].startswith("{path}.wav does not exist")
    assert "--output" not in result.err
