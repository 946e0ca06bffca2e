"""`start=` and `end=`, dictionaries, and resampling as samples arrive."""

import io
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from speechzoo.audio import Resampler, mpeg, open_audio, read_audio, resample
from speechzoo.audio.containers.inspection import inspect
from speechzoo.audio.sources import Excerpt
from speechzoo.errors import AudioError
from tests.audio.builders import encoded, ffmpeg_encoded, speech, stereo

TIMES = [(0, 0.5), (0.2, 1.0), (1.2345, 3.0), (4.5, None), (None, 2.0)]


def sliced(samples, rate, start, end):
    return samples[round((start or 0) * rate) : end and round(end * rate)]


@pytest.mark.parametrize(
    ("format", "subtype", "tolerance"),
    [
        *(("WAV", subtype, 0) for subtype in ["PCM_16", "FLOAT", "IMA_ADPCM", "GSM610"]),
        ("NIST", "ULAW", 0),
        ("FLAC", "PCM_24", 0),
        ("OGG", "VORBIS", 0),
        ("MP3", "MPEG_LAYER_III", 1e-6),
        ("OGG", "OPUS", 1e-3),  # Its decoder's state only converges after a seek.
    ],
)
def test_a_stretch_equals_a_slice_of_the_whole(format, subtype, tolerance):
    data = encoded(speech(seconds=6), 16000, format, subtype)
    whole = read_audio(data).samples
    for start, end in TIMES:
        part = read_audio(data, start=start, end=end)
        np.testing.assert_allclose(part.samples, sliced(whole, 16000, start, end), 0, tolerance)
        assert part.start == pytest.approx(start or 0, abs=1 / 32000)


@pytest.mark.parametrize(
    ("format", "codec", "piped"),
    [
        ("ipod", "alac", False),
        ("ipod", "aac", False),
        ("adts", "aac", False),
        ("matroska", "flac", False),
        ("webm", "libopus", False),
        ("webm", "libopus", True),
        ("flac", "flac", True),
        ("mp3", "libmp3lame", True),
    ],
)
def test_a_stretch_of_what_ffmpeg_writes(format, codec, piped):
    data = ffmpeg_encoded(speech(48000, 6), 48000, format, codec, piped=piped)
    whole = read_audio(data).samples
    for start, end in TIMES:
        part, expected = (
            read_audio(data, start=start, end=end).samples,
            sliced(whole, 48000, start, end),
        )
        assert len(part) == len(expected)
        # AAC fills some bands with noise from a generator that a seek restarts.
        assert np.std(part - expected) <= (0.02 if codec == "aac" else 1e-3) * np.std(expected)


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
def test_only_the_stretch_is_decoded_and_the_file_is_checked_once(tmp_path, monkeypatch, format):
    path = tmp_path / "long"
    path.write_bytes(encoded(np.tile(speech(), 60), 16000, format))
    read, frames, checks = soundfile.SoundFile.read, [], []
    monkeypatch.setattr(
        soundfile.SoundFile, "read", lambda f, n, **k: frames.append(n) or read(f, n, **k)
    )
    monkeypatch.setattr(
        "speechzoo.audio.encoded.inspect", lambda *a: checks.append(a) or inspect(*a)
    )
    for start in (100, 10, 50):
        assert read_audio(path, start=start, end=start + 1, max_seconds=2).duration == 1
    assert (sum(frames), len(checks)) == (3 * 16000, 1)


@pytest.mark.parametrize("rate", [8000, 24000, 44100])
@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("mode", ["CONSTANT", "VARIABLE"])
def test_seeking_in_mp3_is_exact(tmp_path, rate, has_header, mode):
    path = tmp_path / "a.mp3"
    data = encoded(stereo(rate, 7), rate, "MP3", bitrate_mode=mode, compression_level=0.9)
    path.write_bytes(data if has_header else data[mpeg.frame_at(io.BytesIO(data), 0).size :])
    whole = read_audio(path).samples
    for start in (0.3, 3.9, 5.0, 6.5):
        part = read_audio(path, start=start).samples
        np.testing.assert_allclose(part, sliced(whole, rate, start, None), 0, 1e-6)


def test_stretches_of_arrays_and_of_excerpts(tmp_path):
    path = tmp_path / "a.wav"
    path.write_bytes(encoded(stereo(), 16000, subtype="FLOAT"))
    part = read_audio(Excerpt(str(path), 0.5, 1.5, channels=(1,)), start=0.25)
    np.testing.assert_array_equal(part.samples, stereo()[12000:24000, 1])
    assert (part.start, read_audio(part, start=0.25).start) == (0.75, 1.0)
    with open_audio(speech(), 16000, start=np.float32(1), end=1.5) as stream:
        np.testing.assert_array_equal(next(stream.blocks(9000)), speech()[16000:24000])
    with pytest.raises(AudioError, match="names channel 2"):
        read_audio(Excerpt(str(path), channels=(2,)))


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ({"start": -1}, "seconds from 0, not -1"),
        ({"start": "1"}, "seconds from 0, not '1'"),
        ({"end": float("nan")}, "not nan"),
        ({"start": 1, "end": 1}, "must be after the start"),
        ({"start": 16000}, r"lasts 2\.00 s\. Give times in seconds"),
        ({"start": 1e300}, r"lasts 2\.00 s"),
    ],
)
def test_wrong_times(times, message):
    with pytest.raises(AudioError, match=message):
        read_audio(speech(), 16000, **times)


def test_times_past_the_end():
    media = ffmpeg_encoded(speech(), 16000, "ipod", "alac")
    for data in (encoded(speech(), 16000), media):
        assert read_audio(data, start=1, end=2.01).duration == 1
        with pytest.raises(AudioError, match=r"ends at 2\.00 s, before the end"):
            read_audio(data, start=1, end=3)
        with pytest.raises(AudioError, match=r"The start is at 9\.00 s"):
            read_audio(data, start=9)


def test_dictionaries():
    data = encoded(speech(), 16000, subtype="FLOAT")
    for audio in (
        {"array": speech(), "sample_rate": 16000},
        {"path": "absent.wav", "array": speech().astype(float), "sampling_rate": np.int64(16000)},
        {"path": "absent.wav", "bytes": data},
    ):
        np.testing.assert_array_equal(read_audio(audio).samples, speech())
    with pytest.raises(AudioError, match=r"its keys are \['audio'\]"):
        read_audio({"audio": {}})
    with pytest.raises(AudioError, match="needs its rate"):
        read_audio({"array": speech()})
    with pytest.raises(AudioError, match="at 16000 Hz, but sample_rate=8000"):
        read_audio({"array": speech(), "sample_rate": 16000}, 8000)


def test_the_audio_decoder_of_torchcodec_and_datasets():
    channels = np.stack([speech(), speech() / 2])

    class AudioDecoder:
        def get_all_samples(self):
            return SimpleNamespace(data=channels, sample_rate=22050)

    audio = read_audio(AudioDecoder(), channel=1)
    np.testing.assert_array_equal(audio.samples, channels[1])
    assert audio.sample_rate == 22050


@given(st.sampled_from([8000, 16000, 44100, 48000]), st.lists(st.integers(0, 9000), max_size=8))
def test_the_resampler_gives_the_whole_clips_samples_however_it_is_fed(rate, cuts):
    samples, resampler = speech()[:9000], Resampler(rate, 16000)
    edges = itertools.pairwise([0, *sorted(cuts), 9000])
    pieces = [resampler.push(samples[first:stop]) for first, stop in edges] + [resampler.close()]
    np.testing.assert_array_equal(np.concatenate(pieces), resample(samples, rate, 16000))
