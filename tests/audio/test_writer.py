import os

import numpy as np
import pytest
import soundfile

from speechzoo.audio import WavWriter, read_audio
from speechzoo.errors import AudioError, SpeechZooWarning
from tests.audio.builders import speech


@pytest.mark.parametrize(("subtype", "error"), [("FLOAT", 0), ("PCM_16", 2**-16)])
def test_blocks_round_trip(tmp_path, subtype, error):
    path = tmp_path / "new" / "out.wav"
    with WavWriter(path, 16000, subtype) as writer:
        for block in np.array_split(speech(), 7):
            writer.write(block)
    samples, rate = soundfile.read(path, dtype="float32")
    assert rate == 16000
    assert np.abs(samples - speech()).max() <= error
    assert list(path.parent.iterdir()) == [path]


def test_a_failure_keeps_the_earlier_file(tmp_path):
    path = tmp_path / "out.wav"
    path.write_bytes(b"earlier")
    with pytest.raises(AudioError, match="finite"), WavWriter(path, 16000) as writer:
        writer.write([0.1, np.nan])
    assert path.read_bytes() == b"earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_would_clip_is_scaled_as_a_whole(tmp_path):
    with pytest.warns(SpeechZooWarning, match="6.0 dB"), WavWriter(tmp_path / "a", 8000) as wav:
        wav.write([1.0])
        wav.write([2.0, -2.0])
    assert soundfile.read(tmp_path / "a", dtype="int16")[0].tolist() == [16384, 32767, -32768]


def test_a_pipe_that_would_clip_is_refused():
    with pytest.raises(AudioError, match="would clip"), WavWriter(os.devnull, 8000) as wav:
        wav.write([1.5])


def test_standard_output(capsysbinary):
    with WavWriter("-", 16000, "FLOAT") as writer:
        writer.write(speech())
    np.testing.assert_array_equal(read_audio(capsysbinary.readouterr().out).samples, speech())


def test_a_link_is_written_through_and_a_device_directly(tmp_path):
    (tmp_path / "link.wav").symlink_to("real.wav")
    for path in (tmp_path / "link.wav", os.devnull):
        with WavWriter(path, 16000, "FLOAT") as writer:
            writer.write(speech())
    np.testing.assert_array_equal(read_audio(tmp_path / "real.wav").samples, speech())
