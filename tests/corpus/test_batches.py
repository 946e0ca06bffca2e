"""Short files share runs of a graph, and nothing in their results shows it."""

import gzip
import json
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import speechzoo
from speechzoo.audio import compressed
from speechzoo.batch import remote
from speechzoo.batch.backlog import Backlog
from speechzoo.batch.local import run_in_processes
from speechzoo.batch.outcomes import compute_whole
from speechzoo.batch.steps import Batching
from speechzoo.batch.turns import HELD_SECONDS, compute_in_turns
from speechzoo.bundle.session import OnnxGraph
from speechzoo.tasks.quality.options import WindowOptions
from speechzoo.tasks.quality.panel import PanelLoader
from speechzoo.tasks.quality.rows import ScoreRows
from speechzoo.tasks.resolver import ModelLoader, resolve
from speechzoo.tasks.silero_vad.options import DetectOptions
from speechzoo.tasks.silero_vad.rows import SegmentRows
from speechzoo.tasks.transcription.rows import TranscriptRows
from tests.audio.builders import encoded, speech
from tests.corpus.builders import (
    BatchedRows,
    UnbatchedRows,
    WarmingLoader,
    parse_csv,
    requests_for,
    write_corpus,
    write_talk,
)
from tests.corpus.closeness import near, numbers
from tests.tables.builders import archive


def loader_of(bundle, providers=None):
    return ModelLoader(object, resolve(str(bundle)), providers)


def backlog_of(paths):
    return Backlog(requests_for(paths), len(paths), BatchedRows.batch_bytes)


