"""What holds for several kinds of dataset."""

import tracemalloc

import pytest

from speechzoo.tables.inputs import Inputs
from speechzoo.tables.lists import ListOptions
from tests.tables.builders import (
    archive,
    assert_holds,
    clip,
    items,
    listing,
    pcm,
    write,
    write_parquet,
)


def test_times_beside_embedded_audio():
    write_parquet("a.parquet", audio=[clip(0)], start=[0.5], end=[0.75])
    write("a.tar", archive({"a.json": b'{"start": 0.5, "end": 0.75}', "a.wav": clip(0)}))
    for name in ("a.parquet", "a.tar"):
        assert_holds(items(name, segments=True)[0], pcm(0)[4000:6000])
        assert "ignored without `segments`" in listing(name)[1][0]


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
