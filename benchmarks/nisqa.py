"""NISQA, from file to scores, against the original and torchmetrics' port of it."""

import functools
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch

from benchmarks.clips import looped_speech
from benchmarks.harness import Bench, Result
from speechzoo.audio import read_audio
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.originals.fetching import fetch
from speechzoo.tasks.nisqa.task import Nisqa
from speechzoo.tasks.ready import prepare
from speechzoo_conversion.nisqa.reference import Reference

_BATCH = 16
_PRODUCTS = (
    "Two thirds of our time is matrix products and convolutions, and the rest is spread over many "
    "small steps. [NISQA](nisqa.md#how-it-is-made-fast) has the profile."
)
_SECOND_THREAD = (
    "A clip is over a thousand small steps in a row. Many are too small to divide, and the others "
    "pass data between the cores' caches. For many files, use `--jobs`."
)
_OURS = "import speechzoo; speechzoo.load({bundle!r}, threads=1).score({clip!r})"
_ORIGINAL = """
from nisqa.NISQA_model import nisqaModel
options = dict(mode="predict_file", ms_channel=None, output_dir=None, tr_device="cpu")
nisqaModel(dict(options, pretrained_model={weights!r}, deg={clip!r})).predict()
"""


def run(bench: Bench) -> Iterator[Result]:
    bundle, weights = _ready("nisqa")
    tts_bundle, tts_weights = _ready("nisqa_tts")
    original = Reference(weights)
    peers = {"original": _in_one_batch(original), "torchmetrics": _torchmetrics(bench, weights)}
    tts_peers = {"original": _in_one_batch(Reference(tts_weights))}

    model, tts = Nisqa.load(bundle, threads=1), Nisqa.load(tts_bundle, threads=1)
    race = functools.partial(_race, bench, 1)
    for rate in (48_000, 16_000):
        clips = [looped_speech(bench, 10, rate)]
        targets = {"original": 4, "torchmetrics": 5}
        yield from race(f"NISQA, 10 s, {rate // 1000} kHz", model, peers, clips, targets)
    second = looped_speech(bench, 1, 48_000)
    twice = dict.fromkeys(peers, 2)
    yield from race("NISQA, 1 s, 48 kHz", model, peers, [second], twice)
    yield from race(f"NISQA, {_BATCH} clips of 1 s, 48 kHz", model, peers, [second] * _BATCH, twice)
    clips = [looped_speech(bench, 10, 16_000)]
    yield from race("NISQA-TTS, 10 s, 16 kHz", tts, tts_peers, clips, {"original": 3})

    two_threads, clip = Nisqa.load(bundle, threads=2), looped_speech(bench, 10, 48_000)
    yield from _race(bench, 2, "NISQA, 10 s, 48 kHz", two_threads, peers, [clip], {})
    yield _second_thread(bench, model, two_threads, clip)
    yield _live_streams(bench, model)

    names = {"bundle": str(bundle), "weights": str(weights), "clip": str(clip)}
    programs = _OURS.format(**names), _ORIGINAL.format(**names)
    yield from bench.cold_start("NISQA, 10 s, 48 kHz", "original", *programs, faster=10, smaller=3)
    yield _ten_times_the_length(bench, model)
    for name, folder, seconds in (("NISQA", bundle, 300), ("NISQA-TTS", tts_bundle, 120)):
        program = _OURS.format(bundle=str(folder), clip=str(looped_speech(bench, seconds, 48_000)))
        yield Result(
            section="memory",
            work=f"{name}, {seconds} s (its limit), 48 kHz",
            ours=bench.process("-c", program).megabytes,
            unit="MB",
            at_most=2000,
        )


def _race(
    bench: Bench,
    threads: int,
    work: str,
    model: Nisqa,
    peers: dict[str, Callable[[list[Path]], Any]],
    clips: list[Path],
    targets: Mapping[str, float],
) -> Iterator[Result]:
    contestants = {name: functools.partial(peer, clips) for name, peer in peers.items()}
    with bench.threads(threads), warnings.catch_warnings(action="ignore"):
        ours = [[getattr(s, name) for name in model.outputs] for s in model.score_batch(clips)]
        for contestant in contestants.values():  # A race between different answers shows nothing.
            np.testing.assert_allclose(ours, contestant(), atol=1e-4, rtol=0)
        contestants["ours"] = functools.partial(model.score_batch, clips)
        timings = bench.interleave(contestants, rounds=11, pause=0.05 * (threads - 1))
    for peer in peers:
        result = timings.speed(work, peer, threads=threads, at_least=targets.get(peer))
        yield result if result.met else replace(result, note=_PRODUCTS)


def _second_thread(bench: Bench, one: Nisqa, two: Nisqa, clip: Path) -> Result:
    peer = "ours on one thread"
    contestants = {"ours": lambda: two.score(clip), peer: lambda: one.score(clip)}
    timings = bench.interleave(contestants, rounds=21, pause=0.05)
    return timings.speed("NISQA, 10 s, 48 kHz", peer, threads=2, at_least=1.6, note=_SECOND_THREAD)


def _live_streams(bench: Bench, model: Nisqa) -> Result:
    seconds, rate = 20, 48_000
    chunks = read_audio(looped_speech(bench, seconds, rate)).samples.reshape(-1, rate // 50)

    def stream() -> None:
        live = model.live(rate)
        for chunk in chunks:
            live.push(chunk)
        live.close()

    timings = bench.interleave({"ours": stream}, rounds=5, warmup=1)
    return Result(
        section="other",
        work="NISQA live, 48 kHz, 20 ms chunks, 10 s windows: streams on one core",
        ours=seconds / timings.median("ours"),
        unit="streams",
    )


def _ten_times_the_length(bench: Bench, model: Nisqa) -> Result:
    short, long = (
        functools.partial(model.score, looped_speech(bench, s, 48_000)) for s in (10, 100)
    )
    note = "Attention grows with the square of the length; the rest is linear."
    return bench.longer("NISQA, 100 s, 48 kHz", "10 s", short, long, at_most=13, note=note)


def _in_one_batch(original: Reference) -> Callable[[list[Path]], Any]:
    return lambda clips: original.score_files(*clips, batch_size=len(clips))


def _torchmetrics(bench: Bench, weights: Path) -> Callable[[list[Path]], Any]:
    from torchmetrics.functional.audio import nisqa

    # It downloads its weights unless it finds them in this folder.
    shutil.copyfile(weights, bench.scratch / "nisqa.tar")
    nisqa.NISQA_DIR = str(bench.scratch)

    def score(clips: list[Path]) -> Any:
        samples, rates = zip(*(soundfile.read(c, dtype="float32") for c in clips), strict=True)
        batch = torch.from_numpy(np.stack(samples))
        return nisqa.non_intrusive_speech_quality_assessment(batch, rates[0]).numpy()

    return score


def _ready(name: str) -> tuple[Path, Path]:
    """The ready model, whose graph is the one that an export writes, and the authors' file."""
    blueprint = Blueprint.named(name)
    return prepare(blueprint).folder, fetch(blueprint.original)
