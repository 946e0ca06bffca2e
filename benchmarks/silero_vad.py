"""Silero VAD against its TorchScript, and against its authors' ONNX files, whole and live."""

import functools
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import silero_vad
import torch

import speechzoo
from benchmarks.harness import Bench, Result
from speechzoo.audio import WavWriter
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.tasks.ready import prepare
from speechzoo_conversion.silero_vad.probes import speech_at

RATE = 16000
STREAMS = 32
SEQUENCE = "silero_vad_16k_sequence.onnx"

OURS = "import speechzoo; speechzoo.load({bundle!r}, threads=1).{method}({audio!r})"
THEIRS = """
import silero_vad, soundfile, torch
samples = torch.from_numpy(soundfile.read({audio!r}, dtype="float32")[0])
silero_vad.get_speech_timestamps(samples, silero_vad.load_silero_vad())
"""


def run(bench: Bench) -> Iterator[Result]:
    bundle = prepare(Blueprint.named("silero_vad")).folder  # the graphs that an export writes
    for threads in (1, 2):
        with bench.threads(threads):
            yield from _against_the_originals(bench, bundle, threads)

    model = speechzoo.SileroVad.load(bundle, threads=1)
    yield from _live(bench, model)
    yield tenfold(bench, "Silero VAD", 60, lambda clip: model.detect(clip, RATE))
    audio = recording(bench, 60)
    ours = OURS.format(bundle=str(bundle), method="detect", audio=audio)
    yield from bench.cold_start("Silero VAD, 60 s", "TorchScript", ours, THEIRS.format(audio=audio))
    yield an_hour(bench, "Silero VAD", bundle, "detect")


def speech(seconds: int) -> Any:
    return np.resize(speech_at(RATE), seconds * RATE)


def recording(bench: Bench, seconds: int) -> str:
    path = bench.scratch / f"speech_{seconds}s_16k.wav"
    if not path.exists():
        with WavWriter(path, RATE) as writer:
            writer.write(speech(seconds))
    return str(path)


def tenfold(bench: Bench, name: str, seconds: int, method: Callable[[Any], object]) -> Result:
    short, long = (functools.partial(method, speech(s)) for s in (seconds, 10 * seconds))
    return bench.longer(f"{name}, {10 * seconds} s", f"{seconds} s", short, long)


def an_hour(bench: Bench, name: str, bundle: Path, method: str) -> Result:
    """Peak memory on an hour, over that on five minutes."""
    short, long = (
        bench.process(
            "-c", OURS.format(bundle=str(bundle), method=method, audio=recording(bench, n))
        )
        for n in (300, 3600)
    )
    return Result(
        section="length",
        work=f"{name}, peak memory for an hour",
        peer="five minutes",
        ours=long.megabytes,
        theirs=short.megabytes,
        unit="MB",
        ratio=long.megabytes / short.megabytes,
        at_most=1.2,
    )


def _live(bench: Bench, model: speechzoo.SileroVad) -> Iterator[Result]:
    """One frame a call, against the authors' iterator on their ONNX file, which has one thread."""
    peer, onnx_model = "VADIterator on silero_vad.onnx", silero_vad.load_silero_vad(onnx=True)
    seconds = 8

    def ours(chunks: Any, rate: int) -> int:
        live = model.live(rate, min_speech=0)  # as the iterator, which drops no short speech
        return sum(len(live.push(chunk)) for chunk in chunks)

    def theirs(chunks: Any, rate: int) -> int:
        iterator = silero_vad.VADIterator(onnx_model, sampling_rate=rate)
        return sum(iterator(chunk) is not None for chunk in chunks)

    def together(chunks: Any, rate: int) -> int:
        streams = [model.live(rate, min_speech=0) for _ in range(STREAMS)]
        return sum(len(model.push_batch(streams, [chunk] * STREAMS)[-1]) for chunk in chunks)

    for rate in (16_000, 8_000):
        chunks = np.resize(speech_at(rate), seconds * rate).reshape(-1, rate * 32 // 1000)
        tensors = list(torch.from_numpy(chunks))
        with bench.threads(1):
            assert ours(chunks, rate) == together(chunks, rate) == theirs(tensors, rate) > 0
            timings = bench.interleave(
                {
                    "ours": functools.partial(ours, list(chunks), rate),
                    "together": functools.partial(together, list(chunks), rate),
                    peer: functools.partial(theirs, tensors, rate),
                }
            )
        work = f"Silero VAD live, {rate // 1000} kHz, 32 ms chunks"
        yield timings.speed(f"{work}, {seconds} s", peer, at_least=1.5)
        yield Result(
            section="other",
            work=f"{work}: streams on one core",
            ours=seconds / timings.median("ours"),
            unit="streams",
        )
        yield Result(
            section="other",
            work=f"{work}: streams on one core, {STREAMS} to a `push_batch`",
            ours=STREAMS * seconds / timings.median("together"),
            unit="streams",
        )


def _against_the_originals(bench: Bench, bundle: Path, threads: int) -> Iterator[Result]:
    model = speechzoo.SileroVad.load(bundle, threads=threads)
    script = silero_vad.load_silero_vad()
    sequence = silero_vad.load_silero_vad(sequence=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads  # the package's own session always has one
    path = str(files("silero_vad.data") / SEQUENCE)
    sequence.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    clip = speech(60)
    timings = bench.interleave(
        {
            "ours": lambda: model.probabilities(clip, RATE),
            "TorchScript": lambda: script.audio_forward(torch.from_numpy(clip)[None], RATE),
            SEQUENCE: lambda: sequence.audio_forward(clip),
        },
        pause=0.05 * (threads > 1),
    )
    for peer, target in (("TorchScript", 6), (SEQUENCE, 1)):
        at_least = target if threads == 1 else None
        yield timings.speed("Silero VAD, 60 s", peer, threads=threads, at_least=at_least)
