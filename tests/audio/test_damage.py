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


@pytest.mark.parametrize("size", [57_600_000, 1_382_400_000])  # Half an hour, and 12 hours.
def test_libsndfile_is_silent_about_truncation_and_we_are_not(size):
    data = stating(size)
    assert len(soundfile.read(io.BytesIO(data))[0]) == 32000
    with pytest.raises(AudioError, match="truncated"):
        read_audio(data)


def test_metadata_and_padding_after_the_audio_are_not_audio():
    assert_whole(CLEAN + METADATA)
    assert_whole(CLEAN + bytes(100_000))
    assert_whole(CLEAN + b"ID3\3\0\0\0\0\x40\0" + b"cover" * 1638 + b"..")


def test_audio_past_the_stated_length_is_not_dropped():
    with pytest.raises(AudioError, match="16,000 bytes past its stated length"):
        read_audio(stating(48_000))


@pytest.mark.parametrize(
    "format", ["WAV", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG"]
)
def test_joined_files_are_refused(format):
    part = encoded(speech(), 16000, format)
    assert read_audio(part).duration == 2
    with pytest.raises(AudioError, match="joined end to end"):
        read_audio(part + part)


MP3 = encoded(speech(), 16000, "MP3")


@pytest.mark.parametrize(
    "data",
    [
        CLEAN + METADATA + CLEAN,
        stating(0x7FFF_FFFF) * 2,
        CLEAN + encoded(speech(), 16000, "FLAC"),
        MP3 + CLEAN,
        MP3 + encoded(speech(), 22050, "MP3"),
    ],
    ids=["metadata", "piped", "WAV and FLAC", "MP3 and WAV", "two rates"],
)
def test_other_joins_are_refused(data):
    with pytest.raises(AudioError, match="joined end to end"):
        read_audio(data)


@pytest.mark.parametrize(
    ("format", "codec", "piped"),
    [
        ("ipod", "aac", False),
        ("matroska", "flac", False),
        ("webm", "libopus", True),
        ("avi", "pcm_s16le", False),
        ("asf", "wmav2", False),
        ("tta", "tta", False),
        ("flv", "aac", False),
        ("au", "pcm_s16be", True),
        ("aiff", "pcm_s16be", True),
    ],
)
def test_joined_media_are_refused(format, codec, piped):
    part = ffmpeg_encoded(speech(), 16000, format, codec, piped=piped)
    assert read_audio(part).duration == pytest.approx(2, abs=0.15)
    with pytest.raises(AudioError, match="joined end to end"):
        read_audio(part + part)


@pytest.mark.parametrize(
    ("format", "codec"), [("mp3", "libmp3lame"), ("adts", "aac"), ("mpegts", "aac")]
)
def test_joined_streams_are_read_whole(format, codec, capfd):
    first, second = (
        ffmpeg_encoded(part, 22050, format, codec) for part in np.split(speech(22050, 6), 2)
    )
    whole = read_audio(first + second).samples
    assert len(whole) / 22050 == pytest.approx(6.1, abs=0.1)
    assert capfd.readouterr().err == ""
    for start in (1.5, 4.5):
        part = read_audio(first + second, start=start).samples
        assert np.std(part - whole[round(start * 22050) :]) < 0.05 * np.std(part)


@pytest.mark.parametrize(
    "name",
    [
        "audio/joined.flac",
        "audio/joined.au",
        "audio/chained_one_serial.ogg",
        "defaults/timeline/joined.ogg",
    ],
)
def test_joined_cases(cases, name):
    with pytest.raises(AudioError, match="joined end to end") as caught:
        read_audio(cases / name)
    assert caught.value.path == str(cases / name)


def test_other_damaged_cases(cases):
    assert read_audio(cases / "defaults/timeline/joined.mp3").duration == pytest.approx(
        6.9, abs=0.15
    )
    for name in (
        "audio/video_cut_short.webm",
        *(f"defaults/page/half.{each}" for each in ("mp3", "ogg", "opus")),
    ):
        with pytest.raises(AudioError, match="truncated"):
            read_audio(cases / name)


@pytest.mark.parametrize("format", ["matroska", "avi", "mp4", "flv", "asf"])
def test_a_video_that_is_cut_short(format):
    data = video(speech(), 16000, format)
    assert read_audio(data).duration >= 1.9
    with pytest.raises(AudioError, match="truncated"):
        read_audio(data[: len(data) * 2 // 3])
