"""Talkers on channels of their own, through the methods and the commands."""

import csv
import io
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from speechzoo.cli import main
from speechzoo.tasks.transcription import count_errors
from speechzoo.tasks.transcription.rows import Text, TranscriptRows
from speechzoo.tasks.transcription.transcript import Transcript, Word, conversation
from speechzoo_conversion.silero_vad.probes import speech_at

RATE = 16000


def said(*words):
    return Transcript(" ".join(word[0] for word in words), [Word(*word) for word in words])


CALL = conversation(
    {
        0: said(("how", 0, 1), ("are", 1, 2), ("you", 2, 3), ("good", 6, 7)),
        1: said(("oh", 1.5, 1.8), ("fine", 4, 5)),
    }
)


def test_a_talker_who_is_interrupted_finishes_first():
    assert CALL.text == "[channel 0] how are you\n[channel 1] oh fine\n[channel 0] good"
    assert [word.channel for word in CALL.words] == [0, 0, 0, 1, 1, 0]


def test_labels_are_no_errors():
    assert count_errors("How are you? Oh, fine. Good!", CALL.text).wer == 0


@pytest.mark.parametrize(
    ("reference", "wer"),
    [
        ("how are you oh fine good", 0),
        ("how are you good oh fine", 0),
        ("[channel 1] oh fine [channel 0] how are you bad", 0.1667),
    ],
)
def test_a_call_is_one_row(reference, wer):
    model = SimpleNamespace(transcribe=lambda *_, **__: CALL)
    request = SimpleNamespace(audio="a", name="a", cells={"right": reference}, totals=Counter())
    [row] = TranscriptRows(None, reference="right").compute(model, request)
    assert row["wer"] == wer
    assert row["text"] == "[channel 0] how are you [channel 1] oh fine [channel 0] good"
    assert row["words"][3] == {
        "text": "oh",
        "start": 1.5,
        "end": 1.8,
        "confidence": None,
        "channel": 1,
    }
    assert Text([]).render([row | {"error": None}]) == CALL.text + "\n"


@pytest.fixture(scope="module")
def call(sentence):
    """Channel 1 speaks from 0 to 4 s, and channel 0 from 5 to 7.3 s."""
    audio = np.random.default_rng(0).normal(0, 1e-4, (8 * RATE, 2))
    answer = speech_at(RATE)[5 * RATE :]
    audio[: len(sentence), 1] += sentence
    audio[5 * RATE :, 0][: len(answer)] += answer
    return audio


def test_detect_says_whose_each_segment_is(vad, call):
    found = vad.detect(call, RATE, min_silence=0.5)
    assert [segment.channel for segment in found] == [1, 0]
    np.testing.assert_allclose([(s.start, s.end) for s in found], [(0, 4), (5, 7.3)], 0, 0.2)
    for channel in ("mix", 0):
        assert {each.channel for each in vad.detect(call, RATE, channel=channel)} == {None}


def test_its_rows_are_a_list_of_those_channels(call, tmp_path, capsys):
    def detect(path):
        with pytest.raises(SystemExit, match="0"):
            main(["detect", str(path), "--min-silence", "0.5", "-j1"])
        return capsys.readouterr().out

    soundfile.write(tmp_path / "call.wav", call, RATE)
    (tmp_path / "segments.csv").write_text(first := detect(tmp_path / "call.wav"))
    for table in (first, detect(tmp_path / "segments.csv")):
        assert [row["channel"] for row in csv.DictReader(io.StringIO(table))] == ["1", "0"]
