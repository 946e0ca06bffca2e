"""Vocos at the published 24 kHz size, with random weights; speed does not depend on them."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

import speechzoo
from benchmarks.harness import Bench, Result
from speechzoo.audio import WavWriter, builtin_speech, read_audio, resample
from speechzoo.tasks.vocos.framing import Floats
from speechzoo.tasks.vocos.task import Vocos
from speechzoo_conversion.vocos.reference import Reference
from tests.vocos.builders import fill_blueprint, log_mel, mel_config, write_checkpoint

RATE, HOP = 24000, 256
CHUNK = 16
STREAMS = 8
LONG_MINUTES = 10
TARGETS = {1: 1.3, 10: 1.1}
SGEMM = (960, 512, 1536)  # rows, inner, columns; larger and squarer products measured slower
REPEATS = 16  # as long as a 10 s clip, so that neither alone can fit into a lull of the machine

OURS = """
import numpy, speechzoo
speechzoo.load({bundle!r}, threads=1).decode(numpy.load({features!r}))
"""
THEIRS = """
import numpy, pathlib
from speechzoo_conversion.vocos.reference import Reference
Reference(pathlib.Path({weights!r})).decode(numpy.load({features!r}))
"""


def run(bench: Bench) -> Iterator[Result]:
    checkpoint = write_checkpoint(bench.scratch / "vocos", mel_config())
    weights = checkpoint / "pytorch_model.bin"
    model = fill_blueprint("vocos", weights, bench.scratch / "vocos_bundle")
    bundle = model.bundle.folder
    original = Reference(weights)

    for threads in (1, 2):
        with bench.threads(threads):
            yield from _against_the_original(bench, bundle, original, threads)
    with bench.threads(1):
        yield from _share_of_peak(bench, model, original)
        yield from _streaming(bench, model)
        yield _length(bench, model)

    features = bench.scratch / "features.npy"
    np.save(features, _features(10))
    paths = {"bundle": str(bundle), "weights": str(weights), "features": str(features)}
    yield from bench.cold_start(
        "Vocos, 10 s", "vocos", OURS.format(**paths), THEIRS.format(**paths), rounds=1
    )
    yield _long_file(bench, bundle)


def _features(seconds: int) -> Floats:
    return log_mel(1 + seconds * RATE // HOP)


def _against_the_original(
    bench: Bench, bundle: Path, original: Reference, threads: int
) -> Iterator[Result]:
    model = speechzoo.load(bundle, threads=threads)
    for seconds, target in TARGETS.items():
        features = _features(seconds)
        timings = bench.interleave(
            {
                "ours": lambda f=features: model.decode(f),
                "vocos": lambda f=features: original.decode(f),
            },
            rounds=9,
            pause=0.05 * (threads > 1),
        )
        yield timings.speed(
            f"Vocos, {seconds} s",
            "vocos",
            threads=threads,
            at_least=target if threads == 1 else None,
        )


def _share_of_peak(bench: Bench, model: Vocos, original: Reference) -> Iterator[Result]:
    """The layers' multiply-adds per second, over those of the fastest large product found here."""
    layers = [*original.model.backbone.parameters(), *original.model.head.parameters()]
    per_frame = 2 * sum(weight.numel() for weight in layers if weight.dim() > 1)
    flops = 2 * int(np.prod(SGEMM)) * REPEATS
    products = {name: lambda once=once: _repeat(once) for name, once in _products().items()}
    clips = {f"{seconds} s": _features(seconds) for seconds in TARGETS}
    ours = {name: lambda f=features: model.decode(f) for name, features in clips.items()}
    timings = bench.interleave(products | ours, rounds=7)
    fastest = {name: min(seconds) for name, seconds in timings.seconds.items()}
    best = min(products, key=fastest.__getitem__)
    for name, features in clips.items():
        work = per_frame * features.shape[1]
        yield Result(
            section="other",
            work=f"Vocos, {name}, share of sgemm peak",
            ours=100 * work / flops * fastest[best] / fastest[name],
            unit="%",
            at_least=88 if name == "10 s" else None,
            note=f"The peak is {flops / fastest[best] / 1e9:.0f} GFLOP/s ({best}); best round of "
            "each. GELU, norms, layout changes and the inverse STFT count as no work, and take "
            "nearly all of the remaining share.",
        )


def _repeat(product: Callable[[], object]) -> None:
    for _ in range(REPEATS):
        product()


