import fcntl
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from speechzoo.batch.journal import Journal
from speechzoo.batch.rows import Column
from speechzoo.batch.steps import Batching
from speechzoo.bundle.folder import Bundle
from speechzoo.cli.progress import Progress
from speechzoo.tasks.quality.task import QualityModel
from speechzoo.tasks.silero_vad.rows import SegmentRows
from tests.corpus.builders import parse_csv, wait_for_rows, write_corpus
from tests.corpus.closeness import near, numbers

pytestmark = pytest.mark.slow

RESULTS, JOURNAL = Path("out.csv"), Path("out.csv.resume")


@pytest.fixture
def score(run, nisqa, monkeypatch):
    """Score `clips`, whose files each give two rows, into out.csv.

    The files take turns, but share no run of the graph, so that even last digits can be compared.
    """
    monkeypatch.setattr(QualityModel, "batching", Batching(seconds=0.1, padding=0))

    def score(*more, status=0):
        return run(
            "score",
            "clips",
            "-m",
            nisqa,
            "--window",
            0.15,
            "-j1",
            "-o",
            RESULTS,
            *more,
            status=status,
        )

    write_corpus(Path("clips"), 4)
    return score


def start(*arguments, **options):
    command = [sys.executable, "-m", "speechzoo", *map(str, arguments)]
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options
    )


@pytest.mark.parametrize(
    ("how", "jobs"), [("Ctrl-C", 1), ("Ctrl-C", 2), ("SIGTERM", 2), ("SIGKILL", 1), ("SIGKILL", 2)]
)
def test_resuming_after_a_signal(run, nisqa, how, jobs):
    [first] = paths = write_corpus(Path("clips"), 1)
    paths += [shutil.copy(first, f"clips/{index:03}.wav") for index in range(1, 640)]  # 5 batches
    command = ("score", "clips", "-m", nisqa, "-o", RESULTS)
    with start(
        *command, f"-j{jobs}", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_for_rows(RESULTS, 5, process)
        if how == "Ctrl-C":  # A terminal signals the workers too.
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.send_signal(getattr(signal, how))
        messages = process.communicate(timeout=60)[1]  # Returns only once the workers are gone too.
    assert "Traceback" not in messages
    assert how == "SIGKILL" or ("--resume" in messages and process.returncode == 130)
    assert len(parse_csv(RESULTS.read_text())) < len(paths)
    run(*command, "-j1", "--resume")
    rows = parse_csv(RESULTS.read_text())
    assert [row["deg"] for row in rows] == list(map(str, paths))
    assert all(row["loud_pred"] and row["model"] == "random" for row in rows)


def test_resuming_after_a_full_disk(run, nisqa):
    write_corpus(Path("clips"), 6, seconds=1)
    command = ("score", "clips", "-m", nisqa, "-j1", "--window", 0.2)
    with start(
        *command,
        "-o",
        RESULTS,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500)),
    ) as process:
        messages = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "error: out.csv: File too large" in messages
    assert "--resume" in messages
    assert RESULTS.stat().st_size == 1500
    run(*command, "-o", RESULTS, "--resume")
    assert numbers(parse_csv(RESULTS.read_text())) == near(numbers(run(*command).rows))


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_resuming_from_any_torn_state(score, format):
    Path("clips/001.wav").write_bytes(b"bad")  # It is tried again, and keeps its place.
    score("-f", format, status=1)
    results, journal = RESULTS.read_bytes(), JOURNAL.read_bytes()
    first_mark = journal.index(b"\n") + 1
    sizes = range(0, len(results), len(results) // 4)
    # A file that ends with a whole row was shortened by hand, which another test covers.
    in_mid_row = [size - 4 if b"\n" in results[size - 1 : size + 1] else size for size in sizes]
    cuts = [(size, len(journal)) for size in [*in_mid_row, len(results) - 1]]
    cuts += [(len(results), size) for size in range(first_mark, len(journal), 67)]
    for results_size, journal_size in [*cuts, (0, 0), (0, 20)]:
        RESULTS.write_bytes(results[:results_size])
        JOURNAL.write_bytes(journal[:journal_size])
        score("-f", format, "--resume", status=1)
        assert (RESULTS.read_bytes(), JOURNAL.read_bytes()) == (results, journal)


def test_changed_inputs_give_each_file_once(score, run, nisqa, monkeypatch):
    score()
    shutil.copy("clips/000.wav", "clips/001b.wav")
    Path("clips/002.wav").unlink()
    monkeypatch.chdir("clips")
    run(
        "score",
        ".",
        "003.wav",
        "-m",
        nisqa,
        "--window",
        0.15,
        "-j1",
        "-o",
        "../out.csv",
        "--resume",
    )
    names = [Path(row["deg"]).stem for row in parse_csv(Path("../out.csv").read_text())][::2]
    assert names == ["000", "001", "002", "003", "001b", "003"]  # 003 is now named twice.


def test_failed_and_changed_files_are_done_again_in_their_places(score):
    Path("clips/000.wav").rename("good.wav")
    Path("clips/000.wav").write_bytes(b"bad")
    score(status=1)
    Path("good.wav").replace("clips/000.wav")
    write_corpus(Path("longer"), 1, seconds=0.6)[0].replace("clips/002.wav")
    assert "2 files in" in score("--resume").err
    resumed = RESULTS.read_bytes(), JOURNAL.read_bytes()
    assert "0 files in" in score("--resume").err
    score("--overwrite")
    assert (RESULTS.read_bytes(), JOURNAL.read_bytes()) == resumed
    assert sorted(os.listdir()) == ["clips", "longer", "out.csv", "out.csv.resume"]  # noqa: PTH208


def test_a_change_that_keeps_the_size_is_noticed(score):
    score()
    before = parse_csv(RESULTS.read_text())
    shutil.copyfile("clips/003.wav", "clips/000.wav")
    score("--resume")
    after = parse_csv(RESULTS.read_text())
    assert after[0]["mos_pred"] == before[6]["mos_pred"] != before[0]["mos_pred"]


def test_rows_stay_if_their_audio_has_gone(run):
    paths = write_corpus(Path("clips"), 2)
    command = ("detect", *paths, "-j1", "-o", RESULTS)
    run(*command)
    before = RESULTS.read_bytes()
    paths[0].unlink()
    run(*command, "--resume")
    assert RESULTS.read_bytes() == before


class Killed(BaseException):
    pass


@pytest.mark.parametrize("step", ["before the rewrite", "before the results", "before the journal"])
def test_a_kill_while_rows_move_into_place_loses_nothing(score, monkeypatch, step):
    score()
    write_corpus(Path("longer"), 1, seconds=0.6)[0].replace("clips/001.wav")

    def kill(*_):
        raise Killed

    owner, name = {
        "before the rewrite": (Journal, "rewrite"),
        "before the results": (shutil, "move"),
        "before the journal": (shutil, "copyfileobj"),
    }[step]
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, name, kill)
        score("--resume")
    assert "0 files in" in score("--resume").err
    resumed = RESULTS.read_bytes(), JOURNAL.read_bytes()
    score("--overwrite")
    assert (RESULTS.read_bytes(), JOURNAL.read_bytes()) == resumed