@pytest.fixture
def shapes(monkeypatch):
    """Of each waveform that a graph is given in this process."""
    seen, run = [], OnnxGraph.run

    def watched(graph, /, **arrays):
        seen.append(arrays["waveform"].shape)
        return run(graph, **arrays)

    monkeypatch.setattr(OnnxGraph, "run", watched)
    return seen


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Clips of many lengths, rates and levels, among files that fail or are warned of."""
    voice = speech(seconds=7)[5000:]
    contents = [
        *(encoded(voice[:size], 16000) for size in (9000, 9001, 10240, 12345, 14000, 21000)),
        *(encoded(voice[:size:2], 8000) for size in (18000, 20000)),
        encoded(voice[:9500] / 100, 16000),
        encoded(np.resize(voice, 140_000), 16000),  # More than one block of the VAD's.
        encoded(voice[:700], 16000),
        encoded(np.zeros(9000), 16000),
        b"not audio",
    ]
    folder = tmp_path_factory.mktemp("mixed")
    for index, content in enumerate(contents):
        (folder / f"{index:02}.wav").write_bytes(content)
    return sorted(folder.iterdir())


WINDOWS = WindowOptions(window=3)
ROWS = {
    "score": ("nisqa", lambda loader: ScoreRows(PanelLoader([loader]))),
    "windows": (
        "nisqa",
        lambda each: ScoreRows(PanelLoader([each]), None, WindowOptions(window=3)),
    ),
    "detect": ("vad", lambda loader: SegmentRows(loader, None, DetectOptions())),
    "transcribe": ("stt", TranscriptRows),
}


@pytest.mark.parametrize("command", ROWS)
def test_any_grouping_gives_the_outcomes_of_the_files_alone(request, mixed, shapes, command):
    bundle, make_rows = ROWS[command]
    rows = make_rows(loader_of(request.getfixturevalue(bundle)))
    model = rows.loader.load(1)
    shapes.clear()
    alone = {path: compute_whole(rows, model, *requests_for([path])) for path in mixed}
    assert {batch for batch, _ in shapes} == {1}

    @settings(max_examples=10)
    @given(st.lists(st.sampled_from(mixed), min_size=2, max_size=10))
    def check(paths):
        outcomes = compute_in_turns(rows, model, requests_for(paths))
        for path, outcome in zip(paths, outcomes, strict=True):
            assert vars(outcome) == near(vars(alone[path]))

    check()
    assert max(shapes)[0] > 1


@given(st.lists(st.floats(0.01, 30)))
def test_a_split_has_each_item_once_and_keeps_its_limits(lengths):
    batches = list(Batching(seconds=20, padding=1).split(lengths))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in (batch for batch in batches if len(batch) > 1):
        padded = len(batch) * max(lengths[index] for index in batch)
        assert padded <= min(20, sum(lengths[index] for index in batch) + 1 + 1e-9)


def test_the_command_batches(run, nisqa, shapes):
    write_corpus(Path("clips"), 12)
    run("score", "clips", "-m", nisqa, "-j1")
    assert shapes == [(12, 4800)]


def test_errors_and_warnings_stay_with_their_files(vad):
    names = ["a", "b", "noisy", "c", "d", "bad", "odd", "e", "f", "g", "h", "i", "j"]
    outcomes = list(compute_in_turns(BatchedRows(loader_of(vad)), None, requests_for(names)))
    by_name = dict(zip(names, outcomes, strict=True))
    assert {name: each.error for name, each in by_name.items() if each.error} == {
        "bad": "bad is bad",
        "odd": "odd failed with ZeroDivisionError: surprise.",
    }
    assert {name: each.warnings for name, each in by_name.items() if each.warnings} == {
        "noisy": ["noisy before the step", "noisy in the step"]
    }
    assert all(each.rows[0]["name"] == name for name, each in by_name.items() if not each.error)
    assert by_name["j"].rows[0]["batch"] == 4


def test_a_file_that_kills_the_worker_of_its_batch_costs_only_its_own_row(vad):
    names = ["a", "fatal", "b", "bad", *"cdefghijklmn"]
    outcomes = list(run_in_processes(BatchedRows(loader_of(vad)), backlog_of(names), 1, 1))
    assert outcomes.pop(3).error == "bad is bad"
    assert outcomes.pop(1).error.startswith("fatal ended each worker")
    assert [outcome.rows[0]["name"] for outcome in outcomes] == list("abcdefghijklmn")
    assert max(outcome.rows[0]["batch"] for outcome in outcomes) == 4


def test_only_so_much_audio_waits_and_an_early_end_unwinds_every_input(vad):
    unwound = []

    class TidyRows(BatchedRows):
        def compute(self, model, request):
            try:
                yield from super().compute(model, request)
            finally:
                unwound.append(request.name)

    def interrupted(calls):
        assert sum(call.seconds for call in calls) == HELD_SECONDS
        raise KeyboardInterrupt

    names = list(map(str, range(60)))
    with pytest.raises(KeyboardInterrupt):
        next(compute_in_turns(TidyRows(loader_of(vad)), None, requests_for(names), interrupted))
    assert unwound == names[: round(HELD_SECONDS / 10)]


def test_long_files_and_pipes_go_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, megabytes in {"short": 0, "middling": 3, "long": 5}.items():
        with Path(name).open("wb") as file:
            file.truncate(megabytes << 20)
    os.mkfifo("pipe")
    batches = [["short", "absent"], ["long"], ["short"], ["pipe"], ["-"], ["middling"] * 5]
    batches += [["middling", *["short"] * 7], ["short"]]
    backlog = backlog_of([name for batch in batches for name in batch])
    taken = iter(lambda: backlog.take(8), [])
    assert [[request.name for request in batch] for batch in taken] == batches


def test_lossy_audio_counts_as_what_it_decodes_to(tmp_path):
    """A stereo file is held whole while it waits, and 400 kB of MP3 are a minute of it."""
    for name, size in {
        "a.wav": 400_000,
        "a.txt": 400_000,
        "a.MP3": 100_000,
        "b.opus": 400_000,
    }.items():
        (tmp_path / name).write_bytes(bytes(size))
    sizes = {path.name: len(backlog_of([path] * 50).take(50)) for path in tmp_path.iterdir()}
    assert sizes == {"a.wav": 41, "a.txt": 41, "a.MP3": 13, "b.opus": 1}


def test_a_second_ctrl_c_in_a_batch_does_not_hang_the_exit(vad):
    program = f"""
import signal, threading, time
from speechzoo.batch.turns import compute_in_turns
from speechzoo.tasks.resolver import ModelLoader, resolve
from tests.corpus.builders import BatchedRows, requests_for

def press(*_):
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    time.sleep(0.5)

class SlowToUnwind(BatchedRows):
    def compute(self, model, request):
        try:
            yield from super().compute(model, request)
        finally:
            press()

