"""What the order of a list costs in decompression, which must not grow with its square."""

import bz2
import gzip
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from speechzoo.audio import compressed, open_audio, read_audio
from speechzoo.audio.containers.inspection import inspect
from speechzoo.audio.embedded import close_containers
from speechzoo.errors import AudioError, UsageError
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.lists import ListOptions
from tests.tables.builders import RATE, archive, assert_holds, clip, items, pcm, write

MEMBERS = 12
TAR = archive({f"{seed}.wav": clip(seed, seconds=2) for seed in range(MEMBERS)})
STARTS = (0.5, 1.0, 1.5)


@pytest.fixture(autouse=True)
def passes(monkeypatch):
    """Gives the bytes that have been decompressed, in lengths of `TAR`."""
    counts = []
    monkeypatch.setattr(compressed, "_MOST_OPEN_ARCHIVES", 3)

    def count(reader):
        read = reader.read
        monkeypatch.setattr(reader, "read", lambda *a: counts.append(len(d := read(*a))) or d)

    count(gzip._GzipReader)
    count(gzip._GzipReader.__base__)  # which bz2 uses
    yield lambda: sum(counts) / len(TAR)
    close_containers()


def rows(shards=("a.tar.gz",), starts=STARTS):
    for shard in shards:
        write(shard, gzip.compress(TAR, 1) if shard.endswith("gz") else bz2.compress(TAR, 1))
    return [(shard, seed, start) for seed in range(MEMBERS) for start in starts for shard in shards]


def shuffled(values):
    return [values[index] for index in np.random.default_rng(0).permutation(len(values))]


def listed(rows):
    lines = [
        f"{shard}/{seed}.wav,{start},{start and start + 0.25}\n" for shard, seed, start in rows
    ]
    return write("list.csv", "path,start,end\n" + "".join(lines))


def read_and_check(rows):
    with Inputs() as inputs:
        inputs.add_arguments([listed(rows)], ListOptions())
        for item, (_, seed, start) in zip(inputs, rows, strict=True):
            whole = pcm(seed, 2)
            assert_holds(item, whole[int(start * RATE) :][: RATE // 4] if start else whole)


@pytest.mark.parametrize("shards", [["a.tar.gz"], ["a.tar.bz2"], ["a.tgz", "b.tgz", "c.tgz"]])
def test_segments_in_order_take_no_room_and_a_pass_for_each_stage(shards, passes, monkeypatch):
    monkeypatch.setattr(compressed._Unpacked, "add", None)
    read_and_check(rows(shards))
    assert 2 < passes() / len(shards) <= 3  # The names, the lengths, and the samples.


@pytest.mark.parametrize("starts", [STARTS, [""]], ids=["segments", "whole members"])
@pytest.mark.parametrize("shards", [["a.tar.bz2"], ["a.tgz", "b.tgz", "c.tgz"]])
def test_a_shuffled_list_unpacks_each_shard_once_for_each_stage(
    shards, starts, passes, monkeypatch
):
    monkeypatch.setattr(compressed, "_MOST_OPEN_ARCHIVES", 2)
    read_and_check(shuffled(rows(shards, starts)))
    assert passes() / len(shards) <= (5 if starts == STARTS else 3)


def test_shards_that_are_shuffled_within_take_turns_in_the_room(monkeypatch):
    monkeypatch.setattr(compressed, "_MOST_UNPACKED_BYTES", 1.5 * len(TAR))
    monkeypatch.setattr(compressed, "_BLOCK_BYTES", 4096)
    read_and_check([row for name in "abcd" for row in shuffled(rows([f"{name}.tgz"]))])


@pytest.mark.parametrize("starts", [STARTS, [""]], ids=["segments", "whole members"])
def test_with_no_room_only_an_order_that_keeps_going_back_is_refused(starts, passes, monkeypatch):
    monkeypatch.setattr(compressed, "_MOST_UNPACKED_BYTES", 0)
    in_order = rows(starts=starts)
    with pytest.raises(UsageError, match=r"Unpack it to a plain \.tar, or sort the list"):
        read_and_check(in_order[::-1])
    assert passes() < 7
    read_and_check(2 * in_order)


def test_a_folder_that_cannot_be_written_is_no_room(monkeypatch):
    found = items(listed(rows(starts=[""])))
    monkeypatch.setattr(tempfile, "tempdir", "absent")
    for seed in (5, 2):
        assert_holds(found[seed], pcm(seed, 2))


def test_damage_is_not_taken_for_disorder():
    *_, last = items(listed(rows(starts=[""])))
    write("a.tar.gz", Path("a.tar.gz").read_bytes()[:-9000])
    for _ in range(9):
        with pytest.raises(AudioError, match="cannot be read"):
            read_audio(last.audio)


def test_a_shard_that_changes_is_read_anew():
    found = items(listed(rows(starts=[""])))
    for seed in (1, 0):
        assert_holds(found[seed], pcm(seed, 2))
    write("a.tar.gz", gzip.compress(archive({"0.wav": clip(99, seconds=2)})))
    assert_holds(found[0], pcm(99, 2))


def test_members_stay_readable_while_others_are_read_and_the_shard_is_closed():
    order = shuffled(range(MEMBERS))
    found = items(listed(rows(starts=[""])))
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        streams = [stack.enter_context(open_audio(found[seed].audio)) for seed in order]
        close_containers()
        for seed, audio in zip(order, pool.map(lambda s: s.read(), streams), strict=True):
            np.testing.assert_array_equal(audio.samples * 32768, pcm(seed, 2).ravel())


def test_no_shard_stays_open_after_the_run(monkeypatch):
    opened, open_gzip = [], gzip.open
    monkeypatch.setattr(gzip, "open", lambda path: opened.append(open_gzip(path)) or opened[-1])
    read_and_check(shuffled(rows()))
    assert opened and all(file.closed for file in opened)


def test_a_long_member_is_checked_once_for_all_its_segments(monkeypatch):
    checks = []
    monkeypatch.setattr("speechzoo.audio.encoded._LONG_FILE_BYTES", 0)
    monkeypatch.setattr(
        "speechzoo.audio.encoded.inspect", lambda *a: checks.append(a) or inspect(*a)
    )
    read_and_check(shuffled(rows()))
    assert len(checks) == MEMBERS
