"""What reaches a recogniser: all the speech, each talker at their own level, and nothing else."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.audio import open_audio, read_audio
from speechzoo.tasks.silero_vad.hearing import hear
from speechzoo.tasks.silero_vad.options import DetectOptions
from speechzoo.tasks.transcription.cutting import next_cut
from speechzoo.tasks.transcription.pieces import find_speech
from tests.transcription.builders import RATE, hiss, music


@pytest.fixture(scope="module")
def pieces(vad):
    listen = functools.partial(hear, graph=vad.graph(), settings=vad.settings)

    def find(*parts, audio=None, max_seconds=30):
        audio = audio or {"array": np.concatenate(parts), "sample_rate": RATE}
        with open_audio(audio) as stream:
            return list(find_speech(stream, RATE, listen, max_seconds))

    return find


def spans(pieces):
    return [(piece.start, piece.end) for piece in pieces]


def test_a_clean_clip_is_one_piece_and_untouched(pieces, sentence):
    clip = np.concatenate([hiss(1.5), sentence, hiss(1), sentence, hiss(1.5)]).astype(np.float32)
    [piece] = pieces(clip)
    np.testing.assert_array_equal(piece.samples, clip)


def test_so_is_each_recorded_clip(pieces, test_data):
    for path in sorted((test_data / "speech").glob("*_*")):
        if path.stem not in ("edge_silence_16k", "edge_longest_16k"):
            with open_audio(path) as stream:
                duration = stream.frames / stream.sample_rate
            np.testing.assert_allclose(spans(pieces(audio=path)), [(0, duration)], 0, 1e-3)


@pytest.mark.parametrize(
    "sound",
    [
        *(hiss(10), hiss(10, 0.2), hiss(10, 0.05) * (1 + np.sin(np.arange(10 * RATE) / 850)) ** 2),
        *(music(20), music(20) / 100, np.zeros(RATE), np.full(RATE, 0.1)),
    ],
    ids=["hiss", "loud_hiss", "pulsing_hiss", "music", "soft_music", "zeros", "offset"],
)
def test_what_is_no_speech_gives_no_piece(pieces, sound):
    assert pieces(sound) == []


@pytest.mark.parametrize("gap", [0, 0.3, 3])
@pytest.mark.parametrize("decibels", [30, 40, 50])
def test_a_soft_talker_gets_a_piece_at_an_ordinary_level(pieces, sentence, gap, decibels):
    soft, pause = sentence / 10 ** (decibels / 20), hiss(gap, 1e-5)
    _, middle, _ = pieces(sentence, pause, soft, pause, sentence)
    assert middle.start < 4.1 + gap and middle.end > 7.9 + gap
    assert np.quantile(np.abs(middle.samples), 0.99) > 0.025


@pytest.mark.parametrize("seconds", [1.6, 8])
def test_music_beside_speech_is_left_out(pieces, sentence, seconds):
    found = pieces(music(8), sentence, music(seconds), sentence, music(8))
    np.testing.assert_allclose(spans(found), [(8, 12), (12 + seconds, 16 + seconds)], 0, 0.4)


@pytest.mark.parametrize("decibels", [0, 40])
@pytest.mark.parametrize("before", [hiss(3.2), hiss(7), music(3.2), music(6.4)], ids=len)
def test_a_whisper_is_kept_whole_whatever_came_before(pieces, test_data, before, decibels):
    whisper = read_audio(test_data / "speech/mfa_whisper_16k.flac").samples / 10 ** (decibels / 20)
    [piece] = pieces(before, whisper, music(3))
    first, last = len(before) / RATE + np.array([0.35, 2.15])
    assert first - 1.5 < piece.start <= first and last <= piece.end < last + 2


def test_the_noise_after_speech_is_no_soft_talker():
    levels = np.repeat([0.1, 1e-3], 60) * np.random.default_rng(0).uniform(1, 1.3, 120)
    assert next_cut(np.ones(120), levels, is_last=True) == range(120)
    syllables = np.tile(np.repeat([1, 0.3], 5), 12)
    assert next_cut(np.ones(120), levels * syllables, is_last=True) == range(60)


@pytest.mark.parametrize("seconds", [1.01, 7.99, 40])
def test_padding_changes_no_sample(pieces, sentence, seconds):
    zeros = np.zeros(round(seconds * RATE))
    [piece] = pieces(zeros, sentence, zeros)
    np.testing.assert_array_equal(piece.samples, sentence)
    assert piece.start == pytest.approx(seconds)


@pytest.mark.parametrize("max_seconds", [5, 30])
def test_long_speech_is_cut_in_its_pauses_and_none_is_lost(pieces, sentence, max_seconds):
    found = pieces(*[sentence, hiss(0.6)] * 10, max_seconds=max_seconds)
    assert (found[0].start, found[-1].end) == (0, 46)
    assert max(piece.end - piece.start for piece in found) <= max_seconds
    for before, after in itertools.pairwise(found):
        assert before.end == pytest.approx(after.start)
    if max_seconds == 30:
        assert all(piece.end % 4.6 >= 3.95 for piece in found[:-1])


def test_split_finds_the_soft_talker_that_detect_misses(vad, sentence):
    audio = np.concatenate([sentence, hiss(2, 1e-6), sentence / 1000]).astype(np.float32)
    assert vad.detect(audio, RATE)[-1].end < 5
    whole = vad.detect_at_any_level([audio], RATE, DetectOptions(min_silence=0.5))
    np.testing.assert_allclose(spans(whole), [(0, 4), (6, 10)], 0, 0.3)
    blocks = np.array_split(audio, 77)
    assert vad.detect_at_any_level(blocks, RATE, DetectOptions(min_silence=0.5)) == whole


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1]), st.sampled_from([1e-4, 0.1]), st.integers(40, 300)),
        min_size=1,
        max_size=10,
    ),
    st.sampled_from([156, 937]),
)
def test_cutting_goes_forward_and_keeps_the_speech(runs, most):
    probabilities, levels, counts = np.array(runs).T
    probabilities, levels = (
        np.repeat(each, counts.astype(int)) for each in (probabilities, levels)
    )
    is_kept, position = np.zeros(len(levels), bool), 0
    while position < len(levels):
        window = slice(position, position + most)
        cut = next_cut(probabilities[window], levels[window], is_last=window.stop >= len(levels))
        assert 0 <= cut.start <= cut.stop <= most and cut.stop > 0
        is_kept[position + cut.start : position + cut.stop] = True
        position += cut.stop
    assert is_kept[probabilities == 1].all()
