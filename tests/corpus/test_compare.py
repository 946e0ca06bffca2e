import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy import stats

from speechzoo import InputError
from speechzoo.tables.lists import ListOptions
from speechzoo.workflows.ratings import read_ratings
from speechzoo.workflows.statistics import critical_t, two_sided_p
from speechzoo.workflows.systems import CompareOptions, Systems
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
        ("gt/utt{}.wav", "out/gen_utt{}_step_500.wav"),
        ("gt/utt{}.wav", "out/utt{}gen.wav"),
        ("gt/p225_{}.wav", "out/p225_{}.wav_generated.wav"),
        ("utt{}", "out/utt{}.wav"),
        ("runs/a/wav/{}.wav", "runs/b/wav/{}.wav"),
        ("/data/old/{}.wav", "out/step9/{}.wav"),
        ("/data/gt/LJ001-{}.wav", "out/step9/LJ001-{}.wav"),
        ("/data/gt/s{0}/take.wav", "out/step9/s{0}/take.wav"),
    ],
)
def test_ways_in_which_names_match(run, old, new):
    rows = run("compare", results("old.csv", OLD, old), results("new.csv", NEW, new)).rows
    assert_difference(rows[1], "paired", stats.ttest_rel(NEW, OLD))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a/p0/{}.wav", "b/p1/{}.wav"),
        ("old/anna/utt{}.wav", "new/bob/utt{}.wav"),
        ("a/bdl/wav/arctic_a{}.wav", "b/slt/wav/arctic_a{}.wav"),
        ("a/p225_{}.wav", "b/p226_{}.wav"),
        ("a/p225_{}.wav", "b/gen_p226_{}.wav"),
    ],
)
def test_two_speakers_numbers_are_no_pairs(run, old, new):
    rows = run("compare", results("old.csv", OLD, old), results("new.csv", NEW, new)).rows
    assert_difference(rows[1], "Welch", stats.ttest_ind(NEW, OLD, equal_var=False))


def test_pairing_by_the_paths_overrules_a_doubt(run):
    old, new = results("old.csv", OLD, "a/x/{}.wav"), results("new.csv", NEW, "b/y/{}.wav")
    rows = run("compare", old, new, "--pair-by", "deg").rows
    assert_difference(rows[1], "paired", stats.ttest_rel(NEW, OLD))


@pytest.mark.parametrize(
    ("old", "new", "pairs", "p"),
    [
        ("gt", "generated_files", "6", 0.064),
        ("old.csv", "new_one_speaker.csv", "10", 0.023),
        ("old_p0.csv", "new_p1.csv", "", None),
    ],
)
def test_recorded_cases_of_pairing(run, cases, checkpoints, old, new, pairs, p):
    folder = cases / "defaults" / "pairing"
    row = run("compare", folder / old, folder / new, "-j1").rows[1]
    assert (row["pairs"], row["test"]) == (pairs, "paired" if pairs else "Welch")
    assert p is None or float(row["p"]) == pytest.approx(p, abs=5e-4)


@pytest.mark.slow
def test_pairing_starts_from_the_named_folders(run, nisqa):
    for folder in ("x/a/p0", "x/a/p1", "y/b/p1", "y/c/p2"):
        write_corpus(Path(folder), 3, seconds=0.5)
    rows = run("compare", "x/a", "y/b", "y/c", "-m", nisqa, "-j1").rows
    assert [row["pairs"] for row in rows[1:3]] == ["3", ""]
    assert run("compare", "x/a/p0", "y/c/p2", "-m", nisqa, "-j1").rows[1]["pairs"] == "3"


@pytest.mark.slow
def test_a_mute_system_has_no_score(run, nisqa):
    Path("mute").mkdir()
    for path in write_corpus(Path("noisy"), 3):
        soundfile.write(f"mute/{path.name}", np.zeros(16000), 16000)
    row = run("compare", "noisy", "mute", "-m", nisqa, "-j1", status=1).rows[1]
    assert [row[name] for name in ("n", "mean", "difference", "failed")] == ["0", "", "", "3"]


