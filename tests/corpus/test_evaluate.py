import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial.polynomial import polyval
from scipy import stats

from speechzoo.workflows.mappings import MAPPINGS, fit
from speechzoo.workflows.statistics import kendall, spearman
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


@pytest.mark.filterwarnings("ignore:An input array is constant")
@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 9)), min_size=2, max_size=60))
def test_rank_correlations_equal_scipys(pairs):
    a, b = np.array(pairs, dtype=float).T
    assert spearman(a, b) == pytest.approx(stats.spearmanr(a, b).statistic, nan_ok=True)
    assert kendall(a, b) == pytest.approx(stats.kendalltau(a, b).statistic, nan_ok=True)


def test_recorded_cases_of_ratings(run, cases):
    [row] = run("evaluate", cases / "defaults/ratings/listeners.csv").rows
    found = [float(row[name]) for name in ("n_files", "r_p_file", "rmse_file")]
    assert found == pytest.approx([30, 0.744, 0.404], abs=5e-4)
    [row] = run("evaluate", cases / "defaults/ratings/db_case.csv").rows
    assert (row["db"], row["n_files"]) == ("Lab", "5")


@pytest.mark.parametrize(
    "table",
    [
        "deg,listener,mos,mos_pred a.wav,1,1,2 ./a.wav,2,2,2 b.wav,1,2.5,2 "
        "c.wav,1,3.5,4 d.wav,1,4.5,4",
        "deg,listener,start_time,end_time,mos,mos_pred a.wav,1,14:00:01,14:00:09,1,2 "
        "a.wav,2,15:10:00,15:10:30,2,2 b.wav,1,14:00:10,14:00:15,2.5,2 "
        "c.wav,1,14:00:16,14:00:23,3.5,4 d.wav,1,14:00:24,14:00:28,4.5,4",
        "db,utt,mos,mos_pred Lab,a,1,2 lab,a,2,2 LAB,b,2.5,2 lab,c,3.5,4 lab,d,4.5,4",
        "system,deg,mos,mos_pred x,a.wav,1.5,2 x,b.wav,2.5,2 y,a.wav,3.5,4 y,b.wav,4.5,4",
        "deg,channel,mos,mos_pred a.wav,0,1.5,2 a.wav,1,2.5,2 b.wav,0,3.5,4 b.wav,1,4.5,4",
        "deg,start,end,mos,mos_pred a.wav,0,1,1.5,2 a.wav,1,2,2.5,2 "
        "a.wav,2,3,3.5,4 a.wav,3,4,4.5,4",
        "deg,mos,start,end,mos_pred a.wav,1,0,1,1 a.wav,1,1,2,3 a.wav,2,0,1,1 a.wav,2,1,2,3 "
        "b.wav,2.5,0,1,2 b.wav,2.5,1,2, c.wav,3.5,0,1,4 d.wav,4.5,0,0.7,4",
    ],
    ids=["listeners", "clock", "case", "systems", "channels", "segments", "windows"],
)  # fmt: skip
def test_each_file_counts_once(run, table):
    Path("t.csv").write_text(table.replace(" ", "\n"))
    [row] = run("evaluate", "t.csv").rows
    found = [float(row[name]) for name in ("n_files", "r_p_file", "r_s_file", "tau_file")]
    assert found == pytest.approx([4, 2 / math.sqrt(5), 2 / math.sqrt(5), 2 / math.sqrt(6)])
    assert row["rmse_file"] == "0.5"


