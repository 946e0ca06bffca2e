from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from speechzoo import UsageError, VerificationError
from speechzoo.bundle.parity import compare, worst
from speechzoo.bundle.report import Tolerance
from speechzoo.files import atomic_output
from speechzoo.probes import Probe, load_cases, save_cases

PROBE = Probe("only", "run", {})


def measure(metric, limit, actual, expected):
    task = SimpleNamespace(observe=lambda probe: actual)
    [deviation] = compare(task, [(PROBE, {"x": expected})], {"x": Tolerance(metric, limit)})
    return deviation


@pytest.mark.parametrize(
    ("metric", "actual", "expected", "value"),
    [
        ("max_abs", [1.0, 2.5], [1.0, 2.0], 0.5),
        ("max_abs", [np.ones(2), np.ones(3)], [[1, 1], [1, 1, 3]], 2),
        ("max_of_peak", [1.0, 5.0], [1.0, 4.0], 0.25),
        ("snr_db", [1.01, -1.01], [1.0, -1.0], 40),
        ("mismatch_rate", ["a", "b", "x", "d"], ["a", "b", "c", "d"], 0.25),
        ("mismatch_rate", ["b", "c", "d"], ["a", "b", "c", "d"], 0.25),
        ("mismatch_rate", [("a", 1)], [["a", 1]], 0),
        ("edit_rate", ["b", "c", "d", "e"], ["a", "b", "c", "d"], 0.5),
        ("edit_rate", ["a", "b"], [], 2),
        ("max_drop", [95.5, 99.0], [96.0, 90.0], 0.5),
        ("max_drop", 97.0, 96.0, 0),
        ("mismatch_rate", "one text", "another", 1),
    ],
)
def test_metrics(metric, actual, expected, value):
    assert measure(metric, 0, {"x": actual}, expected).value == pytest.approx(value)


def test_only_a_signal_to_noise_limit_is_a_floor():
    assert measure("snr_db", 39, {"x": [1.01]}, [1.0]).passed
    assert not measure("snr_db", 41, {"x": [1.01]}, [1.0]).passed
    assert not measure("max_abs", 0.001, {"x": [1.01]}, [1.0]).passed


@pytest.mark.parametrize("metric", ["max_abs", "max_of_peak", "snr_db"])
@pytest.mark.parametrize(
    ("actual", "expected", "fault"),
    [
        ({"x": [np.nan]}, [np.nan], "NaN"),
        ({"x": [1.0]}, [np.inf], "infinity"),
        ({"x": [1.0]}, [1.0, 1.0], "shape [1] instead of [2]"),
        ({"x": []}, [1.0], "shape"),
        ({}, [1.0], "missing"),
    ],
)
def test_what_no_number_describes_fails(metric, actual, expected, fault):
    deviation = measure(metric, 1, actual, expected)
    assert not deviation.passed
    assert fault in str(deviation)
    assert worst([measure(metric, 1, {"x": [9.0]}, [1.0]), deviation]) == [deviation]


@pytest.mark.parametrize("cases", [[], [(PROBE, {})], [(PROBE, {"untoleranced": 1})]])
def test_a_check_that_could_not_fail_is_an_error(cases):
    with pytest.raises(VerificationError):
        compare(SimpleNamespace(observe=lambda probe: {}), cases, {})


@given(
    arrays.arrays(st.sampled_from(["f4", "i2", "?"]), arrays.array_shapes(min_dims=0)), st.text()
)
def test_cases_survive_storage(tmp_path_factory, array, text):
    path = tmp_path_factory.getbasetemp() / "probes.npz"
    save_cases(path, [(Probe("p", "run", {"batch": [array, array], "text": text}), {"x": array})])
    [(probe, expected)] = load_cases(path)
    assert probe.inputs["text"] == text
    for stored in (*probe.inputs["batch"], expected["x"]):
        np.testing.assert_array_equal(stored, array, strict=True)


def test_an_output_is_whole_or_untouched(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(UsageError, match="`overwrite`"), atomic_output(path):
        pass
    with pytest.raises(KeyboardInterrupt), atomic_output(path, overwrite=True) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with atomic_output(path, overwrite=True) as partial:
        partial.write_text("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new"]


def test_an_output_may_have_the_longest_name_and_stays_private(tmp_path):
    path = tmp_path / ("x" * 251 + ".csv")
    path.touch(0o600)
    with atomic_output(path, overwrite=True) as partial:
        partial.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
