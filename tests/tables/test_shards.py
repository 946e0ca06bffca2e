"""Tar shards, as webdataset writes them and as they get damaged."""

import gzip
import pickle
import tarfile
from pathlib import Path

import pytest

from speechzoo.audio import read_audio
from speechzoo.errors import AudioError
from tests.tables.builders import (
    archive,
    assert_holds,
    clip,
    items,
    listing,
    pcm,
    write,
)


def write_shard(path, seeds):
    from webdataset import TarWriter

    with Path(path).open("wb") as file, TarWriter(file, compress=path.endswith("gz")) as shard:
        for seed in seeds:
            sample = {"flac": clip(seed, "FLAC"), "txt": f"café {seed}", "json": {"mos": seed}}
            shard.write({"__key__": f"speaker/{seed}", **sample})
    return path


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
