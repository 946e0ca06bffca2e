"""A ready model's first use and later ones, against a bundle that was exported."""

import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import speechzoo
from benchmarks.harness import Bench, Result
from speechzoo.audio import WavWriter, builtin_speech, read_audio, resample
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.originals.fetching import fetch
from speechzoo.tasks.ready import cached_folder

WORK = "NISQA as a ready model, 10 s, 48 kHz"
PEER = "an exported bundle"
RATE = 48_000
ROUNDS = 7

PROGRAM = """
import os
os.environ.update(SPEECHZOO_CACHE={cache!r}, SPEECHZOO_CHECKPOINTS={checkpoints!r})
os.chdir({scratch!r})  # away from any ./onnx_exports
import speechzoo
speechzoo.load({source!r}, threads=1).score({audio!r})
"""


def run(bench: Bench) -> Iterator[Result]:
    exported, blueprint = bench.export("model=nisqa"), Blueprint.named("nisqa")
    checkpoints = fetch(blueprint.original).parents[1].absolute()
    speech = read_audio(builtin_speech())
    clip = np.resize(resample(speech.samples, speech.sample_rate, RATE), 10 * RATE)
    audio = bench.scratch / "ready.wav"
    with WavWriter(audio, RATE) as writer:
        writer.write(clip)

    def start(source: str | Path, cache: Path) -> float:
        places = {"cache": cache, "checkpoints": checkpoints, "scratch": bench.scratch}
        names = places | {"source": source, "audio": audio}
        program = PROGRAM.format(**{key: str(value) for key, value in names.items()})
        return bench.process("-c", program).seconds

    caches = [bench.scratch / f"cache{index}" for index in range(ROUNDS)]
    rounds = [(start("nisqa", c), start(exported, c), start("nisqa", c)) for c in caches]
    first, theirs, later = zip(*rounds, strict=True)
    yield _start(f"{WORK}: first use, with the original on disk", first, theirs, at_most=3)
    yield _start(f"{WORK}: later starts", later, theirs, at_most=1.1)

    filled = caches[0] / "ready" / cached_folder(blueprint).name
    ours, peer = (speechzoo.load(folder, threads=1) for folder in (filled, exported))
    timings = bench.interleave(
        {"ours": lambda: ours.score(clip, RATE), PEER: lambda: peer.score(clip, RATE)}, rounds=21
    )
    is_same = ours.bundle.manifest.fingerprint == peer.bundle.manifest.fingerprint
    note = "The two graphs are the same, byte for byte." if is_same else ""
    yield timings.speed(WORK, PEER, at_least=0.95, note=note)


def _start(work: str, ours: tuple[float, ...], theirs: tuple[float, ...], at_most: float) -> Result:
    return Result(
        section="other",
        work=f"{work} (the ratio is ours over theirs)",
        peer=PEER,
        ours=statistics.median(ours),
        theirs=statistics.median(theirs),
        unit="s",
        ratio=statistics.median(a / b for a, b in zip(ours, theirs, strict=True)),
        at_most=at_most,
    )
