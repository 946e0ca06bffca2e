import io
import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from tests.corpus.builders import write_talk

TALK = [0.5, 1.5, 1.5, 1.5, 0.5]


class Trickle(io.RawIOBase):
    """A pipe that delivers an odd number of bytes at a time."""

    def __init__(self, data):
        self._data = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._data.readinto(memoryview(buffer)[:3001])


@pytest.fixture
def piped(run, monkeypatch):
    def piped(data, *arguments, **options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Trickle(data))))
        return run(*arguments, **options)

    return piped


def values(result):
    return [list(row.values())[1:] for row in result.rows]


@pytest.mark.parametrize(
    ("convert", "flags"),
    [
        (lambda x: x, ""),
        (lambda x: (x / 32768).astype("<f4"), "--sample-format f32le"),
        (lambda x: x.astype("<i4") << 16, "--sample-format s32le"),
        (lambda x: np.stack([x[::-1], x], axis=1), "--channels 2 --channel 1"),
    ],
)
def test_detect_gives_the_rows_of_the_file(run, piped, convert, flags):
    data = convert(write_talk(Path("a.wav"), TALK, 22050)).tobytes()
    expected = values(run("detect", "a.wav", "--padding", 0.1))
    live = piped(data, "detect", "-", "--sample-rate", 22050, "--padding", 0.1, *flags.split())
    assert values(live) == expected
    assert len(expected) >= 2


@pytest.mark.slow
def test_score_gives_the_rows_of_the_file(run, piped, nisqa):
    data = write_talk(Path("a.wav"), TALK).tobytes()
    options = ("-m", nisqa, "--window", 2, "--hop", 1.5)
    live = piped(data, "score", "-", "--sample-rate", 16000, *options)
    assert values(live) == values(run("score", "a.wav", *options))
    assert len(live.rows) == 4


def test_a_row_is_printed_while_the_pipe_is_still_open(tmp_path):
    samples = write_talk(tmp_path / "a.wav", [0.2, 1, 0.6])
    command = [sys.executable, "-m", "speechzoo", "detect", "-", "--sample-rate", "16000"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        process.stdin.write(samples.tobytes())
        process.stdin.flush()
        header, row = process.stdout.readline(), process.stdout.readline()
        watchdog.cancel()
    assert (header, row[:4]) == (b"path,start,end,channel,model,error\n", b"-,0.")
    assert process.returncode == 0


class Recorder(Trickle):
    """Ctrl-C is pressed so many times, and then the pipe ends."""

    presses = 0

    def readinto(self, buffer):
        count = super().readinto(buffer)
        while not count and self.presses:
            self.presses -= 1
            signal.raise_signal(signal.SIGINT)
        return count


@pytest.mark.parametrize("presses", [1, 2])
def test_one_ctrl_c_keeps_the_speech_under_way(run, monkeypatch, request, presses):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # ignored in a `job &`
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    recorder = Recorder(write_talk(Path("a.wav"), [0.5, 1]).tobytes())
    recorder.presses = presses
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(recorder)))
    run("detect", "-", "--sample-rate", 16000, "-o", "rows.json", status=130)
    if presses == 1:
        assert json.loads(Path("rows.json").read_text())[-1]["end"] == 1.5
    else:
        assert not Path("rows.json").exists()


@pytest.mark.parametrize("head", [b"ID3\4", b"\0\0\0\x1cftypM4A ", b"\x1aE\xdf\xa3"])
def test_mp3_m4a_and_webm_are_not_taken_for_samples(piped, head):
    result = piped(head + bytes(4000), "detect", "-", "--sample-rate", 16000, status=1)
    assert "has a header" in result.err


def test_bad_streams(piped):
    samples = write_talk(Path("a.wav"), TALK)
    command = ("detect", "-", "--sample-rate", 16000)
    assert "arecord -t raw" in piped(Path("a.wav").read_bytes(), *command, status=1).err
    assert "is empty" in piped(b"", *command, status=1).err
    assert "mid-sample" in piped(samples.tobytes() + b"\0", *command, status=1).err

    floats = np.append(samples / 32768, np.nan).astype("<f4").tobytes()
    rows = piped(floats, *command, "--sample-format", "f32le", status=1).rows
    assert rows[0]["end"]  # What was found before the fault stays.
    assert "NaN" in rows[-1]["error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("detect - --sample-rate 16", "--sample-rate must be a whole number of hertz"),
        ("detect - --channels 2", "add --sample-rate"),
        ("detect - --sample-rate 8000 --channel 1", "--channels is 1"),
        ("detect - --sample-rate 8000 --sample-format mp3", "s16le"),
        ("score - --sample-rate 8000", "needs --window"),
    ],
)
def test_wrong_usage(run, arguments, message):
    assert message in run(*arguments.split(), status=2).err


def test_raw_pcm_without_its_rate_is_told_of_the_flag_where_there_is_one(run, piped):
    data = write_talk(Path("talk.wav"), TALK).tobytes()
    Path("talk.raw").write_bytes(data)
    for result in (run("detect", "talk.raw", status=1), piped(data, "detect", "-", status=1)):
        assert "--sample-rate where raw PCM is taken" in result.rows[0]["error"]
        assert "--sample-rate" in result.err
    assert run("split", "talk.raw", "-o", "out", status=1).err.count("need a WAV header") == 1
