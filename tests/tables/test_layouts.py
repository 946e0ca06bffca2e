"""Toolkits' own layouts, names without an extension, and where an item's relative path starts."""

import json
from pathlib import Path

import pytest

from speechzoo.errors import InputError
from tests.tables.builders import RATE, archive, assert_holds, clip, items, listing, pcm, write


@pytest.mark.parametrize("folder", ["wav", "wavs"])
@pytest.mark.parametrize("name", ["a", "a.wav"])
@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ("anna|Good morning.", {"speaker": "anna", "text": "Good morning."}),
        ("7|Yes.", {"speaker": "7", "text": "Yes."}),
        ("Good morning.|anna", {"text": "Good morning.", "speaker": "anna"}),
        ("Good morning.", {"text": "Good morning."}),
        ("Dr. No|Doctor No", {"text": "Dr. No", "normalized_text": "Doctor No"}),
    ],
)
def test_piper(folder, name, line, cells):
    write(f"set/{folder}/a.wav", clip(0))
    [item] = items(write("set/metadata.csv", f"{name}|{line}\n"))
    assert (item.path, item.cells) == (f"set/{folder}/a.wav", {"id": name} | cells)


@pytest.mark.parametrize("indent", [None, 0, 2])
def test_speechbrain_json(indent):
    write("set/a.wav", clip(0))
    write("other/a.wav", clip(1))
    rows = {
        "u1": {"wav": "{data_root}/a.wav", "length": 1.0, "words": "ALL"},
        "u2": {"wav": {"file": "{data_root}/a.wav", "start": 2000, "stop": 6000}},
        "u3": {"wav": {"file": "{data_root}/a.wav", "start": 2000}},
    }
    name = write("set/dev.json", json.dumps(rows, indent=indent))
    whole, part, rest = items(name)
    assert whole.cells == {"id": "u1", "length": 1.0, "words": "ALL"}
    assert_holds(whole, pcm(0))
    assert_holds(part, pcm(0)[2000:6000])
    assert_holds(rest, pcm(0)[2000:])
    assert_holds(items(name, data_dir=Path("other"))[0], pcm(1))


def test_speechbrain_csv_and_json_that_is_not_speechbrains():
    write("set/a.wav")
    assert items(write("set/dev.csv", "ID,wav\nu1,$data_root/a.wav\n"))[0].path == "set/a.wav"
    for row in ({"audio": {"path": "a.wav"}}, {"meta": {"n": 1}, "path": "a.wav"}):
        assert items(write("set/one.json", json.dumps(row)))[0].path == "set/a.wav"


@pytest.mark.parametrize("format", ["flac", "wav"])
def test_espnet_archives(format):
    import kaldiio

    Path("dump/raw/dev").mkdir(parents=True)
    audio = {f"u{seed}": (pcm(seed), RATE) for seed in range(2)}
    options = {"write_function": "soundfile", "write_kwargs": {"format": format}}
    kaldiio.save_ark("dump/raw/data.ark", audio, scp="dump/raw/dev/wav.scp", **options)
    for seed, item in enumerate(items("dump/raw/dev")):
        assert_holds(item, pcm(seed))
    assert seed == 1


@pytest.mark.parametrize("name", ["tarred_audio_manifest.json", "sharded_manifests/0.json"])
def test_nemo_tarred(name):
    write("set/audio_0.tar", archive({"_a.wav": clip(0)}))
    write("set/audio_1.tar", archive({"_b.wav": clip(1)}))
    rows = [
        {"audio_filepath": "_a.wav", "duration": 1.0, "text": "all", "shard_id": 0},
        {"audio_filepath": "_b-sub1.wav", "offset": 0.25, "duration": 0.5, "shard_id": 1},
        {"audio_filepath": "_c.wav", "shard_id": 1},
    ]
    whole, part, lost = items(write(f"set/{name}", "\n".join(map(json.dumps, rows))))
    assert (whole.path, whole.cells["text"]) == ("set/audio_0.tar/_a.wav", "all")
    assert_holds(whole, pcm(0))
    assert_holds(part, pcm(1)[2000:6000])
    assert "is not in set/audio_1.tar" in lost.error


@pytest.mark.parametrize("text", ["{}\ns/a.flac\t8000\n", 'My set;\n"{}";\n"s/a.flac";8000\n'])
def test_fairseq(tmp_path, text):
    write("corpus/s/a.flac")
    write("lists/s/a.flac")
    [item], _ = listing(write("lists/train.tsv", text.format(tmp_path / "corpus")))
    assert (item.path, item.cells) == (f"{tmp_path}/corpus/s/a.flac", {"samples": "8000"})
    moved = write("lists/train.tsv", "/gone/corpus\ns/a.flac\t8000\n")
    with pytest.raises(InputError, match=r"start from /gone/corpus.*`data_dir`"):
        items(moved)
    assert items(moved, data_dir=Path("corpus"))[0].path == "corpus/s/a.flac"


@pytest.mark.parametrize("folder", ["set", "set/wav", "set/wavs"])
@pytest.mark.parametrize("header", ["", "utt,mos\n", "filename,mos\n", "Ratings\nstimulus,mos\n"])
def test_names_without_an_extension(folder, header):
    for name in ("u1.wav", "u1.txt", "u.2.flac", "u3.wav", "u3.mp3", "mean.wav"):
        write(f"{folder}/{name}")
    name = write("set/mos.csv", f"{header}u1,3\nu.2,4\nu3,5\nlost,1\nmean,2\n")
    found, _ = listing(name)
    names = ["u1.wav", "u.2.flac", "u3", "lost", "mean.wav"]
    assert [item.path for item in found] == [f"{folder}/{name}" for name in names]
    assert f"could be {folder}/u3.mp3 or {folder}/u3.wav" in found[2].error


def test_a_heading_that_is_also_a_recordings_name():
    write("speech.wav")
    [item] = items(write("list.csv", "speech,mos\na.wav,3\n"))
    assert item.cells == {"mos": "3"}


def test_relative_paths_start_from_what_was_named():
    write("rec/anna/1.wav")
    write("b.wav")
    write("shards/x/0.tar", archive({"c.wav": clip(0)}))
    inside = write("rec/inside.txt", "anna/1.wav\n")
    leaving = write("rec/leaving.txt", "anna/1.wav\n../b.wav\n")
    found = items("rec", "b.wav", inside, leaving, "shards", track=1)
    expected = ["anna/1.wav", None, "anna/1.wav", None, None, "x/0.tar/c.wav"]
    assert [item.relative for item in found] == expected
    assert {(item.audio.name == item.path, item.audio.track) for item in found} == {(True, 1)}