def test_results_are_never_replaced_unasked(score):
    RESULTS.write_text("precious")
    assert "--resume" in score(status=2).err
    assert "cannot be resumed without out.csv.resume" in score("--resume", status=1).err
    assert RESULTS.read_text() == "precious"
    assert not JOURNAL.exists()
    score("--overwrite")
    assert len(parse_csv(RESULTS.read_text())) == 8


def test_other_runs_are_refused(score, run, nisqa):
    score()
    before = RESULTS.read_bytes()
    shutil.copytree(nisqa, "other")  # The same name, but not the same model.
    manifest = json.loads(Path("other/manifest.json").read_text())
    manifest["files"]["model.onnx"]["sha256"] = "0" * 64
    Path("other/manifest.json").write_text(json.dumps(manifest))
    assert "another model" in score("--resume", "-m", "other", status=1).err
    assert '"channel": 0' in score("--resume", "--channel", 0, status=1).err
    assert "format" in score("--resume", "-f", "jsonl", status=1).err
    Path("clips").rename("moved")
    write_corpus(Path("clips/new"), 1)
    assert "none of these files" in score("--resume", status=1).err
    assert RESULTS.read_bytes() == before


@pytest.mark.parametrize(
    "edit",
    [lambda text: text.replace(",", ";"), lambda text: text + "my note\n", lambda _: "other"],
)
def test_edited_results_are_refused(score, edit):
    score()
    RESULTS.write_text(edited := edit(RESULTS.read_text()))
    assert "has been changed" in score("--resume", status=1).err
    assert RESULTS.read_text() == edited


def shorten_last_row(text):
    earlier, _, last = text.rstrip().rpartition("\n")
    return f"{earlier}\n{last.replace('random', 'me')}\n"


CORRECTIONS = {
    "last row shortened": shorten_last_row,
    "and saved with no line break": lambda text: shorten_last_row(text).rstrip(),
    "last row deleted": lambda text: "".join(text.splitlines(keepends=True)[:-1]),
    "last file's rows deleted": lambda text: "".join(text.splitlines(keepends=True)[:-2]),
    "row added": lambda text: text + text.splitlines(keepends=True)[-1],
}


@pytest.mark.parametrize("format", ["csv", "jsonl"])
@pytest.mark.parametrize("was_interrupted", [False, True])
def test_a_correction_at_the_end_stays(score, monkeypatch, format, was_interrupted):
    def interrupt(progress):
        raise KeyboardInterrupt

    if was_interrupted:
        with monkeypatch.context() as patch:
            calls = iter([lambda _: None, lambda _: None, interrupt])
            patch.setattr(Progress, "advance", lambda progress: next(calls)(progress))
            score("-f", format, status=130)
    else:
        score("-f", format)
    results = RESULTS.read_text()
    for name, correct in CORRECTIONS.items():
        RESULTS.write_text(corrected := correct(results))
        assert "has been changed" in score("-f", format, "--resume", status=1).err, name
        assert RESULTS.read_text() == corrected, name


