"""`speechzoo score` on a corpus: a second core, ten times the files, and a two-hour recording."""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, Process, Result
from speechzoo.audio import WavWriter, builtin_speech, read_audio, resample

_RATE = 48_000
_CLIPS = 600


def run(bench: Bench) -> Iterator[Result]:
    bundle = bench.export("model=nisqa")

    def score(source: Path, rows: int, *options: str) -> Process:
        results = bench.scratch / "results.csv"
        arguments = ("score", source, "--model", bundle, "-o", results, "--overwrite", *options)
        process = bench.process("-m", "speechzoo", *arguments)
        if results.read_bytes().count(b"\n") != rows + 1:
            raise RuntimeError(f"{source} did not give {rows} rows.")
        return process

    clips = _corpus(bench, _CLIPS, 10)
    rounds = [[score(clips, _CLIPS, f"--jobs={jobs}").seconds for jobs in (1, 2)] for _ in range(3)]
    yield Result(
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

    # In one process, so that a worker's peak cannot hide growth in the process that writes.
    few, many = (score(_corpus(bench, n, 0.2), n, "--jobs=1") for n in (1_000, 10_000))
    for measure, field, unit, most in (
        ("time", "seconds", "s", 11.0),
        ("peak memory", "megabytes", "MB", 1.1),
    ):
        small, large = getattr(few, field), getattr(many, field)
        yield Result(
            section="length",
            work=f"Corpus of 10,000 clips of 0.2 s, {measure}",
            peer="1,000 clips",
            ours=large,
            theirs=small,
            unit=unit,
            ratio=large / small,
            at_most=most,
        )

    recording = _recording(bench.scratch / "two_hours.wav", 7200)
    yield Result(
        section="memory",
        work="NISQA, two hours at 48 kHz, --window 10",
        ours=score(recording, 720, "--window=10", "--jobs=2").megabytes,
        unit="MB",
        threads=2,
        at_most=500,
    )
    recording.unlink()


def _recording(path: Path, seconds: float) -> Path:
    """The built-in speech, looped."""
    speech = read_audio(builtin_speech())
    samples = np.roll(resample(speech.samples, speech.sample_rate, _RATE), -_RATE // 2)
    with WavWriter(path, _RATE) as writer:
        while missing := round(seconds * _RATE) - writer.frames:
            writer.write(samples[:missing])
    return path


def _corpus(bench: Bench, count: int, seconds: float) -> Path:
    """A folder of hard links to one clip. Each is opened, decoded and scored on its own."""
    folder = bench.scratch / f"corpus_{count}"
    first = _recording(folder / "00000.wav", seconds)
    for index in range(1, count):
        os.link(first, folder / f"{index:05}.wav")
    return folder
