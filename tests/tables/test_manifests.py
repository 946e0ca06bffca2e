"""Datasets that one file of text describes: LJSpeech, Common Voice, NeMo and Lhotse."""

import gzip
import json
from pathlib import Path

import pytest

from tests.tables.builders import (
    RATE,
    assert_holds,
    clip,
    items,
    listing,
    pcm,
    write,
)

QUOTES = ['"Wait, he said.', 'Then he left."', '"All of it."', 'A "so-called" end']


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_ljspeech(encoding):
    for index in range(3):
        write(f"lj/wavs/LJ001-{index}.wav", clip(index))
    lines = [f"LJ001-{index}|{text}|{text.lower()}\r\n" for index, text in enumerate(QUOTES)]
    found = items(write("lj/metadata.csv", "".join(lines).encode(encoding)))
    assert [item.cells for item in found] == [
        {"id": f"LJ001-{index}", "text": text, "normalized_text": text.lower()}
        for index, text in enumerate(QUOTES)
    ]
    assert_holds(found[2], pcm(2))
    assert found[3].path == "lj/wavs/LJ001-3.wav", "a missing file keeps its row"


@pytest.mark.parametrize(
    "text",
    [
        'Title;\nid;text\na;"Hi; you"\n',
        '"a"|"Hi; you"|\n',
        "# mine\n\na\tHi; you\n",
    ],
)
def test_ljspeech_after_a_spreadsheet(text):
    write("lj/wavs/a.wav")
    [item], _ = listing(write("lj/metadata.csv", text))
    assert (item.path, item.cells) == ("lj/wavs/a.wav", {"id": "a", "text": "Hi; you"})


def test_a_list_that_names_its_files_is_not_ljspeech():
    write("wavs/a.wav")
    assert items(write("metadata.csv", "id|text|path\na|Hi|new/a.wav\n"))[0].path == "new/a.wav"


def test_common_voice():
    write("cv/clips/0.mp3", clip(0))
    lines = [f"s{index}\t{index}.mp3\t{text}\t2\t\n" for index, text in enumerate(QUOTES)]
    name = write("cv/dev.tsv", "client_id\tpath\tsentence\tup_votes\tage\n" + "".join(lines))
    found = items(name)
    assert [item.cells["sentence"] for item in found] == QUOTES
    assert [item.path for item in found] == [f"cv/clips/{index}.mp3" for index in range(4)]
    assert items(name, data_dir=Path("cv")) == items(name, data_dir=Path("cv/clips")) == found
    quoted = '"client_id"\t"path"\t"sentence"\n"s"\t"0.mp3"\t"Hi"\n'
    [item] = items(write("cv/quoted.tsv", quoted))
    assert (item.path, item.cells["sentence"]) == ("cv/clips/0.mp3", "Hi")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_lhotse_cuts_and_recordings_equal_its_own_audio():
    from lhotse import CutSet, Recording, RecordingSet, SupervisionSegment

    mono = Recording.from_file(write("mono.wav", clip(0)))
    stereo = Recording.from_file(write("stereo.flac", clip(1, "FLAC", channels=2)))
    cut = mono.to_cut().truncate(offset=0.12345, duration=0.54321)
    cut.supervisions = [
        SupervisionSegment("b", mono.id, 0.3, 0.1, text="there", speaker="s"),
        SupervisionSegment("a", mono.id, 0.0, 0.1, text="hello", speaker="s"),
    ]
    cut.snr = 12.5
    plain = [cut, stereo.to_cut().to_mono()[1].truncate(offset=0.5), stereo.to_cut()]
    derived = [cut.mix(plain[1]), cut.pad(2.0), cut.perturb_speed(1.1), cut.resample(16000)]
    cuts = [each.with_id(f"c{index}") for index, each in enumerate(plain + derived)]
    CutSet.from_cuts(cuts).to_file("cuts.jsonl.gz")
    RecordingSet.from_recordings([mono, stereo, mono.perturb_volume(2)]).to_file("all.jsonl.gz")

    found = items("cuts.jsonl.gz")
    assert [item.id for item in found] == [each.id for each in cuts]
    for item, each in zip(found, plain, strict=False):
        assert_holds(item, each.load_audio().mean(axis=0) * 32768)
    assert {"text": "hello there", "speaker": "s", "snr": 12.5}.items() <= found[0].cells.items()
    problems = ["c3 is a MixedCut", "c4 is a MixedCut", "transforms (Speed)", "(Resample)"]
    for item, problem in zip(found[3:], problems, strict=True):
        assert problem in item.error
    first, second, louder = items("all.jsonl.gz")
    assert_holds(first, pcm(0))
    assert_holds(second, pcm(1, channels=2).mean(axis=1))
    assert "transforms (Volume)" in louder.error


def test_lhotse_sources_that_are_no_files():
    def line(kind, **more):
        source = {"type": kind, "channels": [0], "source": "touch ran.txt"}
        return json.dumps({"id": kind, "sources": [source], "sampling_rate": RATE} | more) + "\n"

    text = line("command") + line("url") + line("file", sampling_rate="high") + "{\n"
    found = items(write("recordings.jsonl.gz", gzip.compress(text.encode())))
    problems = ["never run", "type 'url'", "at `sampling_rate`", "line 4 is not valid JSON"]
    for item, problem in zip(found, problems, strict=True):
        assert problem in item.error
