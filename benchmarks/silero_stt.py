"""Silero STT on test models of realistic size; speed does not depend on the weights' values."""

from collections.abc import Iterator
from pathlib import Path

import torch

import speechzoo
from benchmarks.harness import Bench, Result
from benchmarks.silero_vad import OURS, RATE, an_hour, recording, speech, tenfold
from tests.silero_stt.builders import realistic

LIMIT = "Most of the time on both sides is the same float32 matrix products."
THEIRS = """
import soundfile, torch
torch.set_grad_enabled(False)
samples = torch.from_numpy(soundfile.read({audio!r}, dtype="float32")[0])
torch.jit.load({checkpoint!r}).eval()(samples[None]).argmax(2)
"""


def run(bench: Bench) -> Iterator[Result]:
    for design in ("VAD-style", "separable"):
        checkpoint = realistic(bench.scratch / f"silero_stt_{design}.jit", design)
        bundle = bench.export("model=silero_stt", f"checkpoint={checkpoint}")
        name = f"Silero STT (random weights, {design}, 512 wide)"
        for threads in (1, 2):
            with bench.threads(threads), torch.no_grad():
                yield _against_the_original(bench, name, checkpoint, bundle, threads)

    model = speechzoo.load(bundle, threads=1)
    yield tenfold(bench, name, 10, lambda clip: model.transcribe(clip, RATE))
    audio = recording(bench, 10)
    yield from bench.cold_start(
        f"{name}, 10 s",
        "TorchScript",
        OURS.format(bundle=str(bundle), method="transcribe", audio=audio),
        THEIRS.format(checkpoint=str(checkpoint), audio=audio),
    )
    yield an_hour(bench, name, bundle, "transcribe")


def _against_the_original(
    bench: Bench, name: str, checkpoint: Path, bundle: Path, threads: int
) -> Result:
    model, script = speechzoo.load(bundle, threads=threads), torch.jit.load(checkpoint).eval()
    clip = speech(10)
    timings = bench.interleave(
        {
            "ours": lambda: model.probabilities(clip, RATE),
            "TorchScript": lambda: script(torch.from_numpy(clip)[None]),
        },
        rounds=21,
        warmup=3,  # TorchScript optimises its graph over the first calls
        pause=0.05 * (threads > 1),
    )
    at_least = 1.3 if threads == 1 else None
    work = f"{name}, 10 s"
    return timings.speed(work, "TorchScript", threads=threads, at_least=at_least, note=LIMIT)
