"""The shortest clip, a longer one, a ragged batch and a stream; audio too for the mel models."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from speechzoo.audio import builtin_speech, read_audio, resample
from speechzoo.bundle.session import Array
from speechzoo.probes import Probe
from speechzoo.records import Json, read_record
from speechzoo.tasks.vocos.settings import CodecSettings, MelSettings, VocosSettings
from speechzoo_models.layers import MelSpectrogram

__all__ = ["probes"]

_SPEECH_SECONDS = (0.4, 2.4)
_AUDIO_SECONDS = 0.6
# The logarithm magnifies rounding in bands that are empty, and the clip leaves the top ones so.
_NOISE_FLOOR = 0.003


def probes(settings: Json) -> list[Probe]:
    known = read_record(settings, VocosSettings)
    random = np.random.default_rng(0)
    if known.codec:
        return _codec_probes(known.codec, random)
    assert known.mel
    return _mel_probes(known, known.mel, random)


def _decoding_probes(frames: Callable[[int], Array], **options: int) -> list[Probe]:
    """`frames(count)` makes the input."""
    ragged = [frames(count) for count in (5, 33, 12)]
    chunks = [frames(count) for count in (1, 16, 27, 3, 16)]
    return [
        Probe("two frames", "decode", {"frames": frames(2), **options}),
        Probe("71 frames", "decode", {"frames": frames(71), **options}),
        Probe("ragged batch", "decode_batch", {"frames": ragged, **options}),
        Probe("stream", "stream", {"chunks": chunks, **options}),
    ]


def _codec_probes(codec: CodecSettings, random: np.random.Generator) -> list[Probe]:
    def codes(bandwidth_id: int, count: int) -> Array:
        shape = (codec.codebooks[bandwidth_id], count)
        return random.integers(codec.codebook_size, size=shape, dtype=np.int16)

    *others, last = range(len(codec.bandwidths))
    found = _decoding_probes(partial(codes, last), bandwidth_id=last)
    for index in others:
        inputs = {"frames": codes(index, 9), "bandwidth_id": index}
        found.append(Probe(f"{codec.bandwidths[index]:g} kbps", "decode", inputs))
    return found


def _mel_probes(
    settings: VocosSettings, mel: MelSettings, random: np.random.Generator
) -> list[Probe]:
    speech = _speech(random, settings.sample_rate)
    features = _log_mel(speech, settings, mel)

    def frames(count: int) -> Array:
        start = random.integers(features.shape[1])
        return features.take(start + np.arange(count), axis=1, mode="wrap")

    audio = speech[: round(_AUDIO_SECONDS * settings.sample_rate) + 1]
    then_silence = np.pad(audio[: mel.n_fft], (0, 2 * mel.n_fft))
    return [
        *_decoding_probes(frames),
        Probe("speech to features", "features", {"audio": audio}),
        Probe("silence to features", "last_frame", {"audio": then_silence}),
        Probe("speech to speech", "resynthesize", {"audio": audio}),
    ]


def _speech(random: np.random.Generator, rate: int) -> Array:
    speech = read_audio(builtin_speech())
    start, end = (round(seconds * rate) for seconds in _SPEECH_SECONDS)
    audio = resample(speech.samples, speech.sample_rate, rate)[start:end]
    return audio + _NOISE_FLOOR * random.standard_normal(len(audio), np.float32)


def _log_mel(audio: Array, settings: VocosSettings, mel: MelSettings) -> Array:
    """Features in the model's convention, in steps that compress well.

    Trained weights predict phases of many turns, which magnify rounding. How much they do so on
    features unlike any that they were trained on says nothing about the conversion.
    """
    convention: Json = {}
    if mel.scale != "custom":
        convention = {"mel_scale": mel.scale, "norm": mel.norm}
        convention |= {"f_min": mel.f_min, "f_max": mel.f_max}
    spectrogram = MelSpectrogram(
        settings.sample_rate,
        mel.n_fft,
        settings.hop_length,
        n_mels=settings.input_channels,
        power=1,
        **convention,
    )
    features = spectrogram(torch.tensor(audio)).clamp(min=mel.floor).log()
    return np.asarray((8 * features).round() / 8)