@pytest.mark.parametrize("pattern", ["new/{}.wav", "x{}.wav"])
@pytest.mark.parametrize("order", [1, -1])
def test_no_system_wins_by_having_its_failures_left_out(run, pattern, order):
    easy = [value if value > np.median(NEW) else "" for value in NEW]
    systems = [results("old.csv", OLD), results("new.csv", easy, pattern)][::order]
    result = run("compare", *systems, status=1)
    assert result.rows[1]["difference"] == result.rows[1]["p"] == ""
    assert "one leads only if its failures" in result.err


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


def test_a_systems_name_in_another_case(run):
    Path("t.csv").write_text("system,mos_pred\nold,1\nOld.,2\n")
    [row] = run("compare", "t.csv", "--by", "system").rows
    assert (row["system"], row["mean"]) == ("old", "1.5")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("system,mos_pred\nold,1\n,2\n", ["--by", "system"], "line 3: system is empty"),
        ("deg,mos_pred\na.wav,1\na.wav,2\n", [], "'a.wav' a mos_pred of both 1 and 2"),
        ("deg,start,end,mos_pred\na.wav,0,?,1\na.wav,1,2,2\n", [], "with times and without"),
        ("deg,mos\na.wav,1\nb.wav,4\nc.wav,99\n", ["--score", "mos"], "a mos of 99"),
    ],
)
def test_ambiguous_rows_are_refused(run, table, options, message):
    Path("t.csv").write_text(table)
    assert message in run("compare", "t.csv", *options, status=1).err


@pytest.mark.parametrize("row", ["a,good", ",2"])
def test_an_error_about_a_row_has_its_tables_path(tmp_path, row):
    path = str(tmp_path / "{t}.csv")
    Path(path).write_text(f"db,mos_pred\na,1\n{row}\n")
    with pytest.raises(InputError, match="line 3") as of_systems:
        Systems([path], CompareOptions(by="db")).read_results(0, ListOptions())
    with pytest.raises(InputError, match="line 3") as of_ratings:
        read_ratings(path, ListOptions())
    assert of_systems.value.path == of_ratings.value.path == path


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


@pytest.mark.parametrize(
    ("columns", "rows", "options", "count", "mean"),
    [
        ("start,end", ["a,0,1,2", "a,1,2,3", "b,0,1,4"], [], 2, 3.25),
        ("start,end", ["a,0,1,2", "a,0.5,1.5,", "a,1,1.7,3", "b,0,1,4"], [], 2, 3.25),
        ("start,end", ["a,0,1,2", "a,1,2,3", "b,0,1,4"], ["--segments"], 3, 3),
        ("start,end", ["a,0.3,1,2", "a,1.4,3,3", "a,3.2,4,4"], [], 3, 3),
        ("start,end", ["a,0.3,1,2", "a,1.4,3,3", "b,3.2,4,4"], ["--no-segments"], 2, 3.25),
        ("id,start,end", ["a,x,0,1,2", "a,y,1,2,3", "b,z,0,1,4"], [], 3, 3),
        ("channel", ["a,0,2", "a,1,3", "b,0,4"], [], 3, 3),
        ("channel,start,end", ["a,0,0,1,2", "a,0,1,2,3", "a,1,0,1,4"], [], 2, 3.25),
        ("input_start,input_end,start,end", ["a,0,2,0,1,2", "a,0,2,1,2,3", "a,5,6,5,6,4"],
         [], 2, 3.25),
    ],
)  # fmt: skip
def test_windows_are_averaged_but_not_segments_or_channels(
    run, columns, rows, options, count, mean
):
    lines = [row.replace(",", ".wav,", 1) for row in rows]
    Path("t.csv").write_text("\n".join([f"deg,{columns},mos_pred", *lines]))
    [row] = run("compare", "t.csv", *options).rows
    assert numbers(row, "n", "mean") == [count, mean]


def windows(name, values, hop, offsets=(-0.5, 0.5)):
    lines = [
        f"{name}/{index}.wav,u{index},{n * hop},{n * hop + 1},{offset and value + offset}"
        for index, value in enumerate(values)
        for n, offset in enumerate(offsets)
    ]
    Path(f"{name}.csv").write_text("\n".join(["deg,id,start,end,mos_pred", *lines]))
    return f"{name}.csv"


