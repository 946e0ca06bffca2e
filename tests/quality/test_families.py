"""What DNSMOS and Distill-MOS get from the shared base, and their graphs alone."""

import pickle
from dataclasses import astuple

import numpy as np
import pytest

from speechzoo.errors import AudioError
from tests.audio.builders import speech

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", ["dnsmos", "distill_mos"])]


def test_the_graph_ignores_padding_and_marks_an_empty_clip(load, name):
    model, clip = load(name), np.resize(speech(seconds=7.0), 176_000)
    lengths = np.array([20_001, 0, 176_000])
    waveform = np.where(np.arange(len(clip)) < lengths[:, None], clip, np.float32(np.nan))
    scores = model.graph().run(waveform=waveform, lengths=lengths)["scores"]
    alone = [astuple(model.score(clip[:length], 16_000)) for length in lengths[::2]]
    np.testing.assert_allclose(scores[::2], alone, atol=1e-5, rtol=0)
    assert np.isnan(scores[1]).all()


def test_windows_and_a_stream_equal_their_clips(load, name):
    model, clip = load(name), speech(22_050, 2.5)
    audio = np.concatenate([clip, 0 * clip])
    live = model.live(22_050, window=2.5)
    expected = (*astuple(model.score(clip, 22_050)), 0, 2.5)
    for windows in (
        model.score_windows(audio, 22_050, window=2.5),
        live.push(audio) + live.close(),
    ):
        sounding, silent = windows
        assert astuple(sounding) == expected
        assert np.isnan(silent.mos)


def test_silence_and_too_short_a_clip_are_refused(load, name):
    with pytest.raises(AudioError, match="digital silence"):
        load(name).score(np.zeros(16_000), 16_000)
    with pytest.raises(AudioError, match=rf"where {name} needs 4,800 \(0.10 s\)"):
        load(name).score(speech()[12_000:16_799], 48_000)


def test_a_pickle_gives_the_same_scores(load, name):
    clip = speech(seconds=2.5)
    again = pickle.loads(pickle.dumps(load(name)))
    assert again.score(clip, 16_000) == load(name).score(clip, 16_000)
