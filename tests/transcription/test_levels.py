"""Cutting by level, and joining the pieces' labels again. A frame here is 20 ms and 4 samples."""

import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.tasks.transcription import ctc
from speechzoo.tasks.transcription.levels import cut_by_level

HOP, RATE = 4, 200
LOUD, QUIET, QUIETER, SILENT = 0.5, 0.01, 0.001, 0
SPELLINGS = ["", " ", "a", "b"]


def signal(runs):
    levels = np.concatenate([np.full(round(seconds * RATE), level) for level, seconds in runs])
    return (levels * (-1) ** np.arange(len(levels))).astype(np.float32)


def cut(runs, block=640):
    """Each piece's start and end, in seconds."""
    samples = signal(runs)
    blocks = (samples[start : start + block] for start in range(0, len(samples), block))
    spans = []
    for position, piece in cut_by_level(blocks, HOP, RATE, max_seconds=30):
        np.testing.assert_array_equal(piece, samples[position : position + len(piece)])
        spans.append((position / RATE, (position + len(piece)) / RATE))
    return spans


def test_the_first_clear_pause_is_cut_where_it_is_quietest():
    early, short = [(LOUD, 1), (QUIET, 1), (LOUD, 3)], [(QUIETER, 0.3), (LOUD, 4.7)]
    clear = [(QUIET, 0.6), (QUIETER, 0.2), (QUIET, 0.2)]
    assert cut([*early, *short, *clear, (LOUD, 5), (QUIET, 2), (LOUD, 14)]) == [
        (0, 10.7),
        (10.7, 32),
    ]


def test_a_short_pause_beats_none():
    assert cut([(LOUD, 20), (QUIET, 0.2), (LOUD, 19.8)]) == [(0, 20.1), (20.1, 40)]


def test_without_a_pause_the_pieces_overlap():
    assert cut([(LOUD, 20), (QUIET, 0.1), (LOUD, 39.9)]) == [(0, 30), (26, 56), (52, 60)]


def test_digital_silence_is_left_out_unless_it_is_brief():
    runs = [(SILENT, 70), (LOUD, 1), (SILENT, 0.1), (LOUD, 0.9), (SILENT, 1), (QUIET, 2)]
    assert cut([*runs, (SILENT, 40)]) == [(70, 72), (73, 75)]


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.sampled_from([LOUD, QUIET, SILENT]), st.floats(0.01, 35)),
        min_size=1,
        max_size=10,
    ),
    st.integers(100, 7000),
)
def test_every_sound_is_kept_in_pieces_of_thirty_seconds_at_most(runs, block):
    spans, samples = cut(runs, block), signal(runs)
    covered = np.zeros(len(samples), bool)
    for start, end in spans:
        assert 0 < end - start <= 30 + 1e-9
        covered[round(start * RATE) : round(end * RATE)] = True
    assert covered[samples != 0].all()
    for (start, end), (following, _) in itertools.pairwise(spans):
        assert following >= end or round((following - start) * RATE) % HOP == 0
    assert spans == cut(runs)  # whatever the size of the blocks


def merged_text(*pieces):
    """A piece is its first frame, and a character for each frame; `_` is the blank."""
    paths = [
        ctc.BestPath.of(first * HOP, np.eye(4, dtype=np.float32)[["_ ab".index(c) for c in frames]])
        for first, frames in pieces
    ]
    return [
        ctc.decode(path, SPELLINGS, start=0, step=1, limit=99).text
        for path in ctc.merge_overlaps(paths, SPELLINGS, HOP)
    ]


def test_a_letter_that_the_pieces_time_differently_is_neither_lost_nor_doubled():
    assert merged_text((0, "aa_b___ _a"), (2, "_b ____a_b")) == ["ab ab"]
    assert merged_text((0, "aa_b ____a"), (2, "_b___ _a_b")) == ["ab ab"]


def test_pieces_that_only_touch_stay_apart():
    assert merged_text((0, "ab"), (2, "ba"), (9, "a")) == ["ab", "ba", "a"]


@given(st.text("_ ab", min_size=40, max_size=40), st.integers(10, 19))
def test_overlapping_pieces_of_one_path_give_its_text(frames, advance):
    pieces = [(first, frames[first : first + 20]) for first in range(0, 20 + advance, advance)]
    assert merged_text(*pieces) == merged_text((0, frames))