def _products() -> dict[str, Callable[[], object]]:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    rows, inner, columns = SGEMM
    random = np.random.default_rng(0)
    a = random.standard_normal((rows, inner), np.float32)
    b = random.standard_normal((inner, columns), np.float32)
    out = np.empty((rows, columns), np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["a", "b"], ["product"])],
        "sgemm",
        [helper.make_tensor_value_info("a", TensorProto.FLOAT, a.shape)],
        [helper.make_tensor_value_info("product", TensorProto.FLOAT, out.shape)],
        [numpy_helper.from_array(b, "b")],
    )
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    tensors = [torch.from_numpy(array) for array in (a, b, out)]
    return {
        "numpy": lambda: np.matmul(a, b, out=out),
        "PyTorch": lambda: torch.mm(tensors[0], tensors[1], out=tensors[2]),
        "onnxruntime": lambda: session.run(None, {"a": a}),
    }


def _streaming(bench: Bench, model: Vocos) -> Iterator[Result]:
    features = _features(10)

    def stream(size: int) -> Iterator[Floats]:
        return model.stream(features[:, i : i + size] for i in range(0, features.shape[1], size))

    def side_by_side() -> None:
        streams = [model.live() for _ in range(STREAMS)]
        for start in range(0, features.shape[1], CHUNK):
            model.push_batch(streams, [features[:, start : start + CHUNK]] * STREAMS)
        for live in streams:
            live.close()

    ballast = np.ones(model.bundle.manifest.files["stream.onnx"].size // 4, np.float32)
    chunks = -(-features.shape[1] // CHUNK)
    timings = bench.interleave(
        {
            "whole": lambda: model.decode(features),
            "read": lambda: [ballast.max() for _ in range(chunks)],
            f"{CHUNK}": lambda: list(stream(CHUNK)),
            f"{4 * CHUNK}": lambda: list(stream(4 * CHUNK)),
            "side by side": side_by_side,
            "first": lambda: next(stream(CHUNK)),
        },
        rounds=7,
        warmup=1,
    )
    read, compute = (1000 * timings.median(name) / chunks for name in ("read", "whole"))
    limit = (
        f"Bound by memory: every chunk reads all {ballast.nbytes / 1e6:.0f} MB of weights "
        f"again. Merely reading that much takes {read:.1f} ms, beside {compute:.1f} ms of "
        f"arithmetic for {CHUNK} frames, which alone makes "
        f"{(read + compute) / compute:.1f}× where the two do not overlap. Weights stored in "
        "float16 must be widened before each product, and int8 is too coarse for the phases."
    )
    for size in (CHUNK, 4 * CHUNK):
        yield Result(
            section="other",
            work=f"Vocos, 10 s streamed in chunks of {size} frames, cost",
            peer="our whole-clip decode",
            ours=1000 * timings.median(f"{size}"),
            theirs=1000 * timings.median("whole"),
            unit="ms",
            ratio=timings.ratio(f"{size}", "whole"),
            at_most=1.5 if size == CHUNK else None,
            note=limit if size == CHUNK else "",
        )
    yield Result(
        section="other",
        work=f"Vocos, {STREAMS} live streams in chunks of {CHUNK} frames, cost of 10 s of each",
        peer="our whole-clip decode",
        ours=1000 * timings.median("side by side") / STREAMS,
        theirs=1000 * timings.median("whole"),
        unit="ms",
        ratio=timings.ratio("side by side", "whole") / STREAMS,
        at_most=1.5,
        note="Per stream. `push_batch` reads the weights once for all their chunks.",
    )
    yield Result(
        section="other",
        work=f"Vocos, time to first audio, chunks of {CHUNK} frames",
        ours=1000 * timings.median("first"),
        unit="ms",
        note=f"Computing only. The stream must also have been given {model.lookahead + 1} frames.",
    )


def _length(bench: Bench, model: Vocos) -> Result:
    short, long = (functools.partial(model.decode, _features(s)) for s in (10, 100))
    return bench.longer("Vocos, 100 s", "10 s", short, long, rounds=1, at_most=12)


def _long_file(bench: Bench, bundle: Path) -> Result:
    source, target = bench.scratch / "long.wav", bench.scratch / "long_again.wav"
    speech = read_audio(builtin_speech())
    samples = resample(speech.samples, speech.sample_rate, 16000)
    with WavWriter(source, 16000) as wav:
        while wav.frames < LONG_MINUTES * 60 * 16000:
            wav.write(samples)
    arguments = (source, "--model", bundle, "--threads", "1", "-o", target)
    process = bench.process("-m", "speechzoo", "vocode", *arguments)
    source.unlink()
    target.unlink()
    return Result(
        section="memory",
        work=f"Vocos, `speechzoo vocode`, {LONG_MINUTES} minutes from file to file",
        ours=process.megabytes,
        unit="MB",
        at_most=500,
        note=f"It took {process.seconds:.0f} s, resampling from 16 kHz included.",
    )
