"""Each step of decoding alone, against the original's where it has one."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from whisper import decoding, timing

from speechzoo.tasks.transcription.pieces import Piece
from speechzoo.tasks.whisper.alignment import median_filter, warp
from speechzoo.tasks.whisper.languages import Impression
from speechzoo.tasks.whisper.loops import repeated_tokens
from speechzoo.tasks.whisper.timestamps import keep_to_timestamp_rules
from speechzoo.tasks.whisper.vocabulary import Vocabulary, spell
from speechzoo.tasks.whisper.windows import Window, pack

RATE = 16000
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
BYTES = {spell(bytes([byte])): byte for byte in range(256)}


@given(seeds, st.integers(1, 12), st.integers(1, 40))
def test_the_warping_path_is_the_originals(random, tokens, frames):
    costs = random.integers(-4, 5, (tokens, frames)) / 4  # with many ties
    rows, columns = timing.dtw_cpu.py_func(costs)
    assert warp(costs).tolist() == columns[np.diff(rows, prepend=-1) > 0].tolist()


@given(seeds, st.integers(1, 30))
def test_the_median_filter_is_the_originals(random, frames):
    rows = random.normal(size=(3, frames))
    np.testing.assert_array_equal(median_filter(rows), timing.median_filter(torch.tensor(rows), 7))


@given(seeds)
def test_the_rules_for_timestamps_are_the_originals(random):
    tokenizer = SimpleNamespace(eot=20, no_timestamps=22, timestamp_begin=23)
    special = SimpleNamespace(end=20, no_timestamps=22, first_timestamp=23)
    original, written = decoding.ApplyTimestampRules(tokenizer, 0, 50), []
    for _ in range(12):
        logits = random.normal(size=123) + np.where(np.arange(123) < 20, 2.5, 0)
        theirs = torch.tensor(logits)[None]
        original.apply(theirs, torch.tensor([written]))
        keep_to_timestamp_rules(logits, written, special, frames=99)
        np.testing.assert_array_equal(logits, theirs[0])
        written.append(int(logits.argmax()))


@pytest.mark.parametrize(
    ("tokens", "repeated"),
    [
        ([], 0),
        ([1, 2] * 3, 0),  # "No, no, no,"
        ([9, *[1] * 12], 0),
        ([9, *[1] * 13], 12),
        ([1, 2, 3, 4] * 4, 12),
        ([*range(20), *range(19)], 0),
        ([99, *range(20), *range(20)], 20),
        ([*range(20), 99, *range(20)], 0),  # a refrain
    ],
)
def test_what_counts_as_a_repetition(tokens, repeated):
    assert repeated_tokens(tokens) == repeated


def test_a_language_is_kept_until_another_is_far_likelier():
    unsure, sure = (Impression({"en": p, "de": 1 - p}, no_speech=0) for p in (0.2, 0.05))
    assert [unsure.language(), unsure.language("en"), sure.language("en")] == ["de", "en", "de"]


def words(*tokens):
    ids = {spell(token.encode()): i for i, token in enumerate(dict.fromkeys(tokens))}
    spelled = Vocabulary(ids).words([ids[spell(token.encode())] for token in tokens])
    return [(word.text, list(word.tokens)) for word in spelled]


def test_punctuation_joins_its_word_and_takes_none_of_its_time():
    assert words(" ", "¿", "Qu", "é", "?", " well", "-", "known", ".") == [
        (" ¿Qué?", [2, 3]),
        (" well-known.", [5, 6, 7]),
    ]
    assert words(" Oui", " !", " «", " Non", " »") == [(" Oui !", [0]), (" « Non »", [3])]
    assert words(" ...", " .") == []


def test_a_script_without_spaces_has_a_word_for_each_token():
    spelled = words("我", "用", "i", "Phone", "，", "「", "好", "」", "。", " ก", "็", "ดี")
    assert [text for text, _ in spelled] == ["我", "用", "iPhone，", "「好」。", " ก็", "ดี"]


@given(st.text(st.sampled_from("aé真昼キ😀ก ,。"), max_size=20))
def test_a_character_is_never_broken_though_each_byte_is_a_token(text):
    spelled = Vocabulary(BYTES).words([*f"x{text}".encode(), 0xE7])  # and a stray byte
    assert "".join(word.text for word in spelled) == f"x{text}"
    assert all(a.tokens.stop <= b.tokens.start for a, b in itertools.pairwise(spelled))


@st.composite
def recordings(draw):
    """Pieces whose samples are their own times."""
    pieces, position = [], 0
    for gap, length in draw(st.lists(st.tuples(*[st.integers(0, 10 * RATE)] * 2), min_size=1)):
        times = (position + gap + np.arange(length + 1)) / RATE
        position += gap + length + 1
        pieces.append(Piece(times.astype(np.float32), times[0], position / RATE))
    return pieces


@given(recordings())
def test_windows_hold_every_piece_once_and_know_its_times(pieces):
    windows = list(pack(pieces, 15 * RATE))
    assert [id(piece) for window in windows for piece in window.pieces] == list(map(id, pieces))
    for window, following in itertools.pairwise(windows):
        is_full = Window([*window.pieces, following.pieces[0]]).length > 15 * RATE
        assert is_full or following.pieces[0].start - window.pieces[-1].end > 2
    for window in windows:
        assert len(window.samples) <= 15 * RATE
        for index in range(len(window.pieces)):
            for frame in window.frames_of(index)[1::50]:
                heard = window.samples[frame * 320]
                assert window.seconds(frame, index) == pytest.approx(heard, abs=1e-3)


def test_a_lone_piece_is_halved_in_its_pause():
    samples = np.random.default_rng(0).normal(0, 0.1, 10 * RATE).astype(np.float32)
    samples[6 * RATE : 6 * RATE + 4000] /= 100
    first, second = Window([Piece(samples, 50, 60, np.ones(313))]).halves()
    assert 56 < first.pieces[0].end == second.pieces[0].start < 56.25
    np.testing.assert_array_equal(np.concatenate([first.samples, second.samples]), samples)
