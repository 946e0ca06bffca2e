"""Whisper on its released weights, which are downloaded, against transformers and faster-whisper.

With ``$SPEECHZOO_TEST_DATA``, the speech is recorded. Without it, ten minutes are one sentence over
and over, which is the worst case for every contestant.
"""

import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import ctranslate2
import numpy as np
import soundfile
import transformers
from faster_whisper import BatchedInferencePipeline, WhisperModel

import speechzoo
from benchmarks.harness import Bench, Result
from benchmarks.silero_vad import OURS, RATE, an_hour, speech
from speechzoo.audio.decoder import Samples
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.originals.fetching import fetch
from speechzoo.tasks.ready import prepare
from speechzoo.tasks.transcription import count_errors
from speechzoo_conversion.recordings import read_at
from tests.whisper.builders import random_checkpoint

MODEL = "whisper_base"
MINUTES = 10
PRECISIONS = {"float32": "", "int8": "_int8"}
GREEDY = {"language": "en", "beam_size": 1, "temperature": 0, "without_timestamps": True}
THEIRS = """
import faster_whisper
model = faster_whisper.WhisperModel({folder!r}, compute_type={precision!r}, cpu_threads=1)
list(model.transcribe({audio!r}, beam_size=1, word_timestamps=True, vad_filter=True)[0])
"""
ALIKE = (
    "Both find the speech, decode greedily with the language given, and time each word. "
    "faster-whisper runs its batched pipeline, its fastest, with four windows at a time as we do."
)
NO_TIMES = "The peer does less: it gives no word times, which we always do."
LIMIT = (
    "transformers neither finds the speech nor times words here. A window costs the encoder 97 "
    "GFLOP, and each token has the decoder read 151 MB, so one clip is bound by the processor's "
    "arithmetic and then by its memory. Four windows of longer audio share most of the reading."
)
WORDS = "Of the normalised words, those that differ from transformers' on the same audio."
HOUR = "Measured with a small network of random weights. It shows that the runtime keeps nothing."

Transcribe = Callable[[Samples], str]


def run(bench: Bench) -> Iterator[Result]:
    folder = fetch(Blueprint.named(MODEL).original).parent
    converted = _for_faster_whisper(folder, bench.scratch / "ctranslate2")
    clip, long = _speech()
    with bench.threads(1):
        contestants = _contestants(folder, converted)
        yield from _compare(bench, contestants, clip, f"{len(clip) / RATE:.0f} s", rounds=7)
        del contestants["float32, no times"], contestants["int8, no times"]
        yield from _compare(bench, contestants, long, f"{MINUTES} minutes", rounds=1)
        yield _looped(bench, contestants["ours, float32"], long[: 52 * RATE])
    del contestants

    audio = str(bench.scratch / "whisper.wav")
    soundfile.write(audio, clip, RATE)
    for precision, suffix in PRECISIONS.items():
        yield from bench.cold_start(
            f"{MODEL}{suffix}, {len(clip) / RATE:.0f} s",
            f"faster-whisper, {precision}",
            OURS.format(bundle=str(_ready(MODEL + suffix)), method="transcribe", audio=audio),
            THEIRS.format(folder=str(converted), precision=precision, audio=audio),
            rounds=1,
        )
    checkpoint = random_checkpoint(bench.scratch / "whisper")
    small = bench.export("model=whisper_custom", f"checkpoint={checkpoint}")
    yield replace(an_hour(bench, "Whisper", small, "transcribe"), note=HOUR)


def _ready(name: str) -> Path:
    """By its name alone, an earlier export would be found first."""
    return prepare(Blueprint.named(name)).folder


