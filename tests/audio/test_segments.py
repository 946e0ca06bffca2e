"""Many segments of one long recording: the work that they take, and that none sways another."""

import gc
import io
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import av
import numpy as np
import pytest

from speechzoo.audio import mpeg, open_audio, read_audio
from speechzoo.audio.view import RepairedView
from tests.audio.builders import encoded, ffmpeg_encoded, speech, video
from tests.audio.test_clock import film

RATE = 16000
VOICE = np.tile(speech(RATE, 4), 5)
STARTS = [12.3, 3.0, 17.5, 12.1, 3.0, 8.8]
KEPT = {
    "m4a": lambda: ffmpeg_encoded(VOICE, RATE, "ipod", "aac"),
    "alac": lambda: ffmpeg_encoded(VOICE, RATE, "ipod", "alac"),
    "adts": lambda: ffmpeg_encoded(VOICE, RATE, "adts", "aac"),
    "live webm": lambda: ffmpeg_encoded(VOICE, RATE, "webm", "libopus", piped=True),
    "mp4 film": lambda: video(VOICE, RATE, "mp4"),
    "mkv film": lambda: video(VOICE, RATE, "matroska"),
}
MAKERS = KEPT | {"webm with cues": lambda: ffmpeg_encoded(VOICE, RATE, "webm", "libopus")}


@pytest.fixture(autouse=True)
def every_file_is_long(monkeypatch):
    monkeypatch.setattr("speechzoo.audio.encoded._LONG_FILE_BYTES", 0)


@pytest.fixture(scope="module")
def m4a():
    return KEPT["m4a"]()


@pytest.fixture
def path(tmp_path, m4a):
    (tmp_path / "long").write_bytes(m4a)
    return tmp_path / "long"


@pytest.fixture
def opens(monkeypatch):
    calls, open_container = [], av.open
    monkeypatch.setattr(av, "open", lambda *a, **k: calls.append(a) or open_container(*a, **k))
    return calls


def segment(audio, start):
    return read_audio(audio, start=start, end=start + 0.5).samples


def alone(data, starts=STARTS):
    """Bytes are never known again, so each of these is read by a new decoder."""
    return [segment(data, start) for start in starts]


@pytest.mark.parametrize("kind", MAKERS)
def test_a_container_is_opened_once_and_gives_the_samples_of_a_new_one(path, kind, opens):
    path.write_bytes(MAKERS[kind]())
    expected = alone(path.read_bytes())
    opens.clear()
    np.testing.assert_array_equal([segment(path, start) for start in STARTS], expected)
    assert len(opens) == (1 if kind in KEPT else len(STARTS))


@pytest.mark.parametrize("kind", ["m4a", "alac", "mp4 film", "adts"])
def test_the_start_and_the_whole_are_the_same_after_a_segment(path, kind, opens):
    path.write_bytes(data := MAKERS[kind]())
    starts = [0, 0.2, 9, 0.1, 5]
    expected, whole = alone(data, starts), read_audio(data).samples
    opens.clear()
    np.testing.assert_array_equal([segment(path, start) for start in starts], expected)
    np.testing.assert_array_equal(read_audio(path).samples, whole)
    assert len(opens) == (4 if kind == "adts" else 1)  # which opens at no cost


def test_a_file_that_is_read_whole_is_not_kept(path, opens):
    read_audio(path)
    segment(path, 9)
    assert len(opens) == 2


def test_segments_that_are_open_at_once_share_one_index(path, m4a, opens):
    with ExitStack() as stack:
        streams = [stack.enter_context(open_audio(path, start=s, end=s + 0.5)) for s in STARTS]
        found = [stream.read().samples for stream in streams]
    assert len(opens) == 1
    np.testing.assert_array_equal(found, alone(m4a))


def test_threads_read_one_file(path, m4a):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda start: segment(path, start), 5 * STARTS))
    np.testing.assert_array_equal(found, 5 * alone(m4a))


def test_each_track_is_kept_apart(path):
    path.write_bytes(film("mp4", "aac", lambda _: 0, gains=(1, 0.1)))
    loud, soft = (read_audio(path, track=track, start=2, end=3).samples for track in (0, 1))
    assert soft.std() / loud.std() == pytest.approx(0.1, 0.1)


def test_a_file_that_changes_is_read_anew(path):
    segment(path, 3)
    other = ffmpeg_encoded(VOICE[RATE : 6 * RATE], RATE, "ipod", "aac")
    path.write_bytes(other)
    np.testing.assert_array_equal(segment(path, 3), segment(other, 3))


def test_a_kept_container_holds_no_file_open(path):
    segment(path, 3)
    files = [each for each in gc.get_objects() if type(each) is io.BufferedReader]
    assert not [file for file in files if not file.closed and file.name == os.fspath(path)]


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("mode", ["CONSTANT", "VARIABLE"])
def test_a_seek_in_mp3_skips_the_frames_before_it(path, monkeypatch, capfd, has_header, mode):
    data = encoded(np.tile(VOICE, 3), RATE, "MP3", bitrate_mode=mode, compression_level=0.5)
    data = data if has_header else data[mpeg.frame_at(io.BytesIO(data), 0).size :]
    path.write_bytes(data)
    starts = [55.0, *STARTS, 41.7]
    np.testing.assert_array_equal([segment(path, start) for start in starts], alone(data, starts))
    ends = [read_audio(audio, start=58).samples for audio in (path, data)]
    np.testing.assert_array_equal(*ends)
    assert "Xing" not in capfd.readouterr().err

    counts, readinto = [], RepairedView.readinto
    monkeypatch.setattr(
        RepairedView, "readinto", lambda v, b: counts.append(len(b)) or readinto(v, b)
    )
    segment(path, 55)
    assert 0 < sum(counts) < len(data) / 4
