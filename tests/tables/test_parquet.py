"""Audio inside parquet files, written by pyarrow."""

import sys
from pathlib import Path

import pytest

from speechzoo.audio import read_audio
from speechzoo.errors import AudioError, InputError, MissingExtraError
from tests.tables.builders import RATE, assert_holds, clip, items, pcm, write, write_parquet


def test_parquet_rows_in_any_order():
    audio = [{"bytes": clip(seed, "FLAC"), "path": f"{seed}.flac"} for seed in range(14)]
    found = items(write_parquet("a.parquet", id=range(14), audio=audio, snr=[float("nan")] * 14))
    assert found[7].path == "a.parquet/7"
    assert found[7].cells == {"id": 7, "snr": None, "audio_path": "7.flac"}
    for seed in (0, 5, 1, 13, 7, 7):
        assert_holds(found[seed], pcm(seed))


def test_other_ways_to_hold_audio_in_parquet():
    write("a.wav", clip(0))
    samples = {"array": (pcm(0)[:, 0] / 32768).tolist(), "sampling_rate": RATE}
    for cell in (clip(0), samples, {"bytes": None, "path": "a.wav"}, "a.wav"):
        [item] = items(write_parquet("a.parquet", sound=[cell]))
        assert_holds(item, pcm(0))
    write_parquet("two.parquet", clean=[clip(0), None], noisy=[clip(1), None])
    with pytest.raises(InputError, match=r"clean or noisy.*`column`"):
        items("two.parquet")
    noisy, empty = items("two.parquet", column="noisy")
    assert_holds(noisy, pcm(1))
    with pytest.raises(AudioError, match=r"two\.parquet/1 holds no audio"):
        read_audio(empty.audio)


def test_parquet_without_the_extra(monkeypatch):
    write_parquet("a.parquet", audio=[clip(0)])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MissingExtraError, match=r"\[datasets\]"):
        items("a.parquet")


def test_damaged_and_oversized_parquet(monkeypatch):
    audio = [{"bytes": clip(seed), "path": None} for seed in range(7)]
    data = Path(write_parquet("a.parquet", audio=audio)).read_bytes()
    [item] = items(write("cut.parquet", data[:-100]))
    assert "cut.parquet cannot be read" in item.error
    found = items(write("torn.parquet", data[:4] + b"\xff" * 40 + data[44:]))
    with pytest.raises(AudioError, match=r"torn\.parquet/0 cannot be read"):
        read_audio(found[0].audio)
    assert_holds(found[6], pcm(6))
    monkeypatch.setattr("speechzoo.tables.datasets.parquet.MAX_ROW_GROUP_BYTES", 60_000)
    large, last = items("a.parquet")
    assert "rows 0 to 5 cannot be read: its row group is over the limit" in large.error
    assert_holds(last, pcm(6))
