"""What holds for several kinds of dataset."""

import tracemalloc

import pytest

from speechzoo.tables.inputs import Inputs
from speechzoo.tables.lists import ListOptions
from tests.tables.builders import (
    archive,
    write,
)


@pytest.mark.parametrize("name", ["data", "a.tar"])
def test_listing_takes_flat_memory(name, monkeypatch):
    monkeypatch.setattr("speechzoo.spool._IN_MEMORY_BYTES", 1)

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
    large = min(peak(2000), peak(2000))  # Now and then, Python resizes its table of names.
    assert large < small + 150_000
