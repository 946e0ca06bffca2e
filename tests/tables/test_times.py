"""A list's times choose the stretch, or the run stops and says what would settle them."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from speechzoo.errors import InputError
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.lists import ListOptions
from tests.audio.builders import ffmpeg_encoded, speech
from tests.tables.builders import archive, assert_holds, clip, items, pcm, write, write_parquet

WHOLE, MIDDLE = (None, None), (0.25, 0.75)


@pytest.fixture(autouse=True)
def one_second(empty_folder):
    write("a.wav", clip(0))


def table(columns, *rows):
    return write("list.csv", f"path;{columns}\n" + "".join(f"a.wav;{row}\n" for row in rows))


def manifest(*rows):
    lines = (json.dumps({"audio_filepath": "a.wav"} | row) + "\n" for row in rows)
    return write("list.jsonl", "".join(lines))


def stretches(name, **options):
    found = items(name, **options)
    assert [item.error for item in found] == [None] * len(found)
    return [(item.start, item.end) for item in found]


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        *((names, "0.25;0.75") for names in ("start;end", "tmin;tmax", "xmin;xmax", "from;to")),
        *((names, "0.25;0.75") for names in ("seg_start;seg_end", "startTime;endTime", "t0;t1")),
        *((names, "0.25;0.5") for names in ("offset;duration", "start;length", "tbeg;tdur")),
        ("Start Time;End Time", "0,25;0,75"),
        ("time_end;time_start", "0.75;0.25"),
        ("start_time;end", "0.25;0.75"),
        ("start;duration;end", "0.25;9;0.75"),
        ("segment_start;duration", "0.25;0.5"),
        ("begin_ms;end_ms", "250;750"),
        ("start;duration_ms", "0.25;500"),
        ("start;end", "250 ms;0.75s"),
        ("Start (s);Stop (s)", "0:00.25;00:00:00,75"),
        ("Begin Time - ss.msec;End Time - ss.msec", "0.25;0.75"),
        ("Begin Time - hh:mm:ss.ms;End Time - hh:mm:ss.ms", "00:00:00.250;00:00:00.750"),
        ("onset;offset", ".25;7.5e-1"),
        ("start_sample;end_sample", "2000;6000"),
        ("start_sample;end_sample;sample_rate", "4000;12000;16000"),
        ("start;stop;duration", "4000;12000;0.5"),
        ("start;end;duration", "250;750;0.5"),
        ("start_frame;end_frame;duration", "2000;6000;0.5"),
        ("ID;start;stop;duration", "x;2000;6000;1.0"),
        ("start;end;start_ms;end_ms", "0.25;0.75;250;750"),
        ("start;end;source_start;source_end;end_reason", "0.25;0.75;50;60;3"),
    ],
)
def test_the_usual_names_and_units(columns, cells):
    name = table(columns, cells, cells)
    assert_holds(items(name)[0], pcm(0)[2000:6000])
    assert stretches(name, segments=True) == [MIDDLE] * 2
    assert stretches(name, segments=False) == [WHOLE] * 2


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("duration", "0.5"),
        ("start;end", "2024-05-01 10:00;2024-05-01 10:05"),
        ("start_time;duration", "1714557600;0.5"),
        ("start;end", "1 May 2024;10:05 PM"),
        ("start_date;end_date", "20240501;20240502"),
        ("from;to", "en;de"),
        ("to;end_reason;duration", "5551234;2;0.5"),
        ("start_char;end_char", "3;57"),
        ("answer_start;dc_offset;response_time;duration", "17;0.01;0.3;0.5"),
        ("source_start;source_end;duration", "0.25;0.75;0.5"),
        ("weekend;attended;stop_word", "1;1;0"),
        ("start;end", "2:15:00 PM;2:20:00 PM"),
        ("mos_std;mos", "0.5;1.2"),
        ("noi_pred;dis_pred", "1.1;1.2"),
        ("speaker;take", "0;1"),
        ("weight;duration", "0.25;1.0"),
        ("Güte", "0,1"),
        ("von;bis", "0;1.02"),
        ("von;bis", "60;61"),
        ("start", "0"),
        ("start", ""),
    ],
)
def test_columns_that_choose_no_stretch(columns, cells):
    assert stretches(table(columns, cells)) == [WHOLE]


@pytest.mark.parametrize(
    ("columns", "cells", "reason"),
    [
        ("start", "0.25", "both a start and an end"),
        ("end;duration", "0.75;0.5", "both a start and an end"),
        ("start;bis", "0.25;0.75", "both a start and an end"),
        ("seg_start;end", "0.25;0.75", "their names"),
        ("noise_start;noise_end", "0.25;0.75", "their names"),
        ("start_offset;end_offset", "0.25;0.75", "their names"),
        ("timestamp;duration", "0.25;0.5", "their names"),
        ("start;stop", "2000;6000", "samples or milliseconds"),
        ("start;end", "0;750", "samples or milliseconds"),
        ("start_frame;end_frame", "6;18", "frames"),
        ("start;end", "12:00:00 AM;12:00:01 AM", "times of day"),
        ("start;duration", "01:05:00 AM;0.5", "times of day"),
        ("von;bis", "12:00:00.5 AM;12:00:01 AM", "no start or end is named"),
        ("speaker;von;bis", "7;0,25;0,75", "no start or end is named"),
        ("in;out", "0:00.25;0:00.75", "no start or end is named"),
        ("ab;duration", "0.25;0.5", "no start or end is named"),
        ("time", "0.25-0.75", "no start or end is named"),
        ("start;end;word_start;word_end", "0.25;0.75;0.5;0.6", "another stretch"),
        ("offset;duration;start;end", "0.5;0.5;0.25;0.75", "another stretch"),
    ],
)
def test_uncertain_times_stop_the_run(columns, cells, reason):
    name = table(columns, cells)
    with pytest.raises(InputError, match=f"{reason}.*`times`.*`no_segments`") as refusal:
        items(name)
    assert (refusal.value.path, refusal.value.option) == (name, "times")
    assert stretches(name, segments=False) == [WHOLE]


@pytest.mark.parametrize(
    "make",
    [
        lambda: table("in;out", "0,5;0,9", "0;0,5"),
        lambda: table("time", "0.1-0.4", "0.5-0.9"),
        lambda: write("bare.csv", "a.wav,0.1,0.4\na.wav,0.5,0.9\n"),
        lambda: manifest({"timestamp": [0, 0.4]}, {"timestamp": [0.5, 1]}),
        lambda: manifest(*({"segment": {"start": s, "end": s + 0.25}} for s in (0, 0.5))),
    ],
)
def test_times_under_any_name_stop_the_run_where_they_divide_a_file(make):
    with pytest.raises(InputError, match=r"no start or end is named.*`times`.*`no_segments`"):
        items(name := make())
    assert stretches(name, segments=False) == [WHOLE] * 2


def test_times_under_any_name_stop_a_run_with_one_row_for_each_file():
    write("b.wav", clip(1))
    rows = "a.wav,0.25,0.75\nb.wav,0,1\nmissing.wav,5,9\nc.wav,,\n"
    with pytest.raises(InputError, match=r"times in von and bis.*`times`"):
        items(write("list.csv", f"path,von,bis\n{rows}"))


@pytest.mark.parametrize("rows", [("1;2", "2;4"), ("0.1;0.6", "0.3;0.9"), ("0;1", "0;1")])
def test_a_files_ratings_are_not_taken_for_times(rows):
    assert stretches(table("listener;rating", *rows)) == [WHOLE] * 2


def test_options_settle_them():
    assert stretches(table("von;bis", "0.25;0.75"), times=("Von", "bis")) == [MIDDLE]
    assert stretches(table("at;dur_ms", "0.25;500"), times=("at", "dur_ms")) == [MIDDLE]
    assert stretches(table("noise_start;noise_end", "0.25;0.75"), segments=True) == [MIDDLE]
    assert stretches(table("start", "0.25"), segments=True) == [(0.25, None)]
    with pytest.raises(InputError, match=r"no column 'bis'.*path, start"):
        items("list.csv", times=("start", "bis"))
    with pytest.raises(InputError, match="`segments` needs the columns start and end"):
        items(write("plain.txt", "a.wav"), segments=True)


def test_open_and_wrong_times():
    wrong = ["soon;1", "-1;1", "2;1", "nan;1", "1m30s;1", "5.0;5.5"]
    found = items(table("start;end", "0.5;", ";0.5", ";", "0.25;-1", *wrong))
    open_sides = [(0.5, None), (None, 0.5), WHOLE, (0.25, None)]
    assert [(item.start, item.end) for item in found[:4]] == open_sides
    assert [item.error.partition(":")[0] for item in found[4:]] == [
        f"list.csv, line {line}" for line in range(6, 12)
    ]
    assert "--no-segments" in found[-1].error.worded({"no_segments": "--no-segments"})
    assert "'1,500'" in items(table("start_ms;end_ms", "250;1,500"))[0].error


def test_nemo():
    rows = [{"duration": 0.5}, {"offset": 0.25, "duration": 0.5}, {"offset": 0.5, "duration": 0}]
    expected = [WHOLE, MIDDLE, (0.5, None), (0.5, None)]
    assert stretches(manifest(*rows, {"offset": 0.5})) == expected
    assert stretches(manifest({"offset": 0.5})) == [(0.5, None)]
    assert stretches(manifest(*[rows[0]] * 300, rows[1]))[-2:] == [WHOLE, MIDDLE]
    [item] = items(manifest({"offset": float("nan"), "duration": 0.5, "snr": [float("inf")]}))
    assert "offset is 'nan'" in item.error
    assert item.cells == {"offset": None, "duration": 0.5, "snr": [None]}


@pytest.mark.parametrize("cells", ["0.5;1.5", "100;101.04", "60000;61000", "80000;88000"])
def test_a_clip_that_is_cut_already_is_whole(cells):
    assert stretches(table("begin_time;end_time", cells)) == [WHOLE]


def test_a_stretch_that_is_nearly_the_whole_is_still_cut():
    assert stretches(table("start;end", "0.06;1.001")) == [(0.06, 1.001)]


def test_a_cut_clip_whose_header_gives_no_length():
    samples = speech()
    write("a.wav", ffmpeg_encoded(samples, 16000, "adts", "aac"))
    seconds = len(samples) / 16000 + 0.05
    assert stretches(table("start;end", f"100;{100 + seconds}", "0.25;0.75")) == [WHOLE, MIDDLE]


def test_our_own_times_overrule_those_that_the_input_had():
    columns = "tmin;tmax;start;end;model;error"
    rows = ["0.1;0.9;0.25;0.75;vad;", "0.1;0.9;;;vad;"]
    assert stretches(table(columns, *rows)) == [MIDDLE, (0.1, 0.9)]
    columns = "input_start;input_end;start;end;model;error"
    assert stretches(table(columns, *rows, ";;;;vad;")) == [MIDDLE, (0.1, 0.9), WHOLE]


def test_times_beside_embedded_audio():
    write_parquet("a.parquet", audio=[clip(0)] * 2, start=[0.5, 7.0], end=[0.75, 8.0])
    times = {"a.json": b'{"start": 0.5, "end": 0.75}', "b.json": b'{"start": 7, "end": 8}'}
    write("a.tar", archive(times | {"a.wav": clip(0), "b.wav": clip(0)}))
    for name in ("a.parquet", "a.tar"):
        part, cut_already = items(name)
        assert_holds(part, pcm(0)[4000:6000])
        assert_holds(cut_already, pcm(0))
        assert_holds(items(name, segments=False)[0], pcm(0))


@pytest.mark.parametrize(("segments", "meaning"), [(None, ["tmin,tmax"]), (False, None)])
def test_a_run_knows_what_its_times_meant(segments, meaning):
    with Inputs() as inputs:
        inputs.add_list(table("tmin;tmax", "0.25;0.75"), ListOptions(segments=segments))
        assert inputs.times == meaning


def test_a_list_of_texts_has_no_times():
    with Inputs([".txt"]) as inputs:
        inputs.add_list(write("list.csv", "path,start\nb.txt,3\n"), ListOptions())
        assert [item.part for item in inputs] == [""]


WORDS = ["start", "end", "offset", "onset", "duration", "time", "seg", "ms", "sample", "x", "to"]
CELLS = ["", "0", "0.25", "0.75", "750", "-1", "nan", "1e99", "0:01", "word", "9" * 50]


@settings(
    max_examples=200, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    st.dictionaries(
        st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map("_".join),
        st.sampled_from(CELLS),
        min_size=1,
        max_size=5,
    )
)
def test_any_columns_give_a_stretch_an_error_row_or_a_refusal(row):
    try:
        [item] = items(table(";".join(row), ";".join(row.values())))
    except InputError as refusal:
        assert refusal.option == "times"
    else:
        assert 0 <= (item.start or 0) < min(item.end or 1, 1)
