import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial.polynomial import polyval

from speechzoo.workflows.mappings import MAPPINGS, fit
from tests.corpus.builders import write_corpus

SMALL = "mos,mos_pred\n1.5,2\n2.5,2\n3.5,4\n4.5,4\n"


@pytest.fixture
def listening_test(run):
    """Two databases. The second rises and falls, so that the monotonic constraint binds."""
    rng = np.random.default_rng(0)
    files, conditions = ["db,con,mos,mos_pred"], []
    for database, curve in ((1, lambda q: 0.8 * q + 0.7), (2, lambda q: q + 1.2 * np.sin(2 * q))):
        for condition, quality in enumerate(rng.uniform(1.2, 4.8, 14), 1):
            predicted = quality + rng.normal(0, 0.15, rng.integers(3, 7))
            rated = curve(predicted) + rng.normal(0, 0.3, len(predicted))
            files += [
                f"{database},{condition},{r},{p}" for r, p in zip(rated, predicted, strict=True)
            ]
            conditions.append(f"{database},{condition},{rated.mean()},{rng.uniform(0.02, 0.15)}")
    Path("files.csv").write_text("\n".join(files))
    Path("con.csv").write_text("\n".join(["db,con,mos,mos_ci", *conditions]))
    Path("shuffled.csv").write_text("\n".join(["db,con,mos,mos_ci", *reversed(conditions)]))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # pandas, about the original's chained assignment
@pytest.mark.parametrize("mapping", MAPPINGS)
def test_equals_the_originals_functions(run, listening_test, mapping):
    import pandas as pd
    from nisqa.NISQA_lib import eval_results

    # The original averages every column, so under pandas 3 it needs numbers as database names.
    databases, overall = eval_results(
        pd.read_csv("files.csv"),
        dcon=pd.read_csv("con.csv"),
        mapping=None if mapping == "none" else mapping,
    )
    rows = run("evaluate", "files.csv", "--conditions", "shuffled.csv", "--mapping", mapping).rows
    assert [row["db"] for row in rows] == ["1", "2", "(mean)", "(pooled)"]
    # The original's monotonic fit stops at its optimiser's tolerance; ours is exact.
    tolerance = 1e-4 if mapping == "third_order" else 1e-10
    measures = databases.columns.drop("db")
    assert len(measures) == 7
    for name in measures:
        expected = [*databases[name], overall["_mean_".join(name.rsplit("_", 1))]]
        assert [float(row[name]) for row in rows[:3]] == pytest.approx(expected, abs=tolerance)
    pooled = [float(rows[3][name]) for name in ("r_p_file", "rmse_file")]
    assert pooled == pytest.approx([overall["r_p_all"], overall["rmse_all"]], abs=1e-10)


@pytest.mark.slow
@given(st.integers(0, 10_000))
def test_no_rising_cubic_fits_better(seed):
    """The problem is convex, so the Karush-Kuhn-Tucker conditions prove a fit optimal."""
    from scipy.optimize import nnls

    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 5, 25)
    y = polyval(x - 3, rng.normal(0, [1, 1, 0.4, 0.3])) + rng.normal(3, 0.3, 25)
    grid = np.arange(x.min() - 0.01, x.max() + 0.01, 0.1)
    slopes = np.stack([0 * grid, grid**0, 2 * grid, 3 * grid**2], axis=1)
    design = np.vander(x, 4, increasing=True)

    ours = fit("third_order", x, y)
    assert (slopes @ ours).min() > -1e-8
    # The loss's gradient must be a sum, with no negative weight, of the constraints that bind.
    gradient = design.T @ (design @ ours - y)
    binding = slopes * (slopes @ ours < 1e-8)[:, None]
    assert nnls(binding.T, gradient)[1] < 1e-6


@pytest.mark.parametrize(
    "content",
    [
        SMALL.encode(),
        ("Ratings\r\n\r\n" + SMALL.upper().replace(",", " ; ").replace(".", ",")).encode("utf-16"),
        b'mos,mos_pred\n"1,5",2\n"2,5",2\n"3,5",4\n"4,5",4\n',
        "".join(
            f'{{"mos": {m}, "mos_pred": {p}}}\n'
            for m, p in [(1.5, 2), (2.5, 2), (3.5, 4), (4.5, 4)]
        ).encode(),
    ],
)
def test_values_worked_out_on_paper(run, content):
    Path("t.csv").write_bytes(content)
    [row] = run("evaluate", "t.csv").rows
    assert list(row.values())[:3] == ["mos", "all", "4"]
    measures = [float(row[name]) for name in ("r_p_file", "rmse_file", "rmse_map_file")]
    assert measures == pytest.approx([2 / math.sqrt(5), 0.5, math.sqrt(1 / 3)])


def test_gaps_are_left_out_aloud(run):
    Path("t.csv").write_text(SMALL + "NA,3\n3,\n")
    result = run("evaluate", "t.csv", status=1)
    assert result.rows[0]["n_files"] == "4"
    assert "1 of its files, for lack of a mos rating" in result.err
    assert "1 of its rows, for lack of a prediction" in result.err


def test_undefined_measures_are_empty(run):
    Path("t.csv").write_text("mos,mos_pred\n1,3\n2,3\n")
    [row] = run("evaluate", "t.csv", "--mapping", "third_order").rows
    assert (row["r_p_file"], row["rmse_map_file"]) == ("", "")


