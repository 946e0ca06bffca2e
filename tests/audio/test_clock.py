"""Sound tracks keep the times that a player shows, in whole reads and seeks alike."""

import io

import av
import numpy as np
import pytest

from speechzoo.audio import read_audio
from speechzoo.audio.as_librosa import read_as_librosa
from speechzoo.audio.sources import Excerpt
from speechzoo.errors import AudioError
from tests.audio.builders import encoded, ffmpeg_encoded, speech

RATE = 16000
VOICE = speech(RATE, 4)


def film(format, codec, shift, *, has_picture=True, gains=(1,), default=None):
    """`VOICE` in a container, each packet later by `shift(its time)` seconds."""
    file = io.BytesIO()
    with av.open(file, "w", format=format) as container:
        picture = container.add_stream("mpeg4", rate=10) if has_picture else None
        sounds = [container.add_stream(codec, rate=RATE, layout="mono") for _ in gains]
        if default is not None:
            sounds[default].disposition = av.stream.Disposition.default.value
        if picture:
            picture.width = picture.height = 16
            black = np.zeros((16, 16, 3), np.uint8)
            for _ in range(20):
                container.mux(picture.encode(av.VideoFrame.from_ndarray(black, format="rgb24")))
            container.mux(picture.encode(None))
        for sound, gain in zip(sounds, gains, strict=True):
            frame = av.AudioFrame.from_ndarray(gain * VOICE[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = RATE, 0
            for packet in [*sound.encode(frame), *sound.encode(None)]:
                ticks = round(shift(float(packet.pts * packet.time_base)) / packet.time_base)
                packet.pts = packet.dts = packet.pts + ticks
                container.mux(packet)
    return file.getvalue()


def time_of(second, audio):
    """When the half second of `VOICE` from `second` is heard."""
    piece = VOICE[int(second * RATE) :][: RATE // 2]
    size = 2 * len(audio.samples)
    match = np.fft.irfft(np.fft.rfft(audio.samples, size) * np.fft.rfft(piece, size).conj())
    return audio.start + match.argmax() / RATE


def test_librosa_keeps_no_clock_and_rounds_to_16_bits(tmp_path):
    path = tmp_path / "late.mkv"
    path.write_bytes(film("matroska", "pcm_f32le", lambda time: 3 if time < 2 else 5))
    frames, rate = read_as_librosa(path)
    assert rate == RATE
    np.testing.assert_array_equal(frames[:, 0], np.rint(VOICE * 32768) / 32768)


@pytest.mark.parametrize(
    ("format", "codec"),
    [("matroska", "flac"), ("matroska", "aac"), ("mpegts", "aac"), ("mp4", "aac")],
)
def test_sound_that_starts_after_the_picture(format, codec):
    data = film(format, codec, lambda time: 3)
    for start in (None, 1, 3.5, 5):
        assert time_of(2.5, read_audio(data, start=start)) == pytest.approx(5.5, abs=0.002)
    assert not read_audio(data, start=1, end=2).samples.any()


@pytest.mark.parametrize("has_picture", [True, False])
@pytest.mark.parametrize(("format", "codec"), [("matroska", "flac"), ("mpegts", "mp2")])
def test_a_gap_is_silence(format, codec, has_picture):
    steady = read_audio(film(format, codec, lambda time: 0, has_picture=has_picture))
    data = film(format, codec, lambda time: 5 * (time > 2), has_picture=has_picture)
    whole = read_audio(data)
    assert time_of(1, whole) == time_of(1, steady)
    for start in (None, 1, 4, 7.2, 8.2):
        heard = time_of(3.3, read_audio(data, start=start))
        assert heard == pytest.approx(time_of(3.3, steady) + 5, abs=0.002)
    assert not read_audio(data, start=4, end=6).samples.any()


def test_an_offset_and_jitter_leave_a_sound_file_as_it_is():
    steady = read_audio(film("matroska", "flac", lambda time: 0, has_picture=False)).samples
    for shift in (lambda time: 7, lambda time: 0.03 * np.sin(40 * time)):
        found = read_audio(film("matroska", "flac", shift, has_picture=False)).samples
        np.testing.assert_array_equal(found, steady)


def test_a_stretch_of_a_program_stream():
    data = ffmpeg_encoded(speech(48000, 7), 48000, "mpeg", "mp2")
    whole = read_audio(data).samples
    for start in (2, 3, 4, 5):
        np.testing.assert_allclose(
            read_audio(data, start=start).samples, whole[start * 48000 :], atol=1e-4
        )


def test_timestamps_that_drift_are_followed():
    for drift in (0.1, -0.1):
        data = film("matroska", "flac", lambda time, drift=drift: drift * time)
        assert read_audio(data).duration == pytest.approx(4 + 4 * drift, abs=0.12)


def test_a_huge_jump_is_refused():
    with pytest.raises(AudioError, match=r"jump by 90,000 s at 2\.\d\d s"):
        read_audio(film("matroska", "flac", lambda time: 90_000 * (time > 2)))


def test_the_default_track_or_a_chosen_one(tmp_path):
    path = tmp_path / "film.mkv"
    path.write_bytes(film("matroska", "flac", lambda time: 0, gains=(1, 0.5, 0.25), default=1))
    for audio, track, gain in [
        (path, None, 0.5),
        (path, 0, 1),
        (Excerpt(str(path), track=2), None, 0.25),
    ]:
        np.testing.assert_allclose(read_audio(audio, track=track).samples, gain * VOICE, atol=1e-4)
    for audio, track in [(path, 3), (path, -1), (encoded(VOICE, RATE), 1)]:
        with pytest.raises(AudioError, match=f"no sound track {track}") as caught:
            read_audio(audio, track=track)
        assert caught.value.option == "track"


def test_the_cases(cases):
    def sounds(audio):
        return audio.start + np.flatnonzero(abs(audio.samples) > 0.02) / audio.sample_rate

    folder = cases / "defaults/timeline"
    assert sounds(read_audio(folder / "delayed.mp4"))[0] == pytest.approx(4.93, abs=0.05)
    assert sounds(read_audio(folder / "gap.mkv", start=3))[0] == pytest.approx(7.38, abs=0.05)
    whole = read_audio(folder / "gap_segments.mkv").samples
    part = read_audio(folder / "gap_segments.mkv", start=14, end=17).samples
    assert np.std(part - whole[14 * RATE : 17 * RATE]) < 0.05 * np.std(part)
    tracks = cases / "defaults/channels/two_tracks.mkv"
    assert [round(read_audio(tracks, track=each).duration) for each in (None, 1)] == [2, 5]