signal.signal(signal.SIGINT, signal.default_int_handler)
rows = SlowToUnwind(ModelLoader(object, resolve({str(vad)!r})))
next(compute_in_turns(rows, None, requests_for("abc"), press))
"""
    root = Path(__file__).parents[2]
    ended = subprocess.run(
        [sys.executable, "-c", program], cwd=root, capture_output=True, timeout=60
    )
    assert ended.stderr.endswith(b"KeyboardInterrupt\n")


def test_a_crash_costs_only_its_own_row_on_one_core_and_when_resumed(run, vad, monkeypatch):
    paths = write_corpus(Path("clips"), 3)
    paths[1].rename("clips/fatal.wav")
    monkeypatch.setattr("speechzoo.batch.run.usable_cores", lambda: 1)
    monkeypatch.setattr("speechzoo.batch.run.run_here", None)  # The file would kill this process.
    monkeypatch.setattr("speechzoo.cli.detect.SegmentRows", lambda loader, *_: BatchedRows(loader))
    for options in [(), ("--resume",)]:
        run("detect", "clips", "-m", vad, "-o", "out.csv", *options, status=1)
        rows = parse_csv(Path("out.csv").read_text())
        assert [row["name"] for row in rows] == ["000.wav", "002.wav", ""]
        assert "ended each worker" in rows[2]["error"]


def test_a_compressed_shard_is_batched_in_one_pass(run, vad, shapes, monkeypatch):
    paths = write_corpus(Path("clips"), 12, seconds=0.5)
    members = {path.name: path.read_bytes() for path in paths}
    Path("shard.tar.gz").write_bytes(gzip.compress(archive(members)))
    expected = [row["end"] for row in run("detect", "clips", "-m", vad, "-j1").rows]
    shapes.clear()
    passes, open_archive = [], compressed.open_archive
    monkeypatch.setattr(compressed, "open_archive", lambda p: passes.append(p) or open_archive(p))
    assert [row["end"] for row in run("detect", "shard.tar.gz", "-m", vad, "-j1").rows] == expected
    assert ({batch for batch, _ in shapes}, len(passes)) == ({12}, 1)


def test_inputs_that_are_read_twice_in_a_batch_cost_no_second_pass(run, gpu, monkeypatch):
    members = {path.name: path.read_bytes() for path in write_corpus(Path("clips"), 40)}
    Path("shard.tar.gz").write_bytes(gzip.compress(archive(members)))
    passes, open_archive = [], compressed.open_archive
    monkeypatch.setattr(compressed, "open_archive", lambda p: passes.append(p) or open_archive(p))
    run("split", "shard.tar.gz", "-o", "corpus", "-j1", "--provider", "cuda")
    assert len(passes) == 1


def test_rows_do_not_wait_for_a_pipe_that_comes_after_them(run, vad):
    paths = write_corpus(Path("clips"), 3)
    os.mkfifo("pipe.wav")
    written = []

    def feed():
        with Path("pipe.wav").open("wb") as pipe:  # This returns once the run opens it too.
            written.extend(parse_csv(Path("out.csv").read_text()))
            pipe.write(paths[0].read_bytes())

    threading.Thread(target=feed, daemon=True).start()
    run("detect", *paths, "pipe.wav", "-m", vad, "-j1", "-o", "out.csv")
    assert [row["path"] for row in written] == list(map(str, paths))


def test_ctrl_c_in_a_batch_loses_nothing(run, nisqa, monkeypatch):
    write_corpus(Path("clips"), 10)
    command = ("score", "clips", "-m", nisqa, "-j1")
    monkeypatch.setattr(ScoreRows, "batch_size", 4)
    expected = run(*command).out

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        runs = iter([OnnxGraph.run, interrupt])
        patch.setattr(OnnxGraph, "run", lambda graph, **arrays: next(runs)(graph, **arrays))
        assert "4 of 10 files are in" in run(*command, "-o", "out.csv", status=130).err
    run(*command, "-o", "out.csv", "--resume")
    assert Path("out.csv").read_text() == expected


@pytest.mark.parametrize("jobs", [1, 2])
def test_on_a_provider_one_model_takes_large_batches(run, nisqa, gpu, jobs):
    """The fake is in this process alone, so a worker that opened the model would fail."""
    paths = write_corpus(Path("clips"), 48, seconds=2)
    paths[5].write_bytes(b"not audio")
    command = ("score", "clips", "-m", nisqa)
    expected = numbers(run(*command, "-j1", status=1).rows)
    rows = run(*command, "--provider", "cuda", "-j", jobs, status=1).rows
    assert numbers(rows) == near(expected)
    assert len(gpu.sessions) == 1
    assert max(each.shapes["waveform"] for each in gpu.runs)[0] > 10  # A CPU takes 20 s.


def test_several_models_each_take_batches_on_a_provider(run, nisqa, gpu):
    write_corpus(Path("clips"), 8)
    command = ("score", "clips", "-m", f"{nisqa},distill_mos", "-f", "jsonl")
    expected = list(map(json.loads, run(*command, "-j1").out.splitlines()))
    lines = run(*command, "-j2", "--provider", "cuda").out.splitlines()
    assert list(map(json.loads, lines)) == near(expected)
    shared = [each.shapes for each in gpu.runs if each.shapes["waveform"] == (2, 4800)]
    assert {"sample_rate" in each for each in shared} == {True, False}  # Only NISQA takes it.


def test_split_gives_the_same_corpus_on_a_provider(run, nisqa, gpu):
    for index in range(8):
        write_talk(Path(f"talks/{index}.wav"), [0.5, 2 + index / 10, 0.5])

    def manifest(folder, *options):
        run("split", "talks", "-o", folder, "--score", nisqa, *options)
        return list(map(json.loads, Path(folder, "manifest.jsonl").read_text().splitlines()))

    expected = manifest("cpu", "-j1")
    assert manifest("gpu", "-j2", "--provider", "cuda") == near(expected)
    assert sum("mos" in row for row in expected) >= 8


def test_a_batch_that_is_too_large_for_the_device_is_divided(run, vad, gpu):
    write_corpus(Path("clips"), 40, seconds=0.5)
    expected = run("detect", "clips", "-m", vad, "-j1").out
    gpu.fails = lambda feed: len(feed["waveform"]) > 8
    assert run("detect", "clips", "-m", vad, "-j2", "--provider", "cuda").out == expected
    assert any(gpu.fails({"waveform": range(each.shapes["waveform"][0])}) for each in gpu.runs)


@pytest.mark.parametrize("command", ["detect", "score", "evaluate", "split"])
def test_a_provider_that_is_wrong_ends_the_run_of_several_workers(run, vad, nisqa, gpu, command):
    ratings = (f"{path},{2 + index}\n" for index, path in enumerate(write_corpus(Path("clips"), 4)))
    Path("rated.csv").write_text("path,mos\n" + "".join(ratings))
    arguments = {
        "detect": ("clips", "-m", vad),
        "score": ("clips", "-m", nisqa),
        "evaluate": ("rated.csv", "-m", nisqa),
        "split": ("clips", "-o", "corpus"),
    }
    gpu.wrong.add("model")
    result = run(command, *arguments[command], "-j2", "--provider", "cuda", status=1)
    assert (result.out, result.err.count("error:")) == ("", 1)
    assert "does not give its stored answers" in result.err


def test_a_worker_may_run_a_graph_on_a_provider_while_it_loads(vad, gpu, tmp_path):
    rows = UnbatchedRows(WarmingLoader(object, resolve(str(vad)), "cuda"))
    [outcome] = run_in_processes(rows, backlog_of(write_corpus(tmp_path, 1)), 1, 1)
    assert (outcome.error, len(outcome.rows)) == (None, 1)


def test_a_dask_workers_children_share_the_model_of_any_family(vad, gpu, tmp_path, monkeypatch):
    requests = requests_for(write_corpus(tmp_path, 3))
    rows = UnbatchedRows(loader_of(vad, "cuda"))
    on_cpu = speechzoo.load(vad, threads=1)
    pickled = pickle.dumps(rows)
    monkeypatch.setattr(remote, "IDLE_SECONDS", 0.0)
    with remote._borrowed_worker(pickled) as busy:
        outcomes = busy.compute(requests[:1])
        opened = len(gpu.sessions)
        answer = remote.compute(speechzoo.__version__, pickled, pickle.dumps(requests[1:]))
    found = [outcome.rows[0] for outcome in outcomes + pickle.loads(answer)]
    assert len(gpu.sessions) == opened > 0
    assert len({row["process"] for row in found} - {os.getpid()}) == 2
    for row, request in zip(found, requests, strict=True):
        assert row["first"] == near(compute_whole(rows, on_cpu, request).rows[0]["first"])
