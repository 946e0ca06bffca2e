"""Datasets as the field stores them, written by the formats' own libraries where there is one."""

import gzip
import io
import json
import pickle
import sys
import tarfile
import tracemalloc
from pathlib import Path

import pytest

from speechzoo.audio import read_audio
from speechzoo.errors import AudioError, InputError, MissingExtraError
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.lists import ListOptions
from tests.tables.builders import RATE, assert_holds, clip, items, listing, pcm, write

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


def test_nemo():
    write("set/a.wav", clip(0))
    rows = [{"duration": 1.0, "text": "all"}, {"offset": 0.5, "duration": 0.25, "text": "part"}]
    lines = [json.dumps({"audio_filepath": "a.wav"} | row) + "\n" for row in rows]
    whole, part = items(write("set/train.json", "".join(lines)), segments=True)
    assert_holds(whole, pcm(0))
    assert_holds(part, pcm(0)[4000:6000])
    assert part.cells == rows[1]
    assert len(listing("set/train.json")[1]) == 1
    assert items(write("set/clips.json", lines[0])), "a duration alone is not worth a warning"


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
    assert "holds no WAV audio" in features.error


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


def write_shard(path, seeds):
    from webdataset import TarWriter

    with Path(path).open("wb") as file, TarWriter(file, compress=path.endswith("gz")) as shard:
        for seed in seeds:
            sample = {"flac": clip(seed, "FLAC"), "txt": f"café {seed}", "json": {"mos": seed}}
            shard.write({"__key__": f"speaker/{seed}", **sample})
    return path


def archive(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_shards_by_webdataset(name, monkeypatch):
    found = items(write_shard(name, range(3)))
    assert found[1].path == f"{name}/speaker/1.flac"
    assert found[1].cells == {"id": "speaker/1", "text": "café 1", "mos": 1}
    assert [path.name for path in Path().iterdir()] == [name], "nothing is unpacked"
    monkeypatch.chdir("/")
    for seed in (0, 2, 1):
        assert_holds(found[seed], pcm(seed))
    assert pickle.loads(pickle.dumps(found[0].audio)) == found[0].audio


def test_a_folder_of_shards_and_shards_that_were_joined():
    Path("set").mkdir()
    shards = [Path(write_shard(f"set/{seed}.tar", [seed])) for seed in range(2)]
    write("joined.tar", b"".join(shard.read_bytes() for shard in shards))
    for argument in ("set", "joined.tar"):
        for seed, item in zip(range(2), items(argument), strict=True):
            assert_holds(item, pcm(seed))


def test_results_can_list_a_shards_members_in_turn():
    write_shard("a.tar", range(2))
    name = write("list.csv", "path,start,end\na.tar/speaker/1.flac,0.5,1\na.tar/lost.flac,0,1\n")
    part, lost = items(name, segments=True)
    assert_holds(part, pcm(1)[4000:])
    assert lost.error == "a.tar/lost.flac is not in a.tar."


def test_several_recordings_in_a_sample():
    members = {"./a.clean.wav": clip(0), "./a.noisy.wav": clip(1), "./._a.wav": b"", "b.txt": b"x"}
    found, [message] = listing(write("a.tar", archive(members)))
    assert [item.path for item in found] == ["a.tar/a.clean.wav", "a.tar/a.noisy.wav"]
    assert "1 sample(s) have no audio" in message
    [noisy], _ = listing("a.tar", column="noisy")
    assert_holds(noisy, pcm(1))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, at: data[:at],
        lambda data, at: data[: at + 100],
        lambda data, at: data[: at + 2000],
        lambda data, at: data[:at] + b"x" * 512 + data[at + 512 :],
        lambda data, at: gzip.compress(data)[:-9000],
    ],
    ids=["between members", "in a header", "in a member", "header overwritten", "compressed"],
)
def test_a_damaged_shard_gets_an_error_and_the_rest_go_on(damage):
    data = archive({"0.wav": clip(0), "1.wav": clip(1)})
    write("bad.tar", damage(data, data.index(b"1.wav")))
    found = items("bad.tar", write_shard("good.tar", [5]))
    assert_holds(found[0], pcm(0))
    assert "bad.tar cannot be read after" in found[-2].error
    assert_holds(found[-1], pcm(5))
    for cut in found[1:-2]:
        with pytest.raises(AudioError, match=r"bad\.tar/1\.wav cannot be read"):
            read_audio(cut.audio)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cannot be read"),
        (b"just words" * 99, "cannot be read"),
        (archive({"a.txt": b"x"}), "holds no audio"),
        (archive({"a.json": b"{", "a.wav": b""}), "a.json is damaged"),
    ],
    ids=range(4),
)
def test_shards_with_nothing_to_read(content, message):
    [item] = items(write("a.tar", content))
    assert message in item.error


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("name", "kind"), [("a.wav", tarfile.REGTYPE), ("header", tarfile.XHDTYPE)]
)
def test_a_huge_member_is_refused_by_its_header(name, kind, compress):
    header = tarfile.TarInfo(name)
    header.size, header.type = 5_000_000_000, kind
    assert "over the limit" in items(write("a.tar", compress(header.tobuf())))[0].error


def test_a_link_in_a_shard_is_not_followed():
    link = tarfile.TarInfo("a.wav")
    link.type, link.linkname = tarfile.SYMTYPE, write("outside.wav", clip(0))
    [item] = items(write("a.tar", link.tobuf() + bytes(1024)))
    assert "is a link" in item.error


def write_parquet(path, **columns):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(columns), path, row_group_size=6)
    return path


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


def test_times_beside_embedded_audio():
    write_parquet("a.parquet", audio=[clip(0)], start=[0.5], end=[0.75])
    write("a.tar", archive({"a.json": b'{"start": 0.5, "end": 0.75}', "a.wav": clip(0)}))
    for name in ("a.parquet", "a.tar"):
        assert_holds(items(name, segments=True)[0], pcm(0)[4000:6000])
        assert "ignored without `segments`" in listing(name)[1][0]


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


@pytest.mark.parametrize("name", ["data", "a.tar"])
def test_listing_takes_flat_memory(name):
    def peak(count):
        write("data/wav.scp", "".join(f"r{index} {index}.wav\n" for index in range(count)))
        write("data/segments", "".join(f"u{index} r{index} 0 1\n" for index in range(count)))
        write("a.tar", archive({f"{index}.wav": b"" for index in range(count)}))
        with Inputs() as inputs:
            tracemalloc.start()
            inputs.add_arguments([name], ListOptions())
            used = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert inputs.count == count
        return used

    small = peak(300)
    assert peak(2000) < small + 150_000
