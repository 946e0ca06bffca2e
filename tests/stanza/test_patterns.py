"""Our linear-time patterns and our data files, against the original's patterns and plain dicts."""

import json

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from stanza.models.tokenization.data import PER_CHAR_FEAT_FUNCS, STRUCTURAL_FEATURES
from stanza.models.tokenization.utils import MASK_RE

from speechzoo.tasks.stanza import patterns
from speechzoo.tasks.stanza.batching import batches, groups
from speechzoo.tasks.stanza.lookups import UNKNOWN, Alphabet, Lookup


def texts(pieces):
    """Normalised text, with no whitespace but single spaces, from pieces that `|` separates."""
    pieces = pieces.split("|")
    joined = st.lists(st.sampled_from(pieces), min_size=1, max_size=14).map("".join)
    return joined.map(lambda text: " ".join(text.split())).filter(bool)


@settings(max_examples=1500)
@given(
    texts(
        'a|B|1|-|.|..|@|+|"|\\|]|é|,| |a@b.c|x.com.|.co|.org.uk|http://|https://|www.|www|"q"@|'
        "@[1.25.255.|0]|x:"
    )
)
@example("a@b.cXY.com.br")
@example("a@b.c+d@e.f")
@example("a@b.c.+d@e.f")
@example('"a\\"b"@[1.1.1.x:\\ y]] z')
@example("a..b.c@d.e http://wwwx.org/a http://a-.org")
def test_addresses_are_the_originals(text):
    expected = [(match.start() + 2, match.end() + 2) for match in MASK_RE.finditer(text)]
    assert list(patterns.addresses(f"a\n{text}\na@b.c", 2, len(text) + 2)) == expected


@pytest.mark.parametrize("unit", ["a", "a.", "A1", "a-", '\\"', "a@", "a@[1.1.1.a:\\", "www.a-"])
def test_long_runs_hide_no_address(unit):
    """With the original's pattern, most of these would run for many minutes."""
    text = f"@ {unit * (200_000 // len(unit))} me@example.org"
    assert list(patterns.addresses(text, 0, len(text)))[-1] == (len(text) - 14, len(text))


@settings(max_examples=300)
@given(texts("Ab|C|d|:|(|)|555|1234|-|x|/|3|21|May|,|$|.|٣|²|ǅ| |(555) 010-4477"))
@example("Call Me Now Please : May 3, 2021 x123 3/4/21 $ 1,200.50 555-010-4477")
def test_flags_are_the_originals(text):
    for name, pattern in STRUCTURAL_FEATURES.items():
        expected = np.zeros(len(text), bool)
        for match in pattern.finditer(text):
            expected[match.start() : match.end()] = True
        assert patterns.flag(name, text).tolist() == expected.tolist(), name
    for name, test in PER_CHAR_FEAT_FUNCS.items():
        assert patterns.flag(name, text).tolist() == [bool(test(c)) for c in text], name


@given(st.dictionaries(st.text(st.characters(), max_size=4), st.integers(), max_size=60), st.text())
@example({"\ud83d": 1, "a\nb": 2, "\u2028": 3, "": 4}, "\\")
def test_lookup_is_json_lines_and_behaves_as_a_dict(entries, other):
    data = Lookup.dump(entries)
    assert {k: v for line in data.splitlines() for k, v in json.loads(line).items()} == entries
    lookup = Lookup(data)
    for key in [*entries, other]:
        assert lookup.get(key, "absent") == entries.get(key, "absent")


def test_alphabet_reads_every_other_character_as_unknown():
    ids = Alphabet({"a": 4, "é": 5}).encode("aéb🙂\0\ud800")
    assert ids.tolist() == [4, 5, *[UNKNOWN] * 4]


@given(st.lists(st.integers(1, 50), min_size=1, max_size=80), st.integers(1, 300))
def test_batches_and_groups_cover_everything_once_within_their_budget(lengths, cells):
    flat, seen = np.arange(1, sum(lengths) + 1), []
    for batch in batches(np.array(lengths), cells):
        grid = batch.gather(flat)
        assert grid.size <= cells or len(grid) == 1
        assert np.count_nonzero(grid, axis=1).tolist() == [lengths[row] for row in batch.rows]
        seen += grid[batch.mask].tolist()
    assert sorted(seen) == flat.tolist()
    parts = [lengths[group] for group in groups(lengths, cells)]
    assert [length for part in parts for length in part] == lengths
    assert all(sum(part) <= cells or len(part) == 1 for part in parts)