@pytest.mark.parametrize("options", [[], ["--pair-by", "deg"]])
def test_averaged_windows_are_still_paired_across_folders(run, options):
    rows = run("compare", windows("old", OLD, 1), windows("new", NEW, 2), *options).rows
    assert_difference(rows[1], "paired", stats.ttest_rel(NEW, OLD))


def test_no_system_wins_by_falling_silent(run):
    rows = run("compare", windows("old", OLD, 1), windows("new", NEW, 1, (0.1, ""))).rows
    assert rows[1]["difference"] == ""


@pytest.mark.parametrize(("label", "test"), [("u{}", "paired"), ("{}", "Welch")])
def test_ids_pair_what_names_cannot_unless_they_number_the_rows(run, label, test):
    for name, values in (("old", OLD), ("new", NEW)):
        lines = [f"{label.format(i)},{name}{i}.wav,{value}" for i, value in enumerate(values)]
        Path(f"{name}.csv").write_text("\n".join(["id,deg,mos_pred", *lines]))
    assert run("compare", "old.csv", "new.csv").rows[1]["test"] == test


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


def test_scores_of_different_models_are_refused(run):
    old, new = results("a.csv", OLD, model="x"), results("b.csv", NEW, model="y")
    assert "different models: x, y" in run("compare", old, new, status=1).err


def test_saved_scores_do_not_pass_for_another_models(run):
    old, new = results("a.csv", OLD, model="NISQAv2"), results("b.csv", NEW, model="NISQAv2")
    assert run("compare", old, new, "-m", "nisqa").out == run("compare", old, new).out
    assert "from NISQAv2 and not dnsmos" in run("compare", old, new, "-m", "dnsmos", status=2).err


@pytest.mark.parametrize(
    ("values", "column", "sentence"),
    [
        (OLD + np.resize([0.4, 0.6], 20), "mos_pred", "new is better than old in mos: +0.50 (95 % "
         "interval +0.45 to +0.55)."),
        (OLD - np.resize([0.4, 0.6], 20), "mos_pred", "new is worse than old in mos: -0.50"),
        (OLD + np.resize([0.4, 0.6], 20), "wer", "new is higher than old in wer: +0.50"),
        (OLD + np.resize([0.3, -0.2], 20), "mos_pred", "new cannot be told from old in mos"),
        (OLD + np.resize([1e-6, 2e-6], 20), "mos_pred", "new is level with old in mos, to within"),
        (OLD[:1], "mos_pred", "No verdict on new against old in mos: too few"),
    ],
)  # fmt: skip
def test_it_ends_with_its_verdict(run, values, column, sentence):
    for path in map(Path, (results("old.csv", OLD), results("new.csv", values))):
        path.write_text(path.read_text().replace("mos_pred", column))
    messages = run("compare", "old.csv", "new.csv", "--score", column).err
    assert messages.splitlines()[-1].startswith(sentence)


@pytest.mark.slow
def test_gain_alone_is_reported_and_can_be_taken_out(run, nisqa):
    Path("soft").mkdir()
    for path in write_corpus(Path("loud"), 3):
        samples, rate = soundfile.read(path)
        soundfile.write(f"soft/{path.name}", samples / 10, rate, "FLOAT")
    command = ("compare", "loud", "soft", "-m", nisqa, "-j1")
    plain, matched = run(*command), run(*command, "--match-level")
    for result in (plain, matched):
        loud, soft = (float(row["lufs"]) for row in result.rows[:2])
        assert loud - soft == pytest.approx(20, abs=0.11)
    assert re.search(r"soft is (19\.9|20\.[01]) dB softer than loud.*--match-level", plain.err)
    assert (
        abs(float(plain.rows[1]["difference"]))
        > 1e-3
        > 1e-5
        > abs(float(matched.rows[1]["difference"]))
    )
    assert "soft is level with loud" in matched.err.splitlines()[-1]


