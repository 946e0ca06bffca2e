"""Bad input gets one clear error, and other forms of good input get the same audio."""

import numpy as np
import pytest
import torch

from speechzoo.audio import builtin_speech
from speechzoo.errors import AudioError, InputError
from tests.vocos.builders import codes, log_mel, snr

pytestmark = pytest.mark.slow


def with_value(array, index, value):
    array = array.astype(type(value))
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (log_mel(20, 80), r"takes 100 channels.*\[80, 20\]\. Use the model"),
        (log_mel(20).T, "look transposed"),
        (log_mel(20).T[None], "look transposed"),
        (log_mel(20)[0], r"have shape \[20\]"),
        (log_mel(20)[None, None], r"have shape \[1, 1, 100, 20\]"),
        (log_mel(1), "Too few frames: 1, and this model needs at least 2"),
        (log_mel(0), "Too few frames: 0"),
        (np.zeros((0, 100, 5)), "batch of features is empty"),
        (with_value(log_mel(9), (5, 7), np.nan), "NaN or infinity, first at frame 7"),
        (with_value(log_mel(9), (5, 2), -np.inf), "first at frame 2"),
        (with_value(log_mel(9), (5, 2), 1e300), "first at frame 2"),
        (with_value(np.zeros((2, 100, 9)), (1, 0, 3), np.nan), "frame 3 of item 1"),
        (log_mel(9).astype(np.complex64), "real numbers"),
        ([log_mel(3), log_mel(4)], "decode_batch"),
        ("features.npy", r"not str.*numpy\.load"),
        (None, "not NoneType"),
    ],
)
def test_bad_features(mel, features, message):
    with pytest.raises(InputError, match=message):
        mel.model.decode(features)


@pytest.mark.parametrize(
    ("clip", "options", "message"),
    [
        (with_value(codes(5, 2), (0, 3), 1024), {}, "0 to 1023, but there is 1024 at frame 3"),
        (with_value(codes(5), (7, 0), -1), {}, "there is -1 at frame 0"),
        (codes(5).astype(np.float32), {}, "integers"),
        (codes(50).T, {}, "look transposed"),
        (codes(5, 32), {}, "1 to 16 codebooks"),
        (codes(5, 3), {}, "3 codebooks, which is no bandwidth"),
        (codes(5)[:, None], {}, "batch axis first"),
        (codes(5)[:, None], {"bandwidth_id": 2}, "the original's order"),
        (codes(0), {}, "Too few frames: 0"),
        (codes(5), {"bandwidth": 24}, r"no `bandwidth` 24.*1\.5 kbps \(id 0, 2 codebooks\)"),
        (codes(5), {"bandwidth": "6"}, "number of kbps, not '6'"),
        (codes(5), {"bandwidth_id": 4}, "no `bandwidth_id` 4"),
        (codes(5), {"bandwidth_id": -1}, "no `bandwidth_id` -1"),
        (codes(5), {"bandwidth_id": 1.5}, "one whole number, not 1.5"),
        (codes(5), {"bandwidth_id": np.array([0, 3])}, "one whole number"),
        (codes(5), {"bandwidth": 6, "bandwidth_id": 2}, "not both"),
    ],
)
def test_bad_codes(codec, clip, options, message):
    with pytest.raises(InputError, match=message):
        codec.model.decode_codes(clip, **options)


def test_each_kind_of_model_refuses_the_other_kind_of_call(mel, codec):
    for method in (codec.model.features, codec.model.resynthesize, codec.model.stream_features):
        with pytest.raises(InputError, match="EnCodec model cannot make features"):
            method(builtin_speech())
    with pytest.raises(InputError, match="Call decode_codes"):
        codec.model.decode(log_mel(5, 128))
    with pytest.raises(InputError, match=r"Call decode\."):
        mel.model.decode_codes(codes(5))
    with pytest.raises(InputError, match="only to EnCodec"):
        mel.model.decode_batch([log_mel(5)], bandwidth=6)


def test_a_bad_item_of_a_batch_is_named(mel):
    with pytest.raises(InputError, match="Item 1: Too few frames"):
        mel.model.decode_batch([log_mel(5), log_mel(1)])


@pytest.mark.parametrize(("recipe", "least"), [("vocos", 513), ("vocos_mel_22khz", 385)])
def test_audio_must_be_long_enough_to_reflect(vocoder, recipe, least):
    model, audio = vocoder(recipe).model, np.linspace(-0.5, 0.5, least)
    assert model.resynthesize(audio, model.sample_rate).size
    with pytest.raises(AudioError, match=f"too short: {least - 1} samples.*at least {least}"):
        model.features(audio[1:], model.sample_rate)


@pytest.mark.parametrize(
    "decode",
    [
        lambda model, features, **options: model.decode(features, **options),
        lambda model, features, **options: model.decode_batch([features], **options)[0],
        lambda model, features, **options: np.concatenate(list(model.stream(features, **options))),
    ],
)
def test_features_in_decibels_are_refused_unless_the_caller_insists(mel, decode):
    features = 8.7 * log_mel(9)
    with pytest.raises(InputError, match=r"decibels.*`any_scale`"):
        decode(mel.model, features)
    assert snr(decode(mel.model, features, any_scale=True), mel.original.decode(features)) >= 75


@pytest.mark.parametrize("recipe", ["vocos", "vocos_mel_22khz"])
def test_features_without_their_logarithm_are_refused_and_loud_noise_is_not(vocoder, recipe):
    model = vocoder(recipe).model
    with pytest.raises(InputError, match="lack a logarithm"):
        model.decode(np.exp(model.features(builtin_speech())[:, 50:80]))
    noise = np.random.default_rng(0).uniform(-1, 1, 4000)
    features = model.features(noise, model.sample_rate)
    assert model.decode(features).shape == model.decode(np.zeros_like(features)).shape


def test_channels_are_mixed_on_request(mel):
    left, right = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 4000)).astype(np.float32)
    mixed = mel.model.resynthesize(np.stack([left, right]), 24000, channel="mix")
    assert snr(mixed, mel.model.resynthesize((left + right) / 2, 24000)) >= 90


def test_overflow_is_an_error_and_not_nan_audio(mel):
    with pytest.raises(InputError, match="overflowed"):
        mel.model.decode(np.full((100, 9), 3e38, np.float32), any_scale=True)


def test_other_array_types_give_the_same_audio(mel, codec):
    features = np.round(log_mel(6))
    expected = mel.model.decode(features)
    forms = [features.astype(dtype) for dtype in (np.float64, np.float16, ">f4")]
    tensors = [torch.tensor(features, requires_grad=True), torch.tensor(features).bfloat16()]
    for form in (*forms, *tensors, np.asfortranarray(features), features.tolist()):
        np.testing.assert_array_equal(mel.model.decode(form), expected)
    for form in (codes(6).astype(np.uint16), torch.tensor(codes(6))):
        np.testing.assert_array_equal(
            codec.model.decode_codes(form), codec.model.decode_codes(codes(6))
        )
