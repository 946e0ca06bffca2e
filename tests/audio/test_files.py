import contextlib
import hashlib
import io
import os
import struct
import sys
import threading
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.audio import builtin_speech, mpeg, open_audio, read_audio, resample
from speechzoo.errors import AudioError, MissingExtraError
from tests.audio.builders import encoded, ffmpeg_encoded, speech, stereo

FORMATS = [
    *(
        ("WAV", s)
        for s in [
            "PCM_U8",
            "PCM_16",
            "PCM_24",
            "PCM_32",
            "FLOAT",
            "DOUBLE",
            "ULAW",
            "ALAW",
            "IMA_ADPCM",
        ]
    ),
    ("WAVEX", "PCM_24"),
    ("RF64", "PCM_16"),
    ("AIFF", "PCM_16"),
    ("AIFF", "FLOAT"),
    ("AU", "ULAW"),
    ("W64", "PCM_16"),
    ("CAF", "PCM_16"),
    ("NIST", "PCM_16"),
    ("NIST", "ULAW"),
    ("FLAC", "PCM_16"),
    ("OGG", "VORBIS"),
    ("OGG", "OPUS"),
    ("MP3", "MPEG_LAYER_III"),
]


@pytest.fixture
def save(tmp_path):
    def save(data, name="clip.wav"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def in_blocks(audio, size, resample_to=None):
    with open_audio(audio) as stream:
        blocks = list(stream.blocks(size, resample_to))
    assert {len(block) for block in blocks[:-1]} <= {size}
    return np.concatenate(blocks)


@pytest.mark.parametrize("name", ["wrong.raw", "wrong.mp3", "sans extension é"])
@pytest.mark.parametrize(("format", "subtype"), FORMATS)
def test_formats_are_recognised_by_content(save, format, subtype, name):
    data = encoded(stereo(), 16000, format, subtype)
    with soundfile.SoundFile(io.BytesIO(data)) as file:
        expected = file.read(dtype="float32")
    audio = read_audio(save(data, name))
    assert audio.sample_rate == 16000
    np.testing.assert_array_equal(audio.samples, expected.mean(axis=1), strict=True)
    np.testing.assert_array_equal(read_audio(data, channel=1).samples, expected[:, 1])


@pytest.mark.parametrize(("format", "subtype"), FORMATS)
def test_blocks_equal_the_whole_read(save, monkeypatch, format, subtype):
    path = save(encoded(stereo(), 16000, format, subtype))
    whole = read_audio(path).samples
    monkeypatch.setattr("speechzoo.audio.reader._CHUNK_VALUES", 1554)
    np.testing.assert_array_equal(in_blocks(path, 1000), whole)
    np.testing.assert_array_equal(in_blocks(path, 512, 22050), resample(whole, 16000, 22050))


@pytest.mark.parametrize("kept", [0.002, 0.5, 0.95])
@pytest.mark.parametrize(("format", "subtype"), FORMATS)
def test_truncated_files_are_refused(save, capfd, format, subtype, kept):
    data = encoded(stereo(), 16000, format, subtype)
    with pytest.raises(AudioError, match=r"clip\.wav is (truncated|not audio)"):
        read_audio(save(data[: int(kept * len(data))]))
    assert capfd.readouterr().err == ""


@pytest.mark.slow
def test_samples_equal_librosa(test_data):
    import librosa

    paths = [p for p in (test_data / "speech").iterdir() if p.suffix in (".wav", ".flac", ".mp3")]
    assert len(paths) == 33
    for path in paths:
        expected, rate = librosa.load(path, sr=None)
        audio = read_audio(path)
        assert audio.sample_rate == rate
        np.testing.assert_array_equal(audio.samples, expected, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("channels", [3, 6, 12])
def test_mixing_and_resampling_equal_librosa(save, channels):
    import librosa

    noise = np.random.default_rng(0).uniform(-1, 1, (5001, channels))
    path = save(encoded(noise, 44100, subtype="FLOAT"))
    samples = read_audio(path).samples
    np.testing.assert_array_equal(samples, librosa.load(path, sr=None)[0])
    np.testing.assert_array_equal(resample(samples, 44100, 16000), librosa.load(path, sr=16000)[0])


@pytest.mark.parametrize("stated", [0, 0xFFFF_FFFF, 0x7FFF_FFFF, 0x7FFF_F000, 0x8000_0000], ids=hex)
def test_piped_wav_headers(save, stated):
    clean = encoded(speech(), 16000)
    riff = struct.pack("<I", min(stated + 36, 0xFFFF_FFFF))
    piped = clean[:4] + riff + clean[8:40] + struct.pack("<I", stated) + clean[44:]
    np.testing.assert_array_equal(read_audio(save(piped)).samples, read_audio(clean).samples)


def test_a_header_that_counts_itself_as_audio():
    clean = encoded(speech(), 16000)
    careless = clean[:40] + struct.pack("<I", len(clean)) + clean[44:]
    np.testing.assert_array_equal(read_audio(careless).samples, read_audio(clean).samples)


@pytest.mark.parametrize(
    ("format", "codec", "options"),
    [
        ("wav", "pcm_s16le", None),
        ("wav", "pcm_s16le", {"rf64": "always"}),
        ("aiff", "pcm_s16be", None),
        ("au", "pcm_s16be", None),
        ("w64", "pcm_s16le", None),
        ("caf", "pcm_s16le", None),
        ("flac", "flac", None),
        ("matroska", "flac", None),
    ],
)
def test_what_ffmpeg_writes_into_a_pipe(save, format, codec, options):
    path = save(ffmpeg_encoded(speech(), 16000, format, codec, piped=True, options=options))
    np.testing.assert_array_equal(read_audio(path).samples, np.rint(speech() * 32768) / 32768)


def test_variable_rate_mp3_without_a_length_is_read_to_its_end(save, capfd):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 16000)
    data = encoded(np.concatenate([noise, np.zeros(64000)]), 16000, "MP3")
    bare = data[mpeg.frame_at(io.BytesIO(data), 0).size :]
    assert soundfile.info(io.BytesIO(bare)).frames < 60000, "libsndfile's guess is too short"
    assert 80000 <= len(read_audio(save(bare)).samples) <= 80000 + 4 * 576
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "lead", [b"ID3\3\0\0\0\0\1\0" + bytes(128), b"ID3\3\0\0\0\0\0\1" + bytes(300), bytes(77)]
)
def test_mp3_after_tags_or_padding(save, lead):
    data = encoded(speech(), 16000, "MP3")
    path = save(lead + data + b"TAG" + bytes(125), "clip.MP3")
    np.testing.assert_array_equal(read_audio(path).samples, read_audio(data).samples)


