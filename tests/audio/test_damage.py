"""Files that libsndfile or FFmpeg would read only in part, or not at all, without a word."""

import io
import struct

import numpy as np
import pytest
import soundfile

from speechzoo.audio import read_audio
from speechzoo.errors import AudioError, SpeechZooWarning
from tests.audio.builders import encoded, ffmpeg_encoded, speech, video

pytestmark = pytest.mark.filterwarnings("error::speechzoo.errors.SpeechZooWarning")

CLEAN = encoded(speech(), 16000)
METADATA = b"LIST" + struct.pack("<I", 6000) + b"INFO" + bytes(5996)


def stating(size):
    return (
        CLEAN[:4]
        + struct.pack("<I", size + 36)
        + CLEAN[8:40]
        + struct.pack("<I", size)
        + CLEAN[44:]
    )


def assert_whole(data):
    np.testing.assert_array_equal(read_audio(data).samples, read_audio(CLEAN).samples)


@pytest.mark.parametrize(
    "size", [2_000_000_000, 999_999_999, 100_000_000, 0x0FFF_FFFF, 2**24, 3200]
)
def test_a_made_up_size_is_read_to_the_end(size):
    with pytest.warns(SpeechZooWarning, match="all of which are read"):
        assert_whole(stating(size))


@pytest.mark.parametrize("excess", [2, 8, 36, 44, 78])
def test_a_size_that_is_a_few_bytes_over(excess):
    assert_whole(stating(64000 + excess))


def test_libsndfile_is_silent_about_truncation_and_we_are_not():
    data = stating(57_600_000)  # Half an hour.
    assert len(soundfile.read(io.BytesIO(data))[0]) == 32000
    with pytest.raises(AudioError, match="truncated"):
        read_audio(data)


def test_metadata_and_padding_after_the_audio_are_not_audio():
    assert_whole(CLEAN + METADATA)
    with pytest.warns(SpeechZooWarning, match="left unread"):
        assert_whole(CLEAN + bytes(100_000))


@pytest.mark.parametrize(
    "format", ["WAV", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG", "MP3"]
)
def test_joined_files_are_not_shortened_silently(format):
    part = encoded(speech(), 16000, format)
    assert read_audio(part).duration == 2
    with pytest.warns(SpeechZooWarning, match="only the first is read"):
        read_audio(part + part)


def test_files_joined_after_metadata():
    with pytest.warns(SpeechZooWarning, match="only the first is read"):
        assert_whole(CLEAN + METADATA + CLEAN)


@pytest.mark.parametrize(("format", "codec"), [("ipod", "aac"), ("matroska", "flac")])
def test_joined_media(format, codec):
    part = ffmpeg_encoded(speech(), 16000, format, codec)
    with pytest.warns(SpeechZooWarning, match="only the first is read"):
        read_audio(part + part)


@pytest.mark.parametrize("format", ["matroska", "avi", "mp4", "flv", "asf"])
def test_a_video_that_is_cut_short(format):
    data = video(speech(), 16000, format)
    assert read_audio(data).duration >= 1.9
    with pytest.raises((AudioError, SpeechZooWarning), match=r"cut short|truncated"):
        read_audio(data[: len(data) * 2 // 3])


def test_a_second_audio_track_is_mentioned():
    with pytest.warns(SpeechZooWarning, match="2 audio tracks"):
        read_audio(video(speech(), 16000, "matroska", tracks=2))


@pytest.mark.parametrize("gain", [-0.99, -0.7])
def test_channels_that_nearly_cancel(gain):
    both = np.stack([speech(), gain * speech()])
    with pytest.warns(SpeechZooWarning, match="channels cancel.*`channel`"):
        mixed = read_audio(both, 16000).samples
    np.testing.assert_array_equal(mixed, both.mean(axis=0))
    read_audio(both, 16000, channel=0)


@pytest.mark.parametrize("channels", [2, 8])
def test_silent_and_unrelated_channels_do_not_cancel(channels):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (channels, 4000))
    read_audio(noise, 16000)
    noise[1:] = 0
    read_audio(noise, 16000)
