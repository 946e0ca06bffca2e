"""Runs over a corpus: short files, a second core, ten times the inputs, and recordings of hours."""

import contextlib
import functools
import io
import json
import os
import shutil
import statistics
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import speechzoo
from benchmarks.harness import Bench, Process, Result
from speechzoo.audio import WavWriter, builtin_speech, read_audio, resample
from speechzoo.audio.decoder import Samples
from speechzoo.cli import main

_RATE = 48_000
_CLIPS = 600
_SHORT_CLIPS = 384
_CLIPS_PER_SHARD = 50
_HOUR = 3600


def run(bench: Bench) -> Iterator[Result]:
    nisqa = ("--model", bench.export("model=nisqa"))
    vad = ("--model", bench.export("model=silero_vad"))
    yield from (_short_files(bench, nisqa[1], rate) for rate in (16_000, _RATE))
    yield _second_core(bench, nisqa)

    # In one process, so that a worker's peak cannot hide growth in the process that writes.
    few, many = (
        _run(bench, "score", _corpus(bench, count, 0.2), count, *nisqa, "--jobs=1")
        for count in (1_000, 10_000)
    )
    yield from _tenfold("Corpus of 10,000 clips of 0.2 s", "1,000 clips", few, many)

    # With `detect`, whose model costs so little that the reading shows.
    few, many = (
        _run(bench, "detect", _shards(bench, n), n * _CLIPS_PER_SHARD, *vad, "--jobs=1")
        for n in (10, 100)
    )
    yield from _tenfold(f"100 tar shards of {_CLIPS_PER_SHARD} clips", "10 shards", few, many)

    hour = _recording(bench.scratch / "hour.wav", _HOUR)
    few, many = (
        _run(bench, "detect", _segments(hour, count), count, *vad, "--jobs=1", "--segments")
        for count in (1_000, 10_000)
    )
    yield from _tenfold("10,000 segments of an hour's WAV", "1,000 segments", few, many)
    clips = _run(bench, "detect", bench.scratch / "corpus_1000", 1_000, *vad, "--jobs=1")
    yield Result(
        section="other",
        work="1,000 segments of 0.2 s of an hour's WAV, start-up included",
        peer="1,000 files",
        ours=few.seconds,
        theirs=clips.seconds,
        unit="s",
        ratio=few.seconds / clips.seconds,
        at_most=1.5,
    )

    yield _split(bench, hour, *vad, "--score", nisqa[1])
    hour.unlink()

    two_hours = _recording(bench.scratch / "two_hours.wav", 2 * _HOUR)
    yield Result(
        section="memory",
        work="NISQA, two hours at 48 kHz, --window 10",
        ours=_run(bench, "score", two_hours, 720, *nisqa, "--window=10", "--jobs=2").megabytes,
        unit="MB",
        threads=2,
        at_most=500,
    )
    two_hours.unlink()


def _run(bench: Bench, command: str, source: Path, rows: int, *options: str | Path) -> Process:
    results = bench.scratch / "results.csv"
    arguments = (command, source, "-o", results, "--overwrite", *options)
    process = bench.process("-m", "speechzoo", *arguments)
    if results.read_bytes().count(b"\n") != rows + 1:
        raise RuntimeError(f"{source} did not give {rows} rows.")
    return process


def _short_files(bench: Bench, bundle: Path, rate: int) -> Result:
    """The whole command in this process, less the same command on one file: its start-up."""
    folder, results = bench.scratch / f"short_{rate}", bench.scratch / "results.csv"
    lengths = np.random.default_rng(0).uniform(0.9, 1.9, _SHORT_CLIPS).tolist()
    files = [_recording(folder / f"{i:03}.wav", each, rate) for i, each in enumerate(lengths)]
    model = speechzoo.load(bundle, threads=1)
    clips = [read_audio(_recording(bench.scratch / "clip.wav", 10, rate))] * 20

    def command(source: Path, rows: int) -> None:
        for earlier in bench.scratch.glob(f"{results.name}*"):  # With its journal.
            earlier.unlink()
        arguments = ("score", source, "--model", bundle, "-o", results, "-j1", "-q")
        with contextlib.suppress(SystemExit):
            main(list(map(str, arguments)))
        if results.read_bytes().count(b",\n") != rows:  # The last cell, `error`, is empty.
            raise RuntimeError(f"{source} did not give {rows} rows of scores.")

    contestants = {
        "all": lambda: command(folder, len(files)),
        "one": lambda: command(files[0], 1),
        "model": lambda: [model.predict([clip]) for clip in clips],
    }
    seconds = bench.interleave(contestants, rounds=7, warmup=1).seconds
    ours = np.subtract(seconds["all"], seconds["one"]) / sum(lengths[1:])
    theirs = np.divide(seconds["model"], sum(clip.duration for clip in clips))
    return Result(
        section="other",
        work=f"score, files of 0.9 to 1.9 s at {rate // 1000} kHz, a second of audio",
        peer="NISQA alone, 10 s clips",
        ours=1000 * float(np.median(ours)),
        theirs=1000 * float(np.median(theirs)),
        unit="ms",
        ratio=float(np.median(ours / theirs)),
        at_most=1.25,
        note="From listing the files to a journal on disk. Start-up is left out.",
    )