@pytest.mark.parametrize(
    ("files", "conditions", "message"),
    [
        ("score,mos_pred\n1,2\n", None, "no column 'mos', only score, mos_pred.*--mos-column"),
        ("path,mos\na.wav,2\n", None, "no column 'mos_pred'.*--model"),
        (SMALL + "good,3\n", None, "line 6: mos is 'good'"),
        ("mos,MOS,mos_pred\n1,2,3\n", None, "2 columns called 'mos'"),
        (SMALL, "con,mos\n1,2\n", "t.csv needs a column 'con'"),
        ("con,mos,mos_pred\n1,2,3\n", "con,mos\n1,2\n1.0,3\n", "condition '1' twice"),
        ("db,con,mos,mos_pred\na,1,2,3\nb,1,2,3\n", "con,mos\n1,2\n", "no column 'db'"),
    ],
)
def test_bad_tables(run, files, conditions, message):
    Path("t.csv").write_text(files)
    Path("c.csv").write_text(conditions or "")
    more = ("--conditions", "c.csv") if conditions else ()
    assert re.search(message, run("evaluate", "t.csv", *more, status=1).err)


@pytest.mark.slow
def test_scoring_first_equals_evaluating_saved_scores(run, nisqa):
    paths = write_corpus(Path("clips"), 6)
    rows = [f"{path};{1 + index / 2};{5 - index / 3}" for index, path in enumerate(paths)]
    Path("t.csv").write_text("\n".join(["filepath_deg;mos;loud", *rows]))
    run("score", "t.csv", "-m", nisqa, "-j1", "-o", "scores.csv")
    direct = run("evaluate", "t.csv", "-m", nisqa, "-j1")
    assert [row["dimension"] for row in direct.rows] == ["mos", "loud"]
    assert direct.out == run("evaluate", "scores.csv").out


@pytest.mark.slow
def test_plot_and_output(run, listening_test):
    command = ("evaluate", "files.csv", "--conditions", "con.csv")
    run(*command, "-o", "result.csv", "--plot", "agreement.svg")
    assert Path("result.csv").read_text() == run(*command).out
    assert Path("agreement.svg").read_text().count("14 conditions") == 2
    assert "exists" in run(*command, "-o", "result.csv", status=2).err
    assert "also an input" in run(*command, "-o", "con.csv", "--overwrite", status=2).err


def test_a_stray_quotation_mark_does_not_swallow_ratings(run):
    Path("files.csv").write_text('mos,mos_pred,text\n1,2,"So\n2,2,it\n3,4,goes"\n4,4,on\n')
    result = run("evaluate", "files.csv")
    assert "line 2: a stray quotation mark" in result.err
    assert result.rows[0]["n_files"] == "4"


@pytest.mark.parametrize(
    ("table", "options", "status", "message"),
    [
        ("db,mos,mos_pred\nA,1,2\n,2,3\n", [], 1, "line 3: db is empty"),
        (SMALL, ["--mos-column", "rating"], 1, "has no column 'rating', only mos, mos_pred"),
        (SMALL, ["--channel", 1], 2, "needs --model"),
        (SMALL, ["--provider", "CPUExecutionProvider"], 2, "needs --model"),
        ("start,end,mos,mos_pred\n0,1,1,2\n1,2,1,3\n", [], 0, "a row for each window"),
    ],
)
def test_tables_and_options_that_would_mislead_are_named(run, table, options, status, message):
    Path("files.csv").write_text(table)
    assert message in run("evaluate", "files.csv", *options, status=status).err


@pytest.mark.slow
@pytest.mark.parametrize("delimiter", [",", "\t", " "])
def test_ratings_without_a_header(run, nisqa, delimiter):
    rows = [f"{path},{1.5 + index}" for index, path in enumerate(write_corpus(Path("clips"), 3))]
    Path("named.csv").write_text("\n".join(["path,mos", *rows]))
    Path("bare.txt").write_text("\n".join(rows).replace(",", delimiter))
    expected = run("evaluate", "named.csv", "-m", nisqa, "-j1")
    assert expected.rows[0]["n_files"] == "3"
    assert run("evaluate", "bare.txt", "-m", nisqa, "-j1").out == expected.out


def test_two_columns_of_numbers_without_a_header(run):
    Path("bare.csv").write_text("a.wav,3,0.5\nb.wav,4,0.2\n")
    assert (
        "column_2 or column_3. Choose one with --mos-column"
        in run("evaluate", "bare.csv", status=1).err
    )


@pytest.mark.slow
def test_rated_segments_and_a_damaged_line(run, nisqa):
    write_corpus(Path("clips"), 1, seconds=1)
    rows = [f"clips/000.wav,{start},{start + 0.3},{2 + start}" for start in (0, 0.3, 0.6)]
    Path("t.csv").write_text("\n".join(["path,start,end,mos", "x.wav,1,2,3,4", *rows]))
    result = run("evaluate", "t.csv", "-m", nisqa, "-j1", "--segments", status=1)
    assert result.rows[0]["n_files"] == "3"
    assert result.rows[0]["r_p_file"], "each segment has a score of its own"
    assert "left out 1 of its rows" in result.err
