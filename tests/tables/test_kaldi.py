"""Kaldi's data folders and archives, compared with kaldiio."""

from pathlib import Path

import pytest

from speechzoo.errors import InputError
from tests.tables.builders import RATE, assert_holds, clip, items, listing, pcm, write


@pytest.fixture
def kaldi():
    write("recipe/audio/my take.wav", clip(0))
    write("recipe/audio/two.sph", clip(1, "NIST", channels=2))
    script = "one audio/my take.wav\r\ntwo\taudio/two.sph\npiped touch ran.txt |\n"
    return Path(write("recipe/data/dev/wav.scp", script)).parent


def test_kaldi_recordings_and_a_command(kaldi):
    one, two, piped = items(kaldi)
    assert_holds(one, pcm(0))
    assert (one.cells, two.id) == ({"id": "one"}, "two")
    assert "line 3: piped is a command (touch ran.txt |)" in piped.error
    assert not list(Path().rglob("ran.txt"))


def test_kaldi_segments_equal_kaldiios(kaldi, monkeypatch):
    import kaldiio

    monkeypatch.chdir("recipe")
    write("data/dev/wav.scp", "one audio/my take.wav\n")
    write("data/dev/segments", "u2 one 0.5 0.75\nu1 one 0.25 -1\n")
    write("data/dev/text", "u1 hello  there\nu2\n")
    write("data/dev/utt2spk", "u1 s\nu2 t\n")
    expected = kaldiio.load_scp("data/dev/wav.scp", segments="data/dev/segments")
    found = items("data/dev")
    for item in found:
        assert_holds(item, expected[item.id][1])
    assert [item.cells for item in found] == [
        {"id": "u2", "recording": "one", "start": 0.5, "end": 0.75, "text": "", "speaker": "t"},
        {
            "id": "u1",
            "recording": "one",
            "start": 0.25,
            "end": None,
            "text": "hello  there",
            "speaker": "s",
        },
    ]
    assert items("data/dev/wav.scp") == items("data/dev/segments") == found


def test_kaldi_segments_that_are_damaged(kaldi):
    lines = ["a two 0 0.5 1", "b piped 0 1", "c lost 0 1", "d two 0", "e two 2 1", "f two nan 1"]
    write(kaldi / "segments", "\n".join(lines))
    found, [message] = listing(kaldi)
    assert_holds(found[0], pcm(1, channels=2)[:4000, 1])
    problems = ["is a command", "0 lines for lost", "is written as", "later end", "later end"]
    for item, problem in zip(found[1:], problems, strict=True):
        assert problem in item.error
    assert [item.id for item in found] == list("abcdef")
    assert "such as one, have no segment" in message
    write(kaldi / "segments")
    with pytest.raises(InputError, match="segments is empty"):
        items(kaldi)


def test_kaldi_archives_by_kaldiio():
    import kaldiio

    waves = {f"u{seed}": (RATE, pcm(seed)[:, 0]) for seed in range(2)}
    kaldiio.save_ark("wav.ark", waves | {"features": pcm(0).astype("f4")}, scp="wav.scp")
    *sound, features = items("wav.scp")
    for seed, item in enumerate(sound):
        assert_holds(item, pcm(seed))
    assert "holds no audio" in features.error