@pytest.mark.parametrize(
    ("format", "codec"), [("ipod", "aac"), ("ipod", "alac"), ("adts", "aac"), ("webm", "libopus")]
)
def test_media_formats(save, format, codec):
    original = speech(48000)
    path = save(ffmpeg_encoded(original, 48000, format, codec))
    audio = read_audio(path)
    assert audio.sample_rate == 48000
    delay = 1024 if format == "adts" else 0  # A bare AAC stream cannot state its encoder's delay.
    assert np.corrcoef(audio.samples[delay : delay + len(original)], original)[0, 1] > 0.95
    np.testing.assert_array_equal(in_blocks(path, 700), audio.samples)
    with pytest.raises(AudioError, match=r"longer than the limit of 1 s\. Cut it"):
        read_audio(path, max_seconds=1, hint="Cut it.")


def test_a_media_tag_that_is_not_utf_8(save):
    data = ffmpeg_encoded(speech(), 16000, "ipod", "alac")
    assert data.count(b"Lavf") == 1  # the encoder's name
    expected = read_audio(save(data)).samples
    found = read_audio(save(data.replace(b"Lavf", "Café".encode("cp1252")))).samples
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("format", "codec"), [("ipod", "aac"), ("webm", "libopus")])
def test_truncated_media(save, format, codec):
    data = ffmpeg_encoded(speech(48000), 48000, format, codec)
    with pytest.raises(AudioError, match="truncated"):
        read_audio(save(data[: len(data) // 2]))


def test_mp3_inside_wav():
    assert read_audio(ffmpeg_encoded(speech(), 16000, "wav", "libmp3lame")).duration >= 2


def test_media_without_the_extra(save, monkeypatch):
    path = save(ffmpeg_encoded(speech(), 16000, "ipod", "aac"), "memo.m4a")
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match=r"memo\.m4a.*\[media\]"):
        read_audio(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (encoded(np.zeros(0), 16000), "no samples"),
        (b"just some words\n" * 50, "not audio"),
        (b"\xff\xff\x10\0" + encoded(speech(), 16000)[44:], "not audio"),
        (b"#EXTM3U\n#EXTINF:2,\nother.wav\n", "not audio"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS"),
        (b"<!DOCTYPE html><title>404</title>", "web page"),
        (encoded(np.array([0.1] * 8000 + [np.nan]), 16000, subtype="FLOAT"), "NaN.*0.500 s"),
        (encoded(np.ones(100), 16), "unsupported sample rate of 16 Hz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("name", ["bad.wav", "bad.mp3", "bad.au"])
def test_bad_files(save, capfd, data, message, name):
    with pytest.raises(AudioError, match=f"{name} .*{message}"):
        read_audio(save(data, name))
    assert capfd.readouterr().err == ""


def test_bad_requests(tmp_path):
    with pytest.raises(AudioError, match="does not exist"):
        read_audio(tmp_path / "absent.wav")
    with pytest.raises(AudioError, match="is a folder"):
        read_audio(tmp_path)
    with pytest.raises(AudioError, match="no channel 2: it has channels 0 to 1"):
        read_audio(encoded(stereo(), 16000), channel=2)
    with pytest.raises(AudioError, match="22050 Hz, but sample_rate=16000"):
        read_audio(builtin_speech(), 16000)


def test_too_long_is_refused_before_decoding(save, monkeypatch):
    path = save(encoded(speech(), 16000, "FLAC"))
    assert read_audio(path, max_seconds=2).duration == 2
    monkeypatch.delattr(soundfile.SoundFile, "read")
    with pytest.raises(AudioError, match=r"lasts 2\.00 s, over the limit of 1\.5 s\. Use windows"):
        read_audio(path, max_seconds=1.5, hint="Use windows.")


def test_named_pipe(tmp_path):
    data, path = encoded(speech(), 16000, "FLAC"), tmp_path / "pipe"
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=[data], daemon=True).start()
    np.testing.assert_array_equal(read_audio(path).samples, read_audio(data).samples)


class Endless:
    """A pipe that gives `head`, and then `body` for ever."""

    def __init__(self, head, body):
        self.waiting, self.body, self.given = head, body, 0

    def read(self, size):
        self.waiting = self.waiting or self.body
        block, self.waiting = self.waiting[:size], self.waiting[size:]
        self.given += len(block)
        return block


@pytest.mark.parametrize(
    ("format", "codec"),
    [
        ("wav", "pcm_s16le"),
        ("flac", "flac"),
        ("mp3", "libmp3lame"),
        ("ogg", "flac"),
        ("matroska", "flac"),
    ],
)
def test_a_pipe_is_refused_soon_after_the_limit(format, codec, capfd):
    data = ffmpeg_encoded(
        np.tile(speech(), 40 if codec in ("flac", "pcm_s16le") else 60),
        16000,
        format,
        codec,
        piped=True,
    )
    pipe = Endless(data, data[-5000:])
    with pytest.raises(AudioError, match=r"longer than the limit of 10 s\. Use windows"):
        read_audio(pipe, max_seconds=10, hint="Use windows.")
    assert pipe.given < 500_000
    assert read_audio(io.BytesIO(data), max_seconds=121).duration >= 80
    assert capfd.readouterr().err == ""


def test_an_endless_pipe_leaves_room_on_the_disk(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=4_000_000))
    data = ffmpeg_encoded(speech(), 16000, "wav", "pcm_s16le", piped=True)
    with pytest.raises(AudioError, match="beyond 2 MB"):
        read_audio(Endless(data, data[100:]))


def test_endless_raw_samples_are_refused_at_once():
    with pytest.raises(AudioError, match=r"not audio.*`sample_rate`") as caught:
        read_audio(pipe := Endless(b"", bytes(1000)))
    assert pipe.given < 200_000
    assert "--sample-rate" in caught.value.message.worded({"sample_rate": "--sample-rate"})


def test_blocks_take_constant_memory(save):
    path = save(encoded(np.tile(speech(), 300), 16000))  # 38 MB as float32.
    tracemalloc.start()
    with open_audio(path) as stream:
        total = sum(len(block) for block in stream.blocks(16000, resample_to=8000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 600 * 8000
    assert peak < 12e6


def test_no_descriptor_is_leaked(save):
    good, bad = save(encoded(speech(), 16000)), save(b"nonsense" * 9, "bad.wav")
    before = len(list(Path("/dev/fd").iterdir()))
    read_audio(good)
    with pytest.raises(AudioError):
        read_audio(bad)
    assert len(list(Path("/dev/fd").iterdir())) == before


@pytest.mark.filterwarnings("ignore::speechzoo.errors.SpeechZooWarning")
@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from([encoded(speech(seconds=0.5), 16000, *kind) for kind in FORMATS]),
    st.dictionaries(st.integers(0, 90), st.integers(0, 255), max_size=3),
    st.none() | st.integers(0, 200),
)
def test_damaged_headers_give_samples_or_an_audio_error(data, changes, cut):
    damaged = bytes(changes.get(index, byte) for index, byte in enumerate(data[:91])) + data[91:]
    with contextlib.suppress(AudioError):
        assert np.isfinite(read_audio(damaged[:cut], max_seconds=60).samples).all()


def test_builtin_speech_is_unchanged():
    assert hashlib.sha256(builtin_speech().read_bytes()).hexdigest() == (
        "c27ace2ff440c39f42f12ed2356793a7730b0dd649a7ad61ae7faadd13cc6543"
    )


def test_a_cut_mp3_without_a_length_is_refused():
    data = encoded(speech(), 16000, "MP3")
    bare = data[mpeg.frame_at(io.BytesIO(data), 0).size :]
    with pytest.raises(AudioError, match="ends inside an MP3 frame"):
        read_audio(bare[:-5])


def test_a_spent_buffer_and_an_empty_path_are_named():
    buffer = io.BytesIO()
    buffer.write(encoded(speech(), 16000))
    with pytest.raises(AudioError, match=r"seek\(0\)"):
        read_audio(buffer)
    with pytest.raises(AudioError, match="empty string"):
        read_audio("")
