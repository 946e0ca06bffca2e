"""DNSMOS and Distill-MOS, from file to scores, against Microsoft's packages."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from benchmarks.clips import looped_speech
from benchmarks.harness import Bench, Result
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.originals.fetching import fetch
from speechzoo.tasks.quality.task import QualityModel
from speechzoo_conversion.distill_mos import reference as distill_mos
from speechzoo_conversion.dnsmos import reference as dnsmos

_RATE = 16_000
_CONVOLUTIONS = (
    "Both sides spend most of their time in convolutions that run near the processor's best rate, "
    "so the gain is only what the rewrites leave out."
)
_OURS = "import speechzoo; speechzoo.load({name!r}, threads=1).score({clip!r})"
# The package takes no number of threads, so its sessions get one here.
_SPEECHMOS = """
import functools, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
onnxruntime.InferenceSession = functools.partial(onnxruntime.InferenceSession, sess_options=options)
from speechmos import dnsmos
dnsmos.run({clip!r}, 16000)
"""
_DISTILLMOS = """
from speechzoo_conversion.torch_audio import import_torchaudio
import_torchaudio()
import distillmos, soundfile, torch
samples, _ = soundfile.read({clip!r}, dtype="float32")
with torch.no_grad():
    distillmos.ConvTransformerSQAModel().eval()(torch.from_numpy(samples)[None])
"""


def run(bench: Bench) -> Iterator[Result]:
    targets = {4: 2.5, 10: None, 16: 2.5}
    yield from _model(bench, "DNSMOS", "dnsmos", _speechmos(), _SPEECHMOS, targets)
    original = distill_mos.Reference(fetch(Blueprint.named("distill_mos").original)).score_file
    yield from _model(bench, "Distill-MOS", "distill_mos", original, _DISTILLMOS, {3: 2.5, 10: 1.7})


def _model(
    bench: Bench,
    title: str,
    name: str,
    original: Callable[[Path], Any],
    program: str,
    targets: dict[int, float | None],
) -> Iterator[Result]:
    model = QualityModel.load(name, threads=1)
    for seconds, target in targets.items():
        clip = looped_speech(bench, seconds, _RATE)
        contestants = {
            "ours": functools.partial(model.score, clip),
            "original": functools.partial(original, clip),
        }
        with bench.threads(1):  # A race between different answers shows nothing.
            np.testing.assert_allclose(
                astuple(model.score(clip)), original(clip), atol=1e-4, rtol=0
            )
            timings = bench.interleave(contestants, rounds=7, warmup=1)
        result = timings.speed(f"{title}, {seconds} s, 16 kHz", "original", at_least=target)
        yield result if result.met else replace(result, note=_CONVOLUTIONS)

    short, long = (str(looped_speech(bench, seconds, _RATE)) for seconds in (10, 100))
    programs = _OURS.format(name=name, clip=short), program.format(clip=short)
    yield from bench.cold_start(f"{title}, 10 s, 16 kHz", "original", *programs)
    peak = bench.process("-c", _OURS.format(name=name, clip=long)).megabytes
    yield Result(section="memory", work=f"{title}, 100 s, 16 kHz", ours=peak, unit="MB")


def _speechmos() -> Callable[[Path], Any]:
    p835, p808 = (fetch(file) for file in Blueprint.named("dnsmos").originals)
    reference = dnsmos.Reference(p835, original_windows=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    reference.original.onnx_sess = onnxruntime.InferenceSession(p835, options)
    reference.original.p808_onnx_sess = onnxruntime.InferenceSession(p808, options)
    return reference.score_file
