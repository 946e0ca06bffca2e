import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from speechzoo.workflows.statistics import critical_t, two_sided_p
from tests.corpus.builders import write_corpus

RNG = np.random.default_rng(0)
OLD = RNG.normal(3, 0.6, 20).round(4)
NEW = (OLD + RNG.normal(0.15, 0.2, 20)).round(4)


def results(name, values, pattern=None, **more):
    """A file as `speechzoo score` writes it."""
    pattern = pattern or f"{Path(name).stem}/{{}}.wav"
    rows = [{"deg": pattern.format(i), "mos_pred": v, **more} for i, v in enumerate(values)]
    lines = [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def numbers(row, *names):
    return [float(row[name]) for name in names]


def assert_difference(row, test, expected):
    found = numbers(row, "difference_low", "difference_high", "p")
    assert found == pytest.approx([*expected.confidence_interval(), expected.pvalue], rel=1e-9)
    assert float(row["difference"]) == pytest.approx(np.mean(expected.confidence_interval()))
    assert row["test"] == test


@settings(max_examples=100)
@given(st.floats(1e-3, 40), st.floats(1, 100) | st.floats(100, 1e6))
def test_students_t_equals_scipys(t, freedom):
    assert two_sided_p(t, freedom) == pytest.approx(2 * stats.t.sf(t, freedom), 1e-7, 1e-300)
    assert critical_t(0.05, freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-7)


def test_matching_names_are_paired(run):
    result = run("compare", results("old.csv", OLD), results("new.csv", NEW, "x/{}.flac"))
    assert result.out.startswith(
        "system,score,n,mean,ci_low,ci_high,difference,difference_low,difference_high,p,"
    )
    for row, name, values in zip(result.rows, ["old", "new"], [OLD, NEW], strict=True):
        assert list(row.values())[:3] == [name, "mos", "20"]
        interval = stats.t.interval(0.95, 19, values.mean(), stats.sem(values))
        assert numbers(row, "mean", "ci_low", "ci_high") == pytest.approx(
            [values.mean(), *interval]
        )
    assert result.rows[0]["difference"] == result.rows[0]["p"] == ""
    assert_difference(result.rows[1], "paired", stats.ttest_rel(NEW, OLD))
    assert "paired t-test on 20 utterances, matched by path; 0 unmatched, 0 failed" in result.err


def test_other_names_get_welchs_test(run):
    expected = stats.ttest_ind(NEW[:12], OLD, equal_var=False)
    result = run("compare", results("old.csv", OLD), results("new.csv", NEW[:12], "x{}.wav"))
    assert_difference(result.rows[1], "Welch", expected)
    assert "Welch's t-test, unpaired, as 0 of 12 names match" in result.err
    forced = run("compare", "old.csv", results("new.csv", NEW[:12]), "--unpaired")
    assert_difference(forced.rows[1], "Welch", expected)


def test_unmatched_and_failed_files_are_counted_and_left_out_of_the_pairs(run):
    header, *lines = Path(results("new.csv", ["", *NEW[1:17]])).read_text().splitlines()
    Path("new.csv").write_text("\n".join([header, "new/extra.wav,1", *reversed(lines)]))
    result = run("compare", results("old.csv", OLD), "new.csv", status=1)
    row = result.rows[1]
    assert_difference(row, "paired", stats.ttest_rel(NEW[1:17], OLD[1:17]))
    assert numbers(row, "n", "pairs", "unmatched", "failed") == [17, 16, 4, 1]
    assert "4 unmatched, 1 failed" in result.err


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a/{}/take.wav", "C:\\b\\{}\\take.WAV"),
        ("a/{0}/{0}.wav", "flat/{}.wav"),
        ("old-utt{}.wav", "utt{}_new.wav"),
        ("caf\u00e9{}.wav", "cafe\u0301{}.wav"),
    ],
)
def test_ways_in_which_names_match(run, old, new):
    rows = run("compare", results("old.csv", OLD, old), results("new.csv", NEW, new)).rows
    assert_difference(rows[1], "paired", stats.ttest_rel(NEW, OLD))


