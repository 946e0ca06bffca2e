"""Silero STT's methods and graph, on a test model with random weights."""

import itertools
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import speechzoo
from speechzoo.audio import WavWriter, builtin_speech, read_audio, resample
from speechzoo.tasks.silero_stt.decoder import decode
from speechzoo.tasks.transcription.transcript import Transcript

pytestmark = pytest.mark.slow

RATE = 16000


def assert_in_order(words, duration):
    assert words
    assert all(0 <= word.start <= word.end <= duration for word in words)
    assert all(a.end <= b.start + 0.011 for a, b in itertools.pairwise(words))


def test_text_is_the_decoding_of_the_originals_output(stt, checkpoint, speech):
    best = torch.jit.load(checkpoint)(torch.from_numpy(speech)[None])[0].argmax(1).tolist()
    transcript = stt.transcribe(speech, RATE)
    assert transcript == decode(stt.labels, best, len(speech) / RATE)
    assert [word.text for word in transcript.words] == transcript.text.split()
    assert len(transcript.words) > 3


@pytest.mark.parametrize("length", [1, 3000, 12799])
def test_a_short_clip_is_extended_with_zeros(stt, checkpoint, speech, length):
    clip = speech[9000 : 9000 + length]
    padded = torch.from_numpy(np.pad(clip, (0, 12800 - length)))
    expected = torch.jit.load(checkpoint)(padded[None])[0].detach()
    np.testing.assert_allclose(stt.probabilities(clip, RATE), expected, 0, 2e-3)


def test_the_words_of_a_short_clip_end_with_it(stt, speech):
    assert_in_order(stt.transcribe(speech[9000:19000], RATE).words, 10000 / RATE)


@given(st.lists(st.integers(1, 30000), min_size=2, max_size=3))
def test_a_padded_batch_equals_its_items_alone(stt, speech, lengths):
    batch = np.full((len(lengths), max(lengths)), np.nan, np.float32)
    for row, length in enumerate(lengths):
        batch[row, :length] = speech[9000 * (row + 1) :][:length]
    together = stt.graph().run(waveform=batch, lengths=lengths)
    for row, length in enumerate(lengths):
        alone = stt.probabilities(batch[row, :length], RATE)
        assert together["frame_lengths"][row] == len(alone)
        np.testing.assert_allclose(together["probabilities"][row, : len(alone)], alone, 0, 1e-4)
        assert not together["probabilities"][row, len(alone) :].any()


def test_each_text_of_a_batch_is_the_originals_for_that_clip_alone(stt, checkpoint, speech):
    original = torch.jit.load(checkpoint)
    clips = [speech[:20000], speech, speech[50000:70000]]
    best = [original(torch.from_numpy(clip)[None])[0].argmax(1).tolist() for clip in clips]
    expected = [decode(stt.labels, b, len(c) / RATE) for b, c in zip(best, clips, strict=True)]
    assert len({transcript.text for transcript in expected}) == 3
    assert stt.transcribe_batch(clips, RATE) == expected


@pytest.mark.parametrize("clip", ["speech.wav", {"array": [0.1], "sample_rate": RATE}])
def test_a_batch_is_not_one_clip(stt, clip):
    with pytest.raises(speechzoo.InputError, match="list of clips"):
        stt.transcribe_batch(clip)


def test_a_stretch_keeps_the_recordings_times(stt, speech):
    alone = stt.transcribe(speech[2 * RATE : 5 * RATE], RATE)
    stretch = stt.transcribe({"array": speech, "sampling_rate": RATE}, start=2, end=5)
    assert stretch.text == alone.text
    times = [[(word.start, word.end) for word in each.words] for each in (stretch, alone)]
    np.testing.assert_allclose(times[0], np.add(times[1], 2), 0, 0.011)
    assert all(0 < word.confidence <= 1 for word in stretch.words)


def test_other_rates_are_resampled(stt):
    audio = read_audio(builtin_speech())
    samples = resample(audio.samples, audio.sample_rate, RATE)
    np.testing.assert_array_equal(stt.probabilities(audio), stt.probabilities(samples, RATE))
    assert stt.transcribe(builtin_speech()).text == stt.transcribe(samples, RATE).text


def test_long_audio_is_cut_at_pauses(stt, speech):
    gap = np.zeros(20 * RATE, np.float32)
    audio = np.concatenate([gap, speech, gap, speech, gap])
    transcript = stt.transcribe(audio, RATE)
    assert_in_order(transcript.words, len(audio) / RATE)
    assert [word.text for word in transcript.words] == transcript.text.split()
    first = [word for word in transcript.words if word.start >= 19.5 and word.end <= 28.2]
    second = [word for word in transcript.words if word.start >= 47 and word.end <= 55.8]
    assert first and second and first + second == transcript.words


def test_thirty_seconds_run_whole(stt, speech):
    audio = np.resize(speech, 30 * RATE)
    best = stt.probabilities(audio, RATE).argmax(1).tolist()
    assert stt.transcribe(audio, RATE) == decode(stt.labels, best, 30)


def test_memory_does_not_grow_with_length(stt, speech, tmp_path):
    with WavWriter(tmp_path / "long.wav", RATE) as writer:
        for _ in range(120):  # 15 minutes: 58 MB as float32
            writer.write(speech)
    tracemalloc.start()
    try:
        words = stt.transcribe(tmp_path / "long.wav").words
        assert tracemalloc.get_traced_memory()[1] < 24e6
    finally:
        tracemalloc.stop()
    assert_in_order(words, 120 * len(speech) / RATE)
    assert words[-1].end > 119 * len(speech) / RATE


def test_probabilities_of_long_audio_point_to_transcribe(stt):
    with pytest.raises(speechzoo.AudioError, match=r"limit of 120 s.*Use transcribe"):
        stt.probabilities(np.ones(121 * RATE, np.int16), RATE)


def test_empty_audio_is_an_error(stt):
    with pytest.raises(speechzoo.AudioError, match="empty"):
        stt.transcribe(np.zeros(0, np.float32), RATE)


@pytest.mark.parametrize(("level", "seconds"), [(0, 2), (0, 70), (1e-3, 2), (1e-3, 70)])
def test_silence_and_hiss_have_no_words(stt, level, seconds):
    audio = np.random.default_rng(0).normal(0, level, seconds * RATE)
    with pytest.warns(speechzoo.SpeechZooWarning) as caught:
        assert stt.transcribe(audio, RATE) == Transcript("", [])
    assert any("No speech was found" in str(warning.message) for warning in caught)
