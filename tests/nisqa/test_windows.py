"""`score_windows`: where the windows lie, and that each is scored as a clip of its own."""

import itertools
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.errors import AudioError, OptionError
from speechzoo.tasks.nisqa.settings import NisqaSettings
from speechzoo.tasks.nisqa.task import NisqaWindowScores
from speechzoo.tasks.quality.options import WindowOptions
from speechzoo.tasks.quality.windows import WindowCutter
from tests.audio.builders import stereo
from tests.nisqa.builders import speech

pytestmark = pytest.mark.slow

# At 1 kHz, the shortest clip of this model has five samples.
TINY = NisqaSettings("tiny", ["mos"], None, 300, 8, 0.001, 0.002, 6, 1)


@pytest.mark.parametrize(
    ("seconds", "options", "spans"),
    [
        (1.0, {}, [(0, 1)]),
        (2.0, {"window": 1}, [(0, 1), (1, 2)]),
        (2.5, {"window": 1}, [(0, 1), (1, 2), (2, 2.5)]),
        (2.1, {"window": 1}, [(0, 1), (1, 2.1)]),
        (2.0, {"window": 1, "hop": 0.5}, [(0, 1), (0.5, 1.5), (1, 2)]),
        (1.6, {"window": 1, "hop": 0.5}, [(0, 1), (0.5, 1.5), (1, 1.6)]),
        (3.1, {"window": 0.5, "hop": 1.5}, [(0, 0.5), (1.5, 2)]),
    ],
)
def test_each_window_equals_its_clip(model, seconds, options, spans):
    audio = speech(8_000, seconds)
    windows = list(model.score_windows(audio, 8_000, **options))
    assert [(window.start, window.end) for window in windows] == spans
    for window in windows:
        alone = model.score(audio[round(window.start * 8_000) : round(window.end * 8_000)], 8_000)
        assert window == NisqaWindowScores(**vars(alone), start=window.start, end=window.end)


@settings(max_examples=300)
@given(
    total=st.integers(5, 200),
    size=st.integers(5, 60),
    hop=st.floats(1, 90),
    block=st.integers(1, 70),
)
def test_windows_hold_the_right_samples_and_lose_none(total, size, hop, block):
    audio = np.arange(1, total + 1, dtype=np.float32) / 256
    options = WindowOptions(window=size / 1_000, hop=hop / 1_000)
    hop = options.hop * 1_000  # with the same rounding

    def cut(blocks):
        cutter = WindowCutter(options, TINY, 1_000, "ramp")
        found = [window for samples in blocks for window in cutter.push(samples)]
        return [(round(w.start * 1_000), w.clip.samples) for w in [*found, *cutter.close()]]

    windows = cut(np.split(audio, range(block, total, block)))
    np.testing.assert_equal(windows, cut([audio]))
    assert [start for start, _ in windows] == [round(i * hop) for i in range(len(windows))]
    assert all(len(samples) == size for _, samples in windows[:-1])
    assert 5 <= len(windows[-1][1]) < size + 6
    for start, samples in windows:
        assert np.array_equal(samples, audio[start : start + len(samples)])
    ends = [start + len(samples) for start, samples in windows]
    assert all(a < b for a, b in itertools.pairwise(ends))
    assert ends[-1] == total or (hop > size and round(len(windows) * hop) + 5 > total)


def test_a_silent_window_has_no_scores_in_a_recording_or_live(model):
    audio = np.concatenate([speech(seconds=1.0), np.zeros(16_000, np.float32), speech(seconds=1.0)])
    live = model.live(16_000, window=1)
    for windows in (model.score_windows(audio, 16_000, window=1), live.push(audio) + live.close()):
        first, silent, last = windows
        assert first.mos == last.mos == model.score(speech(seconds=1.0), 16_000).mos
        assert (silent.start, silent.end) == (1, 2)
        assert np.isnan([getattr(silent, name) for name in model.outputs]).all()


def test_a_channel_can_be_chosen(model):
    [window] = model.score_windows(stereo(), 16_000, channel=1)
    assert window.mos == model.score(stereo()[:, 1], 16_000).mos


def test_memory_does_not_grow_with_the_recording(model, tmp_path):
    def peak(minutes):
        path = tmp_path / f"{minutes}.wav"
        soundfile.write(path, np.resize(speech(8_000), 8_000 * 60 * minutes), 8_000)
        tracemalloc.start()
        try:
            assert sum(1 for _ in model.score_windows(path, window=1, hop=60)) == minutes
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(33) < 1.2 * peak(4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "`window` must be a positive number"),
        ({"window": "10"}, "`window` must be a positive number"),
        ({"window": np.nan}, "`window` must be a positive number"),
        ({"hop": -1}, "`hop` must be a positive number"),
        ({"hop": np.inf}, "`hop` must be a positive number"),
        ({"window": 301}, "limit of 300 s"),
        ({"window": 0.1}, "at least 0.14 s"),
        ({"hop": 1e-9}, "at least one sample"),
    ],
)
def test_impossible_windows_are_refused(model, options, message):
    with pytest.raises(OptionError, match=message):
        list(model.score_windows(speech(), 16_000, **options))


def test_a_recording_too_short_for_one_window_is_an_error_not_an_empty_result(model):
    with pytest.raises(AudioError, match="too short"):
        list(model.score_windows(speech()[:2_000], 16_000))