def test_one_table_by_a_column_as_a_spreadsheet_saves_it(run):
    lines = [
        f"{system};{system}/{index}.wav;{str(values[index]).replace('.', ',')}"
        for index in range(20)
        for system, values in (("new", NEW), ("old", OLD))
    ]
    Path("t.csv").write_text("\r\n".join(["May", "System;Deg;MOS_pred", *lines]), "utf-16")
    rows = run("compare", "t.csv", "--by", "system", "--baseline", "old").rows
    assert [row["system"] for row in rows] == ["old", "new"]
    assert_difference(rows[1], "paired", stats.ttest_rel(NEW, OLD))


def test_systems_that_are_spelled_almost_alike(run):
    Path("t.csv").write_text("system,mos_pred\nold,1\nOld.,2\n")
    assert "'old' and 'Old.' count as two" in run("compare", "t.csv", "--by", "system").err


def test_any_column_paired_by_any_column_with_repeats_averaged(run):
    rows = [
        {"system": system, "text": index, "rating": value + offset}
        for system, values in (("old", OLD), ("new", NEW))
        for index, value in enumerate(values)
        for offset in (-0.5, 0.5)
    ]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = run("compare", "t.jsonl", "--by", "system", "--score", "rating", "--pair-by", "text")
    assert (result.rows[1]["score"], result.rows[1]["n"]) == ("rating", "20")
    assert_difference(result.rows[1], "paired", stats.ttest_rel(NEW, OLD))
    assert "40 rows are averaged to 20" in result.err


def test_windows_are_not_silently_counted_as_utterances(run):
    Path("t.csv").write_text("deg,start,end,mos_pred\na.wav,0,1,2\na.wav,1,2,3\nb.wav,0,1,4\n")
    assert "--pair-by" in run("compare", "t.csv").err
    [row] = run("compare", "t.csv", "--pair-by", "deg").rows
    assert numbers(row, "n", "mean") == [2, 3.25]


def test_averaged_windows_are_still_paired_across_folders(run):
    for name, values, hop in (("old", OLD, 1), ("new", NEW, 2)):
        lines = [
            f"{name}/{index}.wav,u{index},{start},{start + 1},{value + offset}"
            for index, value in enumerate(values)
            for start, offset in ((hop, -0.5), (2 * hop, 0.5))
        ]
        Path(f"{name}.csv").write_text("\n".join(["deg,id,start,end,mos_pred", *lines]))
    assert "--pair-by" in run("compare", "old.csv", "new.csv").err
    rows = run("compare", "old.csv", "new.csv", "--pair-by", "deg").rows
    assert_difference(rows[1], "paired", stats.ttest_rel(NEW, OLD))


@pytest.mark.parametrize(
    ("prefix", "new", "old"), [("", NEW[1:], OLD[1:]), ("x", NEW[1:], OLD[:-1])]
)
def test_ids_pair_only_what_names_cannot(run, prefix, new, old):
    """The new list starts one file later, so that its row numbers match more than its names."""
    old_lines = [f"{i},old/{i}.wav,{value}" for i, value in enumerate(OLD)]
    new_lines = [f"{i},new/{prefix}{i + 1}.wav,{value}" for i, value in enumerate(NEW[1:])]
    Path("old.csv").write_text("\n".join(["id,deg,mos_pred", *old_lines]))
    Path("new.csv").write_text("\n".join(["id,deg,mos_pred", *new_lines, "19,new/extra.wav,"]))
    rows = run("compare", "old.csv", "new.csv", status=1).rows
    assert_difference(rows[1], "paired", stats.ttest_rel(new, old))


def test_one_ambiguous_name_costs_only_its_own_pair(run):
    with Path(results("new.csv", NEW)).open("a") as file:
        file.write("new/0.mp3,1\n")
    row = run("compare", results("old.csv", OLD), "new.csv").rows[1]
    assert_difference(row, "paired", stats.ttest_rel(NEW[1:], OLD[1:]))
    assert row["unmatched"] == "3"


