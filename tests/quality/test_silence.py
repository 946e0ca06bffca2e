"""What counts as digital silence."""

import numpy as np
import pytest

from speechzoo.audio import Audio
from speechzoo.tasks.quality.silence import is_silent
from tests.audio.builders import speech

ZEROS = np.zeros(32_000, np.float32)
WORD = speech()[12_000:16_000]


@pytest.mark.parametrize(
    "samples",
    [
        ZEROS,
        ZEROS + 0.3,
        np.random.default_rng(0).integers(-1, 2, 32_000) / 32_768,
        np.r_[ZEROS, 1, ZEROS],
        np.r_[WORD[:800], ZEROS],
        np.r_[ZEROS, ZEROS + 0.1],
    ],
    ids=["zeros", "offset", "dither", "click", "the end of a word", "step"],
)
def test_silence_and_its_kin(samples):
    assert is_silent(Audio(samples.astype(np.float32), 16_000))


@pytest.mark.parametrize(
    "samples",
    [speech() / 1_000, speech() + 0.3, np.r_[ZEROS, WORD, ZEROS], WORD[:1_600]],
    ids=["60 dB down", "on an offset", "one padded word", "a tenth of a second"],
)
def test_any_speech_is_sound(samples):
    assert not is_silent(Audio(samples.astype(np.float32), 16_000))