def test_a_run_goes_on_with_the_model_that_it_began_with(run, nisqa):
    write_corpus(Path("clips"), 1)
    run("score", "clips", "-m", nisqa, "-o", RESULTS)
    write_corpus(Path("clips/more"), 1)
    run("score", "clips", "-j1", "-o", RESULTS, "--resume")
    assert [row["model"] for row in parse_csv(RESULTS.read_text())] == ["random", "random"]


def as_released(journal, **changes):
    """Rewrite a journal's heading without the fields that d29d1f2 did not write."""
    first, *marks = journal.read_text().splitlines(keepends=True)
    heading = {k: v for k, v in json.loads(first).items() if k not in ("source", "inputs")}
    journal.write_text(json.dumps(heading | changes) + "\n" + "".join(marks))


def test_a_released_run_goes_on_after_its_ready_model_was_rebuilt(run, vad):
    write_corpus(Path("clips"), 1)
    command = ("detect", "clips", "-j1", "-o", RESULTS)
    run(*command)
    as_released(JOURNAL, fingerprint="0" * 64)
    write_corpus(Path("clips/more"), 1)
    assert "another model" in run(*command, "--resume", "-m", vad, status=1).err
    assert "after 1 done before" in run(*command, "--resume").err


@pytest.mark.parametrize("is_released", [False, True])
def test_what_the_times_mean_must_not_change(run, is_released):
    write_corpus(Path(), 2, seconds=2)
    Path("list.csv").write_text("path,start,end\n000.wav,0,1\n000.wav,1,2\n001.wav,,\n")
    command = ("detect", "list.csv", "-j1", "-o", RESULTS)
    run(*command, "--no-segments")
    if is_released:
        as_released(JOURNAL)
    before = RESULTS.read_bytes()
    assert "times" in run(*command, "--resume", status=1).err
    assert "0 files" in run(*command, "--resume", "--no-segments").err
    assert RESULTS.read_bytes() == before


def test_a_table_without_a_later_column_takes_only_rows_that_need_none(run, cases, monkeypatch):
    write_corpus(Path("clips"), 1)
    command = ("detect", "clips", "-j1", "-o", RESULTS)
    with monkeypatch.context() as patch:
        patch.setattr(SegmentRows, "columns", [Column("start"), Column("end")])
        run(*command)
    write_corpus(Path("clips/more"), 1)
    shutil.copyfile(cases / "defaults/channels/call.flac", "clips/call.flac")
    run(*command, "--resume", status=1)
    first, call, second = parse_csv(RESULTS.read_text())
    assert list(first) == ["path", "start", "end", "model", "error"]
    assert "needs a column 'channel'" in call["error"]
    assert second["error"] == ""


def test_two_runs_cannot_share_results(score):
    with JOURNAL.open("a") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "Another run" in score("--resume", status=2).err


def test_format_1_can_be_resumed_for_ever(run, nisqa):
    """These bytes are as the first release wrote them. Never edit them to suit a change."""
    write_corpus(Path("clips"), 2)
    kept = (
        b"deg,mos_pred,noi_pred,dis_pred,col_pred,loud_pred,model,error\n"
        b"clips/000.wav,1.0,2.0,3.0,4.0,5.0,seeded,\n"
    )
    RESULTS.write_bytes(kept + b"clips/001.wav,3.")
    journal = (
        '{"format_version":1,"command":"score","model":"seeded","fingerprint":"FINGERPRINT",'
        '"options":{},"format":"csv","columns":["deg","mos_pred","noi_pred","dis_pred","col_pred",'
        '"loud_pred","model","error"]}\n'
        f'["aca7242d63c7a8c5",{len(kept)},{zlib.crc32(kept)},false]\n'
    ).replace("FINGERPRINT", Bundle.open(nisqa).manifest.fingerprint)
    command = ("score", "clips", "-m", nisqa, "-o", RESULTS, "--resume")
    JOURNAL.write_text(journal.replace('"format_version":1', '"format_version":3'))
    assert "newer speechzoo" in run(*command, status=1).err
    JOURNAL.write_text(journal)
    run(*command, "-j1")
    assert RESULTS.read_bytes().startswith(kept)
    assert [row["deg"] for row in parse_csv(RESULTS.read_text())] == [
        "clips/000.wav",
        "clips/001.wav",
    ]

    # It is format 2 from here on, so a change to the first run's audio is noticed.
    assert json.loads(JOURNAL.read_text().splitlines()[0])["format_version"] == 2
    shutil.copyfile("clips/001.wav", "clips/000.wav")
    run(*command)
    first, second = parse_csv(RESULTS.read_text())
    assert (first["deg"], first["mos_pred"]) == ("clips/000.wav", second["mos_pred"])