def test_parquet_rows_that_once_had_one_name_are_not_averaged(run):
    [row] = run("compare", results("a.csv", OLD, "a.parquet/{}", audio_path="audio.wav")).rows
    assert row["n"] == "20"


def test_what_is_undefined_is_empty(run):
    results("a.csv", OLD)
    command = ("compare", "a.csv", "a.csv", results("one.csv", [3]), results("none.csv", [""]))
    _, same, one, none = json.loads(run(*command, "-f", "json", status=1).out)
    assert (same["system"], same["difference_high"], same["p"]) == ("a.csv (2)", 0, 1)
    assert (one["mean"], one["ci_low"], one["p"], one["test"]) == (3, None, None, None)
    assert (none["n"], none["mean"], none["failed"]) == (0, None, 1)


def test_scores_of_different_models_are_pointed_out(run):
    old, new = results("a.csv", OLD, model="x", noi_pred=3), results("b.csv", NEW, model="y")
    result = run("compare", old, new)
    assert "different models: x, y" in result.err
    assert {row["score"] for row in result.rows} == {"mos"}


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--by", "system"], 1, "no column 'system' for --by, only deg, mos_pred"),
        (["--score", "wer"], 1, "no column 'wer'"),
        (["--score", "deg"], 1, "line 2: deg is 'a/0.wav', which is not a score"),
        (["--baseline", "b"], 2, "the systems are a"),
        (["--unpaired", "--pair-by", "deg"], 2, "Choose one"),
        (["--channel", "0"], 2, "has its scores already"),
        (["-o", "a.csv", "--overwrite"], 2, "also an input"),
        (["--plot", "x.csv"], 2, "--plot cannot write"),
        (["absent"], 1, "absent does not exist"),
    ],
)
def test_wrong_usage(run, options, status, message):
    assert message in run("compare", results("a.csv", OLD), *options, status=status).err


@pytest.mark.slow
def test_folders_lists_and_results_agree(run, nisqa):
    old, new = write_corpus(Path("old"), 4), write_corpus(Path("new"), 4, seconds=0.5)
    Path("new/broken.wav").write_text("not audio")
    scoring = ("-m", nisqa, "-j1")
    direct = run("compare", "old", "new/", *scoring, status=1)
    assert [row["score"] for row in direct.rows[::2]] == ["mos", "noi", "dis", "col", "loud"]
    assert numbers(direct.rows[1], "n", "pairs", "unmatched", "failed") == [4, 4, 1, 1]
    run("score", "new", *scoring, "-o", "new.jsonl", status=1)
    Path("old.txt").write_text("\n".join(map(str, old)))
    assert run("compare", "old.txt", "new.jsonl", *scoring, status=1).out == direct.out
    lines = [f"{path},{path.parent}" for path in (*old, *new, Path("new/broken.wav"))]
    Path("all.csv").write_text("\n".join(["path,model", *lines]))
    assert run("compare", "all.csv", "--by", "model", *scoring, status=1).out == direct.out


@pytest.mark.slow
def test_plot(run):
    command = ("compare", results("old.csv", OLD), results("$new$.csv", NEW), "--plot", "p.svg")
    row = run(*command).rows[1]
    picture = Path("p.svg").read_text()
    assert f"{NEW.mean():.2f}, n = 20;  {float(row['difference']):+.2f}, p" in picture
    assert "exists" in run(*command, status=2).err


@pytest.mark.slow
def test_it_needs_neither_scipy_nor_matplotlib(run):
    code = (
        "import sys; sys.modules.update(scipy=None, matplotlib=None, pandas=None)\n"
        "from speechzoo.cli import main; main(['compare', 'a.csv', 'b.csv'])"
    )
    results("a.csv", OLD), results("b.csv", NEW)
    alone = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ
    )
    assert alone.stdout == run("compare", "a.csv", "b.csv").out
