"""A list's `channel` chooses a channel, unless it means something else."""

import pytest

from speechzoo.errors import InputError
from tests.tables.builders import assert_holds, clip, items, pcm, write

LEFT, RIGHT = (0,), (1,)


@pytest.fixture(autouse=True)
def recordings(empty_folder):
    write("two.wav", clip(0, channels=2))
    write("one.wav", clip(1))


def channels(cells, column="channel", file="two.wav", **options):
    name = write("list.csv", f"path,{column}\n" + "".join(f"{file},{cell}\n" for cell in cells))
    return [item.channels for item in items(name, **options)]


@pytest.mark.parametrize("cells", ["0 1", "0.0 1.0", "1 2", "A B", "l r", "Left RIGHT", "ch0 ch1"])
def test_the_two_sides_of_a_call(cells):
    assert channels([*cells.split(), "", "mix"]) == [LEFT, RIGHT, None, None]
    assert_holds(items("list.csv")[1], pcm(0, channels=2)[:, 1])
    assert channels(cells.split(), file="one.wav") == [None, None], "they were taken apart"
    assert channels(cells.split(), channel_column=False) == [None, None]


def test_other_names_and_a_list_of_one_channel():
    assert channels(["ch_0", "ch_1"], column="channel_label") == [LEFT, RIGHT]
    assert channels(["1", "2"], column="channelTag") == [LEFT, RIGHT]
    assert channels(["[0]", "[1]"], column="channel_selector") == [LEFT, RIGHT]


@pytest.mark.parametrize("cells", [["2", "2"], ["BBC News", "UCx9"], ["7", "13"], ["stereo"]])
def test_other_meanings(cells):
    assert channels(cells) == [None] * len(cells)


def test_a_count_of_channels():
    assert channels("1", column="channels") == [None]
    found = items(write("list.csv", "path,channel\none.wav,1\ntwo.wav,2\n"))
    assert [item.channels for item in found] == [None, None]


@pytest.mark.parametrize("cells", ["012", "ABC", ["left", "rihgt"], ["1"] * 300 + ["2"]])
def test_a_column_that_fits_no_one_meaning_stops_the_run(cells):
    with pytest.raises(InputError, match=r"ambiguous what channel means.*`channel`"):
        channels(cells)


def test_our_results_keep_the_channel_that_their_input_chose():
    columns = "input_channel,channel,model,error"
    assert channels(["B,,vad,", ",0,vad,", ",,vad,"], columns) == [RIGHT, LEFT, None]