def _second_core(bench: Bench, model: tuple[str, Path]) -> Result:
    clips = _corpus(bench, _CLIPS, 10)
    rounds = [
        [_run(bench, "score", clips, _CLIPS, *model, f"--jobs={jobs}").seconds for jobs in (1, 2)]
        for _ in range(2)
    ]
    return Result(
        section="other",
        work=f"Corpus of {_CLIPS} clips of 10 s, two cores, start-up included",
        peer="one core",
        ours=statistics.median(two for _, two in rounds),
        theirs=statistics.median(one for one, _ in rounds),
        unit="s",
        ratio=statistics.median(one / two for one, two in rounds),
        threads=2,
        at_least=1.7,
    )


def _tenfold(work: str, peer: str, few: Process, many: Process) -> Iterator[Result]:
    for measure, small, large, unit, most in (
        ("time", few.seconds, many.seconds, "s", 11.0),
        ("peak memory", few.megabytes, many.megabytes, "MB", 1.1),
    ):
        yield Result(
            section="length",
            work=f"{work}, {measure}",
            peer=peer,
            ours=large,
            theirs=small,
            unit=unit,
            ratio=large / small,
            at_most=most,
        )


def _split(bench: Bench, recording: Path, *options: str | Path) -> Result:
    folder = bench.scratch / "split"
    process = bench.process("-m", "speechzoo", "split", recording, "-o", folder, *options)
    rows = [json.loads(line) for line in (folder / "manifest.jsonl").read_bytes().splitlines()]
    if sum(row["duration"] for row in rows if "mos" in row) < 0.8 * _HOUR:
        raise RuntimeError("split did not keep and score most of the hour.")
    shutil.rmtree(folder)
    return Result(
        section="memory",
        work="split, cutting and scoring an hour at 48 kHz",
        ours=process.megabytes,
        unit="MB",
        threads=2,
        at_most=500,
        note=f"It takes {process.seconds:.0f} s.",
    )


def _shards(bench: Bench, count: int) -> Path:
    """A folder of hard links to one WebDataset shard."""
    folder = bench.scratch / f"shards_{count}"
    folder.mkdir()
    clip = _recording(bench.scratch / "clip.wav", 0.2).read_bytes()
    with tarfile.open(folder / "000.tar", "w") as shard:
        for index in range(_CLIPS_PER_SHARD):
            for name, data in ((f"{index}.wav", clip), (f"{index}.txt", b"some words")):
                member = tarfile.TarInfo(name)
                member.size = len(data)
                shard.addfile(member, io.BytesIO(data))
    for index in range(1, count):
        os.link(folder / "000.tar", folder / f"{index:03}.tar")
    return folder


def _segments(recording: Path, count: int) -> Path:
    """A list of stretches of 0.2 s, all over the recording and in no order."""
    starts = np.random.default_rng(0).uniform(0, _HOUR - 1, count)
    path = recording.with_name(f"segments_{count}.csv")
    lines = (f"{recording.name},{start:.2f},0.2\n" for start in starts)
    path.write_text("path,offset,duration\n" + "".join(lines))
    return path


def _recording(path: Path, seconds: float, rate: int = _RATE) -> Path:
    """The built-in speech, looped."""
    samples = _speech(rate)
    with WavWriter(path, rate) as writer:
        while missing := round(seconds * rate) - writer.frames:
            writer.write(samples[:missing])
    return path


@functools.cache
def _speech(rate: int) -> Samples:
    speech = read_audio(builtin_speech())
    return np.roll(resample(speech.samples, speech.sample_rate, rate), -rate // 2)


def _corpus(bench: Bench, count: int, seconds: float) -> Path:
    """A folder of hard links to one clip. Each is opened, decoded and scored on its own."""
    folder = bench.scratch / f"corpus_{count}"
    first = _recording(folder / "00000.wav", seconds)
    for index in range(1, count):
        os.link(first, folder / f"{index:05}.wav")
    return folder
