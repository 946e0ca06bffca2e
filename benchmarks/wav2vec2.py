"""wav2vec2 on its released weights, which are downloaded, in float32 and int8."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.quantization import quantize_dynamic

import speechzoo
from benchmarks.harness import Bench, Result
from benchmarks.silero_vad import OURS, RATE, an_hour, recording, speech
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.tasks.ready import prepare
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.wav2vec2.reference import Reference
from speechzoo_pipeline.recipes import compose_jobs
from tests.wav2vec2.builders import random_checkpoint

WORKS = {"wav2vec2": "wav2vec2, 10 s", "wav2vec2_int8": "wav2vec2, `precision=int8`, 10 s"}
THEIRS = """
import soundfile, torch, transformers
torch.set_grad_enabled(False)
processor = transformers.Wav2Vec2Processor.from_pretrained({folder!r})
model = transformers.Wav2Vec2ForCTC.from_pretrained({folder!r})
samples, rate = soundfile.read({audio!r}, dtype="float32")
inputs = processor(samples, sampling_rate=rate, return_tensors="pt")
processor.batch_decode(model(**inputs).logits.argmax(2))
"""
FLOAT32_LIMIT = "Over four fifths of our time is matrix products that the original needs too."
INT8_LIMIT = (
    "2× needs nearly all products in integers. The convolutions, two fifths or more of the time "
    "that is left, stay in float32: in int8 they change too many words."
)
PEER = (
    "`quantize_dynamic` is given our float32 graph, and quantises its convolutions too. It takes "
    "one scale for a whole batch, so an item's answer depends on the others, and it "
    "[changes far more words](wav2vec2.md#parity)."
)
HOUR = (
    "Measured with a small network of random weights, since the released one would take a quarter "
    "of an hour. It shows that the runtime keeps nothing; the network sees 30 s at most."
)


def run(bench: Bench) -> Iterator[Result]:
    [job] = compose_jobs(["model=wav2vec2"])
    folder = job.part("converter")(Sources("wav2vec2", job.recipe.source.files)).original
    with bench.threads(1):
        yield from _speed(bench, folder)

    audio = recording(bench, 10)
    for name, work in WORKS.items():
        yield from bench.cold_start(
            work,
            "transformers",
            OURS.format(bundle=str(_ready(name)), method="transcribe", audio=audio),
            THEIRS.format(folder=str(folder), audio=audio),
            rounds=1,
        )
    checkpoint = random_checkpoint(bench.scratch / "wav2vec2")
    small = bench.export("model=wav2vec2_custom", f"checkpoint={checkpoint}")
    yield replace(an_hour(bench, "wav2vec2", small, "transcribe"), at_most=1.2, note=HOUR)


def _ready(name: str) -> Path:
    """By its name alone, an earlier export would be found first."""
    return prepare(Blueprint.named(name)).folder


def _speed(bench: Bench, folder: Path) -> Iterator[Result]:
    exact, int8 = (speechzoo.load(_ready(name), threads=1) for name in WORKS)
    original, clip = Reference(folder), speech(10)
    timings = bench.interleave(
        {
            "ours": lambda: exact.probabilities(clip, RATE),
            "int8": lambda: int8.probabilities(clip, RATE),
            "transformers": lambda: original.probabilities(clip),
            "quantize_dynamic": _quantized_by_onnxruntime(bench, exact.bundle.path("model.onnx")),
        },
        rounds=9,
        warmup=1,
    )
    yield timings.speed(WORKS["wav2vec2"], "transformers", at_least=1.25, note=FLOAT32_LIMIT)
    work = WORKS["wav2vec2_int8"]
    yield timings.speed(work, "transformers", ours="int8", at_least=2, note=INT8_LIMIT)
    yield timings.speed(work, "quantize_dynamic", ours="int8", note=PEER)


def _quantized_by_onnxruntime(bench: Bench, graph: Path) -> Callable[[], object]:
    path = bench.scratch / "wav2vec2_quantize_dynamic.onnx"
    quantize_dynamic(graph, path, op_types_to_quantize=["MatMul"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    speechzoo.Wav2Vec2.tune_session(options, "model")
    session = onnxruntime.InferenceSession(path, options)
    waveform = speech(10)[None]
    return lambda: session.run(None, {"waveform": waveform, "lengths": np.int64([waveform.size])})