def test_tables_for_a_page_and_a_paper(run):
    name = r"[a]_b|$5 & 10%\x"
    rows = [
        (system, value + gain) for system, gain in (("old", 0), (name, 1)) for value in (2, 3, 4)
    ]
    Path("t.jsonl").write_text(
        "".join(json.dumps({"system": s, "mos_pred": v}) + "\n" for s, v in rows)
    )
    for output in ("t.md", "t.tex"):
        run("compare", "t.jsonl", "--by", "system", "-o", output)
    figures = ["mos", "3", "4.00 (1.52, 6.48)", "+1.00 (-1.27, +3.27)", "0.288", "Welch", "0", ""]
    page = MarkdownIt().enable("table").render(Path("t.md").read_text())
    assert re.findall(r"<td[^>]*>(.*)</td>", page)[9:] == [html.escape(name), *figures]
    escaped = r"{[}a]\_b\textbar{}\$5 \& 10\%\textbackslash{}x"
    paper = Path("t.tex").read_text().splitlines()
    assert paper[-3:] == [" & ".join([escaped, *figures]) + r" \\", r"\hline", r"\end{tabular}"]


def test_results_of_several_models(run):
    for name, values in (("old", OLD), ("new", NEW)):
        lines = [f'{name}/{i}.wav,x,{v},{v / 2},{5 - v},"a,b",' for i, v in enumerate(values)]
        Path(f"{name}.csv").write_text(
            "\n".join(["deg,note,a_mos,a_noisiness,b_mos,model,error", *lines])
        )
    result = run("compare", "old.csv", "new.csv")
    assert [row["score"] for row in result.rows[::2]] == ["a_mos", "a_noisiness", "b_mos"]
    assert_difference(result.rows[5], "paired", stats.ttest_rel(-NEW, -OLD))
    verdicts = [line.split(":")[0] for line in result.err.splitlines()[-2:]]
    assert verdicts == ["new is better than old in a_mos", "new is worse than old in b_mos"]
    assert run("compare", "old.csv", "new.csv", "--score", "B_MOS").rows == result.rows[4:]
    refused = run("compare", "old.csv", "new.csv", "--score", "mos_pred", status=1)
    assert "no column 'mos_pred' for --score, only deg, note, a_mos" in refused.err


def test_several_models_give_what_each_gives_alone(run, checkpoints):
    write_corpus(Path("old"), 3), write_corpus(Path("new"), 3, seconds=0.5)
    command = ("compare", "old", "new", "-j1")
    both = run(*command, "-m", "nisqa,nisqa_tts", "--score", "NISQA_TTS_MOS").rows
    assert both == [
        row | {"score": "nisqa_tts_mos"} for row in run(*command, "-m", "nisqa_tts").rows
    ]
    run("score", "old", "-m", "nisqa_tts,nisqa", "-j1", "-o", "old.csv")
    mixed = run("compare", "old.csv", "new", "-m", "nisqa,nisqa_tts", "-j1").rows
    assert (len(mixed), mixed[1]["p"]) == (12, both[1]["p"])


def test_only_the_scores_that_all_systems_have(run):
    rows = run("compare", results("a.csv", OLD, noi_pred=3), results("b.csv", NEW)).rows
    assert {row["score"] for row in rows} == {"mos"}


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--by", "system"], 1, "no column 'system' for --by, only deg, mos_pred"),
        (["--score", "wer"], 1, "no column 'wer'"),
        (["--score", "deg"], 1, "line 2: deg is 'a/0.wav', which is not a score"),
        (["--baseline", "b"], 2, "the systems are a"),
        (["--unpaired", "--pair-by", "deg"], 2, "Choose one"),
        (["--channel", "0"], 2, "has its scores already"),
        (["--match-level"], 2, "needs the audio"),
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
    other = results("other.csv", OLD, model="another")
    assert "different models" in run("compare", "old", other, *scoring, status=1).err
    Path("old.txt").write_text("\n".join(map(str, old)))
    mixed = run("compare", "old.txt", "new.jsonl", *scoring, status=1).rows
    assert mixed == [row | {"lufs": ""} if row["system"] == "new" else row for row in direct.rows]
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
