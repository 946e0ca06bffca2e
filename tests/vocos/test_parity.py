"""The public task against the `vocos` package."""

import json

import librosa
import numpy as np
import pytest
import soundfile
import torch

from speechzoo.audio import builtin_speech, read_audio, resample
from tests.vocos.builders import codes, log_mel, snr

pytestmark = pytest.mark.slow

CHANNELS = {"vocos": 100, "vocos_mel_22khz": 80, "vocos_custom": 40}


def assert_matches(actual, expected, hop):
    """The edges have their own window envelope, and would vanish in the whole clip's figure."""
    assert actual.dtype == np.float32
    for part in (slice(None), slice(hop), slice(-hop, None)):
        assert snr(actual[part], expected[part]) >= 90


def noisy_speech(rate, samples):
    speech = read_audio(builtin_speech())
    clip = np.resize(resample(speech.samples, speech.sample_rate, rate)[rate // 2 :], samples)
    return clip + 0.003 * np.random.default_rng(0).standard_normal(samples, np.float32)


@pytest.mark.parametrize("frames", [2, 3, 7, 20, 59, 513, 6000])
@pytest.mark.parametrize("recipe", CHANNELS)
def test_decode(vocoder, recipe, frames):
    pair, features = vocoder(recipe), log_mel(frames, CHANNELS[recipe])
    assert_matches(
        pair.model.decode(features), pair.original.decode(features), pair.model.hop_length
    )


def test_random_weights_reach_the_magnitude_cap_and_wrap_the_phase(mel):
    with torch.no_grad():
        hidden = mel.original.model.backbone(torch.tensor(log_mel(200))[None])
        log_magnitude, phase = mel.original.model.head.out(hidden).chunk(2, dim=2)
    assert (log_magnitude.exp() > 100).any()
    assert phase.std() > 2.5


def test_one_frame_is_enough_with_same_padding(vocoder):
    pair, features = vocoder("vocos_mel_22khz"), log_mel(1, 80)
    assert_matches(pair.model.decode(features), pair.original.decode(features), 256)


@pytest.mark.parametrize(
    ("bandwidth_id", "frames"), [(0, 1), (0, 2), (1, 7), (2, 75), (3, 2), (3, 6000)]
)
def test_decode_codes(codec, bandwidth_id, frames):
    clip = codes(frames, 2 ** (bandwidth_id + 1))
    actual = codec.model.decode_codes(clip)
    assert len(actual) == 320 * frames
    assert_matches(actual, codec.original.decode(clip, bandwidth_id), 320)


def test_a_stated_bandwidth_overrules_the_number_of_codebooks(codec):
    clip = codes(12, 8)
    expected = codec.original.decode(clip, 3)
    assert snr(codec.model.decode_codes(clip), expected) < 20
    assert snr(codec.model.decode_codes(clip, bandwidth=12), expected) >= 90
    assert snr(codec.model.decode_codes(clip, bandwidth_id=torch.tensor([3])), expected) >= 90


@pytest.mark.parametrize("recipe", CHANNELS)
def test_ragged_batches_equal_single_items(vocoder, recipe):
    model = vocoder(recipe).model
    clips = [log_mel(n, CHANNELS[recipe], seed=n) for n in (40, 2, 300, 63, 3, 40, 290)]
    for actual, clip in zip(model.decode_batch(clips), clips, strict=True):
        assert_matches(actual, model.decode(clip), model.hop_length)
    assert model.decode_batch([]) == []


def test_a_batch_of_codes_may_mix_lengths_and_bandwidths(codec):
    clips = [codes(9, 2), codes(30, 16), codes(4, 2, seed=1), codes(1, 16)]
    for actual, clip, index in zip(
        codec.model.decode_batch(clips), clips, [0, 3, 0, 3], strict=True
    ):
        assert_matches(actual, codec.original.decode(clip, index), 320)


@pytest.mark.parametrize("batch", [1, 3])
def test_a_leading_batch_axis_is_kept(mel, codec, batch):
    features = np.stack([log_mel(11, seed=seed) for seed in range(batch)])
    expected = mel.original.model.decode(torch.tensor(features)).numpy()
    assert snr(mel.model.decode(features), expected) >= 90
    clips = np.stack([codes(5, seed=seed) for seed in range(batch)])
    expected = np.stack([codec.original.decode(clip, 2) for clip in clips])
    assert snr(codec.model.decode_codes(clips), expected) >= 90


def test_a_very_long_clip_is_decoded_in_pieces_to_the_same_audio(small):
    features = log_mel(9001, 40)
    assert_matches(small.model.decode(features), small.original.decode(features), 151)


@pytest.mark.parametrize("recipe", CHANNELS)
def test_features_around_hop_and_block_boundaries(vocoder, recipe):
    pair = vocoder(recipe)
    rate, hop = pair.model.sample_rate, pair.model.hop_length
    audio = noisy_speech(rate, 600 * hop)
    lengths = [hops * hop + extra for hops in (8, 256, 512) for extra in (-1, 0, 1)]
    for samples in (513, *lengths, len(audio)):
        actual = pair.model.features(audio[:samples], sample_rate=rate)
        expected = pair.original.features(audio[:samples])
        assert actual.shape == expected.shape
        assert np.abs(np.exp(actual) - np.exp(expected)).max() <= 1e-5 * np.exp(expected).max()
        assert np.abs(actual - expected).max() < 5e-3


@pytest.mark.parametrize(("recipe", "floor"), [("vocos", 1e-7), ("vocos_mel_22khz", 1e-5)])
def test_silence_sits_on_the_floor_that_the_model_was_trained_with(vocoder, recipe, floor):
    features = vocoder(recipe).model.features(np.zeros(2000, np.float32), sample_rate=24000)
    np.testing.assert_allclose(features, np.log(floor), rtol=1e-6)


def test_the_22_khz_features_are_those_that_matcha_tts_is_trained_on(vocoder):
    """HiFi-GAN's convention, from librosa's filters and with nothing of Vocos's code."""
    speech = noisy_speech(22050, 9000)
    audio = np.concatenate([speech[:3000], np.zeros(3000, np.float32), speech[3000:]])
    padded = np.pad(audio, (1024 - 256) // 2, mode="reflect")
    spectrum = librosa.stft(padded, n_fft=1024, hop_length=256, center=False)
    filters = librosa.filters.mel(sr=22050, n_fft=1024, n_mels=80, fmin=0, fmax=8000)
    expected = np.log(np.maximum(filters @ np.abs(spectrum), 1e-5))
    actual = vocoder("vocos_mel_22khz").model.features(audio, 22050)
    np.testing.assert_allclose(actual, expected, atol=2e-3)


def test_a_stretch_of_a_recording_and_audio_in_a_dictionary(small, tmp_path):
    model, audio = small.model, noisy_speech(16000, 32000)
    soundfile.write(tmp_path / "clip.wav", audio, 16000, "FLOAT")
    stretch, times = audio[8000:20000], {"start": 0.5, "end": 1.25}
    for source in (tmp_path / "clip.wav", {"array": audio, "sampling_rate": 16000}):
        for method in (model.features, model.resynthesize):
            np.testing.assert_array_equal(method(source, **times), method(stretch, 16000))
        streamed = np.concatenate(list(model.stream_features(source, **times)), axis=1)
        np.testing.assert_array_equal(streamed, model.features(stretch, 16000))


@pytest.mark.parametrize("rate", [8000, 24000, 44100])
def test_audio_at_another_rate_is_resampled(mel, tmp_path, rate):
    audio = noisy_speech(rate, rate)
    soundfile.write(tmp_path / "clip.wav", audio, rate, "FLOAT")
    expected = mel.model.features(resample(audio, rate, 24000), sample_rate=24000)
    assert expected.shape == (100, 94)
    np.testing.assert_array_equal(mel.model.features(tmp_path / "clip.wav"), expected)
    np.testing.assert_array_equal(
        mel.model.resynthesize(audio, sample_rate=rate), mel.model.decode(expected)
    )


def test_recorded_speech(mel, test_data):
    path = test_data / "speech" / "deg_noise_48k.wav"
    audio = resample(read_audio(path).samples, 48000, 24000)
    features = mel.original.features(audio)
    assert_matches(mel.model.decode(features), mel.original.decode(features), 256)
    assert np.abs(np.exp(mel.model.features(path)) - np.exp(features)).max() <= 1e-5 * np.exp(
        features.max()
    )


def test_fp16_stores_half_the_weights_and_is_judged_by_the_untouched_original(vocoder, small):
    half = vocoder("vocos_custom", "precision=fp16")
    assert json.loads((half.bundle / "report.json").read_text())["evidence"] == "original"
    features = log_mel(50, 40)
    assert 40 <= snr(half.model.decode(features), small.original.decode(features)) < 90
    weights = sum(p.numel() for p in small.original.model.parameters())
    for name in ("model.onnx", "stream.onnx"):
        saved = (small.bundle / name).stat().st_size - (half.bundle / name).stat().st_size
        assert saved > 0.9 * 2 * weights
