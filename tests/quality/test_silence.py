"""What counts as digital silence."""

import io

import numpy as np
import pytest
import soundfile

from speechzoo.audio import Audio, read_audio
from speechzoo.tasks.quality.silence import is_silent
from tests.audio.builders import speech

ZEROS = np.zeros(32_000, np.float32)
WORD = speech()[12_000:16_000]
NOISE = np.random.default_rng(0).normal(size=32_000)
SHAPED_DITHER = np.round(3 * np.diff(NOISE, 3)) / 32_768


@pytest.mark.parametrize(
    "samples",
    [
        ZEROS,
        ZEROS + 0.3,
        np.random.default_rng(0).integers(-1, 2, 32_000) / 32_768,
        np.r_[ZEROS, 1, ZEROS],
        np.r_[WORD[:800], ZEROS],
        np.r_[ZEROS, ZEROS + 0.1],
        SHAPED_DITHER,
        np.r_[ZEROS, SHAPED_DITHER],
    ],
    ids=["zeros", "offset", "dither", "click", "the end of a word", "step", "shaped", "in part"],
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


def test_audible_noise_is_sound():
    assert not is_silent(Audio(np.float32(NOISE / 1_000), 16_000))


@pytest.mark.parametrize("codec", ["GSM610", "ALAW", "NMS_ADPCM_16"])
def test_silence_through_a_codec_that_cannot_write_zeros(codec):
    def saved(samples):
        soundfile.write(file := io.BytesIO(), samples, 8_000, codec, format="WAV")
        return read_audio(file.getvalue())

    assert is_silent(saved(ZEROS))
    assert is_silent(saved(np.sign(NOISE) / 32_768))
    assert not is_silent(saved(speech(8_000) / 100))