def _speech() -> tuple[Samples, Samples]:
    """One clip, and read speech for `MINUTES`, with no sentence twice in a window."""
    if not (data := os.environ.get("SPEECHZOO_TEST_DATA")):
        return speech(7), speech(60 * MINUTES)
    folder = Path(data, "speech")
    paths = sorted(
        path for kind in ("libri", "lj_", "hifi", "vctk") for path in folder.glob(kind + "*")
    )
    clips = [np.pad(read_at(path, RATE), (0, RATE // 5)) for path in paths]
    long = np.resize(np.concatenate(clips), 60 * MINUTES * RATE)
    return read_at(folder / "libri_2412_16k.flac", RATE), long


def _for_faster_whisper(folder: Path, target: Path) -> Path:
    converter = ctranslate2.converters.TransformersConverter(
        str(folder), copy_files=["tokenizer.json"]
    )
    return Path(converter.convert(str(target)))


def _contestants(folder: Path, converted: Path) -> dict[str, Transcribe]:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    tokenizer = transformers.WhisperTokenizer.from_pretrained(folder)
    contestants: dict[str, Transcribe] = {
        "transformers": functools.partial(_transformers, model, tokenizer)
    }
    for precision, suffix in PRECISIONS.items():
        ours = speechzoo.load(_ready(MODEL + suffix), threads=1)
        peer = WhisperModel(str(converted), device="cpu", compute_type=precision, cpu_threads=1)
        contestants |= {
            f"ours, {precision}": functools.partial(_ours, ours),
            precision: functools.partial(_faster_whisper, peer, word_timestamps=True),
            f"{precision}, no times": functools.partial(_faster_whisper, peer),
        }
    return contestants


def _ours(model: speechzoo.Whisper, audio: Samples) -> str:
    return model.transcribe(audio, RATE, language="en").text


def _transformers(
    model: transformers.PreTrainedModel, tokenizer: transformers.WhisperTokenizer, audio: Samples
) -> str:
    is_long = len(audio) > 30 * RATE
    inputs = transformers.WhisperFeatureExtractor()(
        audio,
        sampling_rate=RATE,
        return_tensors="pt",
        return_attention_mask=True,
        truncation=False,
        padding="longest" if is_long else "max_length",
    )
    [tokens] = model.generate(**inputs, language="en", return_timestamps=is_long)
    return str(tokenizer.decode(tokens, skip_special_tokens=True))


def _faster_whisper(model: WhisperModel, audio: Samples, **options: bool) -> str:
    """With word times, its plain pipeline would decode what follows the last word once more."""
    pipeline = BatchedInferencePipeline(model)
    segments, _ = pipeline.transcribe(audio, batch_size=4, vad_filter=True, **GREEDY, **options)
    return "".join(segment.text for segment in segments)


def _compare(
    bench: Bench, contestants: dict[str, Transcribe], audio: Samples, length: str, rounds: int
) -> Iterator[Result]:
    texts = {}

    def transcribe(name: str) -> None:
        texts[name] = contestants[name](audio)

    calls = {name: functools.partial(transcribe, name) for name in contestants}
    timings = bench.interleave(calls, rounds=rounds, warmup=int(rounds > 1))
    work = f"{MODEL}, {length}"
    yield timings.speed(work, "transformers", ours="ours, float32", at_least=2, note=LIMIT)
    for (precision, suffix), target in zip(PRECISIONS.items(), (1.2, 1), strict=True):
        work, ours = f"{MODEL}{suffix}, {length}", f"ours, {precision}"
        peer = f"faster-whisper, {precision}"
        speed = timings.speed(work, precision, ours=ours, at_least=target, note=ALIKE)
        yield replace(speed, peer=peer)
        if (lesser := f"{precision}, no times") in contestants:
            speed = timings.speed(work, lesser, ours=ours, note=NO_TIMES)
            yield replace(speed, peer=f"faster-whisper, {lesser}")
        else:
            errors = (count_errors(texts["transformers"], texts[n]).wer for n in (ours, precision))
            mine, theirs = (100 * (rate or 0) for rate in errors)
            yield Result(
                section="other",
                work=f"{work}: words that differ",
                peer=peer,
                ours=mine,
                theirs=theirs,
                unit="%",
                note=WORDS,
            )


def _looped(bench: Bench, transcribe: Transcribe, other: Samples) -> Result:
    looped = np.resize(speech(4), len(other))
    work = f"{MODEL}, one sentence for {len(other) // RATE} s"
    return bench.longer(
        work,
        "other speech",
        lambda: transcribe(other),
        lambda: transcribe(looped),
        rounds=1,
        at_most=2,
    )
