"""Silero VAD against its TorchScript, and against its makers' fastest ONNX file."""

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
from speechzoo_conversion.silero_vad.probes import speech_at

RATE = 16000
SEQUENCE = "silero_vad_16k_sequence.onnx"

OURS = "import speechzoo; speechzoo.load({bundle!r}, threads=1).{verb}({audio!r})"
THEIRS = """
import silero_vad, soundfile, torch
samples = torch.from_numpy(soundfile.read({audio!r}, dtype="float32")[0])
silero_vad.get_speech_timestamps(samples, silero_vad.load_silero_vad())
"""


def run(bench: Bench) -> Iterator[Result]:
    bundle = bench.export("model=silero_vad")
    for threads in (1, 2):
        with bench.threads(threads):
            yield from _against_the_originals(bench, bundle, threads)

    model = speechzoo.load(bundle, threads=1)
    yield tenfold(bench, "Silero VAD", 60, lambda clip: model.detect(clip, RATE))
    audio = recording(bench, 60)
    ours = OURS.format(bundle=str(bundle), verb="detect", audio=audio)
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


def tenfold(bench: Bench, name: str, seconds: int, verb: Callable[[Any], object]) -> Result:
    short, long = (functools.partial(verb, speech(s)) for s in (seconds, 10 * seconds))
    return bench.longer(f"{name}, {10 * seconds} s", f"{seconds} s", short, long)


def an_hour(bench: Bench, name: str, bundle: Path, verb: str) -> Result:
    """Peak memory on an hour, over that on five minutes."""
    short, long = (
        bench.process("-c", OURS.format(bundle=str(bundle), verb=verb, audio=recording(bench, n)))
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


def _against_the_originals(bench: Bench, bundle: Path, threads: int) -> Iterator[Result]:
    model, script = speechzoo.load(bundle, threads=threads), silero_vad.load_silero_vad()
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
