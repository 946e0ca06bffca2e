"""Where long audio is cut. A frame here is 0.1 s and two samples, which hold their position."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.tasks.transcription.pieces import cut_at_pauses


def scores_of(runs):
    return np.concatenate([np.full(count, value, np.float32) for value, count in runs])


def cut(runs, block=64):
    """Each piece's first frame and the one after its last."""
    scores = scores_of(runs)
    samples = np.arange(2 * len(scores), dtype=np.float32)
    scored = (
        (samples[2 * start : 2 * (start + block)], scores[start : start + block])
        for start in range(0, len(scores), block)
    )
    spans = []
    for position, piece in cut_at_pauses(scored, frame=2, rate=20, max_seconds=30):
        np.testing.assert_array_equal(piece, samples[position : position + len(piece)])
        spans.append((position // 2, (position + len(piece)) // 2))
    return spans


def test_the_longest_pause_after_ten_seconds_is_chosen():
    runs = [(1, 40), (0, 18), (1, 92), (0, 10), (1, 60), (0, 4), (1, 150)]
    assert cut(runs) == [(0, 155), (155, 374)]


def test_an_early_pause_beats_none():
    assert cut([(1, 40), (0, 4), (1, 280)]) == [(0, 42), (42, 324)]


def test_unbroken_speech_is_cut_where_the_model_is_least_sure():
    assert cut([(1, 200), (0.6, 1), (1, 200)]) == [(0, 200), (200, 401)]


def test_long_pauses_are_left_out_but_for_a_margin():
    assert cut([(0, 700), (1, 30), (0, 20), (1, 30), (0, 400)]) == [(695, 735), (745, 785)]


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from([0, 0.4, 1]), st.integers(1, 330)), min_size=1, max_size=12),
    st.integers(1, 700),
)
def test_all_speech_is_kept_once_in_pieces_of_thirty_seconds_at_most(runs, block):
    spans, scores = cut(runs, block), scores_of(runs)
    covered = np.zeros(len(scores), int)
    for start, stop in spans:
        assert 0 < stop - start <= 300
        covered[start:stop] += 1
    assert covered.max() <= 1 and covered[scores > 0].all()
    assert spans == cut(runs)  # whatever the size of the blocks