@pytest.mark.parametrize(
    ("ratings", "stray"),
    [
        ([1, 2, 4, 5, 99], 99),
        ([1, 2, 4, 5, -1], -1),
        ([2.5, 3.1, -1, 99, 4, 4, 3, 2], -1),
        ([1, 2, 3, 4, 5] * 3 + [9], 9),
        ([1.5, 2, 3.5, 45], 45),
        ([0, 3, 6, 8, 10, 99], 99),
        ([5, 20, 55, 99, 100, 999], 999),
        ([5, 20, 55, 99, 100, -1], -1),
        ([3, 20, 55, 99, 100], None),
        ([1, 2, 3, 4, 5, 5, 6, 7], None),
        ([2, 4, 5, 9], None),
        ([0, 1, 2, 4, 5], 0),
        ([1.5, 2.5, 0, 0, 2.8], 0),
        ([0, 0.5, 2, 4, 5], None),
        ([0, 1, 3, 5, 7], None),
        ([0, 1, 1, 0, 1], None),
        ([-3, -1, 1, 2, 2, 3], None),
        ([-1, 1, 2, 3], None),
        ([-40, -12, 0, 8, 25, 50], None),
    ],
)
def test_a_code_among_ratings_is_refused_and_a_wider_scale_is_not(run, ratings, stray):
    lines = [f"{rating},{2 + index / 10}" for index, rating in enumerate(ratings)]
    Path("t.csv").write_text("\n".join(["mos,mos_pred", *lines]))
    options = []
    if stray is not None:
        assert f"a mos of {stray} among" in run("evaluate", "t.csv", status=1).err
        options = ["--scale", "-1,999"]
    assert run("evaluate", "t.csv", *options).rows[0]["n_files"] == str(len(ratings))


@pytest.mark.parametrize("header", ["", "file,mos\n", "utterance,mos\n"])
def test_ratings_are_matched_to_earlier_scores_by_name(run, header):
    Path("small.csv").write_text(SMALL)
    Path("t.csv").write_text(header + "a,1\na,2\nb.1,2.5\nx/c,3.5\ny/c.wav,4.5\n")
    scores = "deg,mos_pred\nin/y/c.flac,4\nin/a.wav,2\nin/b.1.wav,2\nin/x/c.wav,4\nin/e.wav,1\n"
    Path("scores.csv").write_text(scores)
    assert (
        run("evaluate", "t.csv", "--scores", "scores.csv").out == run("evaluate", "small.csv").out
    )
    Path("scores.csv").write_text(scores + "other/a.wav,3\n")
    assert (
        "rates 'a', and 2 rows" in run("evaluate", "t.csv", "--scores", "scores.csv", status=1).err
    )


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


def test_several_models_give_what_each_gives_alone(run, checkpoints):
    paths = write_corpus(Path("clips"), 4)
    rows = [f"{path},{1 + index},{5 - index / 3}" for index, path in enumerate(paths)]
    Path("t.csv").write_text("\n".join(["deg,mos,loud", *rows]))
    models = ("nisqa", "nisqa_tts")
    alone = [
        {"model": m} | row for m in models for row in run("evaluate", "t.csv", "-m", m, "-j1").rows
    ]
    assert [row["dimension"] for row in alone] == ["mos", "loud", "mos"]
    both = ("-m", ",".join(models), "-j1")
    assert run("evaluate", "t.csv", *both, "--plot", "p.svg").rows == alone
    assert "nisqa_tts, all" in Path("p.svg").read_text()
    run("score", "t.csv", *both, "-o", "scores.csv")
    assert run("evaluate", "scores.csv").rows == alone
    assert run("evaluate", "t.csv", "--scores", "scores.csv").rows == alone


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
        ("listener,mos,mos_pred\n1,1,2\n2,2,2\n", [], 1, "which --column names the files"),
        ("deg,mos,mos_pred\na.wav,1,2\na.wav,2,3\n", [], 1, "of both 2 and 3"),
        ("mos,mos_pred,model,error\n1,2,a,\n2,3,b,\n", [], 1, "different models: a, b"),
        (SMALL, ["--scale", "2,5"], 1, "a mos of 1.5 among ratings from 2 to 5"),
        (SMALL, ["--scale", "5"], 2, "such as 1,5"),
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
    Path("twice.csv").write_text("\n".join(["path,mos", *rows, *rows]).replace(".wav", ""))
    twice = run("evaluate", "twice.csv", "-m", nisqa, "-j1")
    assert (twice.out, "3 files in" in twice.err) == (expected.out, True)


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
