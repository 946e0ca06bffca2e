"""`score` and `score_batch`, and the lone graph, on random weights."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.audio import Audio
from speechzoo.errors import AudioError, InputError
from speechzoo.tasks.quality import batches
from speechzoo_conversion.nisqa.reference import Reference
from tests.audio.builders import stereo
from tests.nisqa.builders import speech

pytestmark = pytest.mark.slow


def table(results):
    return np.array([dataclasses.astuple(scores) for scores in results])


@pytest.fixture(scope="module")
def original(random_checkpoint):
    return Reference(random_checkpoint, max_segments=40)


@settings(max_examples=20)
@given(rate=st.integers(1_000, 204_849), hops=st.integers(14, 40), extra=st.integers(-1, 1))
def test_equals_the_original_at_any_rate_and_around_any_hop(model, original, rate, hops, extra):
    hop = rate // 100
    clip = speech(48_000)[: max(14 * hop, hops * hop + extra)]
    expected = original.score_arrays([clip], rate)
    np.testing.assert_allclose(table([model.score(clip, rate)]), expected, atol=1e-4, rtol=0)


def test_a_clip_over_the_originals_cap_equals_it_with_the_cap_raised(model, random_checkpoint):
    clip = np.resize(speech(8_000, 7.0), 8_000 * 53)
    expected = Reference(random_checkpoint, max_segments=1400).score_arrays([clip], 8_000)
    np.testing.assert_allclose(table([model.score(clip, 8_000)]), expected, atol=1e-4, rtol=0)


def test_files_arrays_and_channels(model, tmp_path):
    both, path = stereo(seconds=1.0), tmp_path / "both.wav"
    soundfile.write(path, both, 16_000, "FLOAT")
    mixed = model.score(path, channel="mix")
    assert mixed == model.score(both.mean(axis=1), np.int32(16_000))
    assert model.score(path, channel=1) == model.score(both[:, 1], 16_000) != mixed
    assert model.score_batch([path], channel=1) == [model.score(path, channel=1)]


def test_a_stretch_and_a_dictionary_give_the_scores_of_their_samples(model):
    expected = model.score(speech()[8_000:24_000], 16_000)
    row = {"array": speech(), "sampling_rate": 16_000}
    assert model.score(row, start=0.5, end=1.5) == expected != model.score(row)
    assert model.score_batch([row], start=0.5, end=1.5) == [expected]
    [window] = model.score_windows(row, start=0.5, end=1.5)
    assert (window.start, window.end, window.mos) == (0.5, 1.5, expected.mos)


def test_a_batch_of_mixed_lengths_and_rates_equals_its_items(model, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_HELD_SECONDS", 3.0)
    paths = []
    for index, seconds in enumerate([1.0, 0.2, 0.9, 0.3, 1.1, 2.0, 0.14, 1.0, 0.25]):
        rate = (16_000, 22_050)[index % 3 == 1]
        paths.append(tmp_path / f"{index}.wav")
        soundfile.write(paths[-1], speech(rate, seconds), rate)
    alone = table(map(model.score, paths))
    np.testing.assert_allclose(table(model.score_batch(iter(paths))), alone, atol=1e-5, rtol=0)


def test_a_batch_may_be_an_array_or_empty(model):
    rows = speech().reshape(4, -1)
    alone = table(model.score(row, 16_000) for row in rows)
    np.testing.assert_allclose(table(model.score_batch(rows, 16_000)), alone, atol=1e-5, rtol=0)
    assert model.score_batch([]) == []


@pytest.mark.parametrize("padding", [0.0, 1e6, np.nan])
def test_the_graph_ignores_padding_and_marks_short_clips(model, padding):
    lengths = np.array([32_000, 2_240, 9_999, 2_239, 0])
    waveform = np.where(np.arange(32_000) < lengths[:, None], speech(), np.float32(padding))
    scores = model.graph().run(waveform=waveform, lengths=lengths, sample_rate=16_000)["scores"]
    alone = table(model.score(speech()[:length], 16_000) for length in lengths[:3])
    np.testing.assert_allclose(scores[:3], alone, atol=1e-5, rtol=0)
    assert np.isnan(scores[3:]).all()


@pytest.mark.parametrize(
    ("samples", "rate"),
    [(1, 16_000), (100, 16_000), (2_239, 16_000), (64_000, 204_850), (64_000, 384_000)],
)
def test_the_graph_gives_nan_outside_its_limits(model, samples, rate):
    waveform = speech(seconds=4.0)[None, :samples]
    arrays = {"waveform": waveform, "lengths": [samples], "sample_rate": rate}
    assert np.isnan(model.graph().run(**arrays)["scores"]).all()


def test_threads_may_share_a_model(model):
    clips = [speech()[: 4_000 * n] for n in range(1, 7)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda clip: model.score(clip, 16_000), clips))
    assert results == [model.score(clip, 16_000) for clip in clips]


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (
            743,
            16_000,
            r"too short: 743 samples \(0.046 s\), .* needs 2,240 \(0.14 s\)",
        ),
        (3_079, 22_050, "needs 3,080"),
        (32_000, 204_850, "unsupported sample rate of 204,850 Hz.*at most 204,800 Hz. Resample"),
        (32_000, 16, "unsupported sample rate of 16 Hz"),
        (32_000, None, "sample_rate="),
        (0, 16_000, "empty"),
    ],
)
def test_clips_outside_the_limits_are_refused(model, samples, rate, message):
    with pytest.raises(AudioError, match=message):
        model.score(speech()[:samples], rate)


def test_the_longest_clip_is_scored_and_a_longer_one_is_not_decoded(model, tmp_path, monkeypatch):
    clip = np.resize(speech(), 300 * 1_000 + 1)
    assert np.isfinite(model.score(clip[:-1], 1_000).mos)
    soundfile.write(tmp_path / "long.wav", clip, 1_000)
    monkeypatch.delattr(soundfile.SoundFile, "read")
    with pytest.raises(AudioError, match=r"long\.wav lasts .* limit of 300 s.*score_windows"):
        model.score(tmp_path / "long.wav")


def test_nan_never_comes_in_or_goes_out(model):
    with pytest.raises(AudioError, match="contains NaN"):
        model.score(np.append(speech(), np.nan), 16_000)
    with pytest.raises(AudioError, match="full scale is 1"):
        model.predict([Audio(speech() * 1e30, 16_000)])


@pytest.mark.parametrize("gain", [0, 32_768])
def test_predict_gives_the_originals_answer_at_any_level(model, original, gain):
    clip = speech(seconds=1.0) * gain
    expected = original.score_arrays([clip], 16_000)
    actual = table(model.predict([Audio(clip, 16_000)]))
    np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=0)


def test_silence_has_no_quality(model, tmp_path):
    path = tmp_path / "mute.wav"
    soundfile.write(path, np.zeros(8_000), 8_000, "ALAW")  # which has no code for zero
    with pytest.raises(AudioError, match="digital silence") as refusal:
        model.score(path)
    assert refusal.value.path == str(path)
    with pytest.raises(AudioError, match=r"Item 0 of the batch: .* digital silence") as refusal:
        model.score_batch([path])
    assert refusal.value.path == str(path)


def test_a_call_is_refused_unless_a_channel_or_the_mix_is_chosen(model, cases):
    call = cases / "defaults" / "channels" / "call.flac"
    with pytest.raises(AudioError) as refusal:
        model.score(call)
    assert refusal.value.option == "channel"
    both, rate = soundfile.read(call, dtype="float32")
    assert model.score(call, channel="mix") == model.score(both.mean(axis=1), rate)


def test_a_batch_names_its_bad_item(model):
    with pytest.raises(AudioError, match=r"Item 1 of the batch: .* too short"):
        model.score_batch([speech(), speech()[:100]], 16_000)


@pytest.mark.parametrize("one", ["speech.wav", b"RIFF", np.zeros(16_000), 5, {"array": [0.0]}])
def test_a_batch_is_not_one_clip(model, one):
    with pytest.raises(InputError, match="For one clip, call score"):
        model.score_batch(one, 16_000)
