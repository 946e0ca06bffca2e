"""Small inputs that once went wrong, through the command line and the released NISQA."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("checkpoints")]

WHOLE, FIRST_HALF, SECOND_HALF, VIDEO = 4.1239, 3.8455, 4.3162, 4.1517


@pytest.mark.parametrize(
    ("name", "options", "scores", "warning"),
    [
        ("audio/clean.wav", [], [WHOLE], ""),
        ("audio/made_up_size.wav", [], [WHOLE], "all of which are read"),
        ("audio/two_bytes_over.wav", [], [WHOLE], ""),
        ("audio/nearly_cancelling.wav", [], [WHOLE], ""),
        ("audio/nearly_cancelling.wav", ["--channel", "mix"], [0.6874], ""),
        ("lists/first_row.csv", [], [VIDEO, FIRST_HALF, SECOND_HALF], ""),
        ("lists/hash_row.csv", [], [FIRST_HALF, FIRST_HALF, SECOND_HALF], ""),
        ("lists", [], [FIRST_HALF, FIRST_HALF, SECOND_HALF, VIDEO], ""),
        ("lists/segments.csv", ["--segments"], [FIRST_HALF, SECOND_HALF], ""),
        ("lists/segments.csv", [], [FIRST_HALF, SECOND_HALF], ""),
        ("lists/segments.csv", ["--no-segments"], [WHOLE, WHOLE], ""),
        ("datasets/common_voice/validated.tsv", [], [FIRST_HALF, SECOND_HALF], ""),
    ],
)
def test_scores_and_warnings(run, cases, name, options, scores, warning):
    result = run("score", cases / name, "-j1", *options)
    assert [float(row["mos_pred"]) for row in result.rows] == pytest.approx(scores, abs=2e-4)
    assert result.err.count("warning:") == bool(warning)
    assert warning in result.err


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *((name, "joined") for name in ("joined.flac", "joined.au", "chained_one_serial.ogg")),
        ("video_cut_short.webm", "it is cut short"),
    ],
)
def test_a_part_is_never_scored_as_the_whole(run, cases, name, cause):
    [row] = run("score", cases / "audio" / name, "-j1", status=1).rows
    assert row["mos_pred"] == ""
    assert cause in row["error"].partition(name)[2]


def test_ratings_without_a_header(run, cases):
    [row] = run("evaluate", cases / "datasets/ratings_no_header.csv", "-j1").rows
    assert row["n_files"] == "3"


HALVES, TWO_CLIPS = [4.03, 0.89], [3.93, 2.95]


@pytest.mark.parametrize(
    ("name", "scores"),
    [
        *((f"times/{name}.csv", HALVES) for name in ("times", "tmin", "segstart", "length")),
        ("times/samples.csv", HALVES),
        ("times/nemo.jsonl", HALVES),
        ("times/already_cut.csv", [4.03, 4.03]),
        ("channels/channel.csv", [4.31, 4.55]),
        ("layouts/piper/metadata.csv", TWO_CLIPS),
        ("layouts/speechbrain/dev.json", TWO_CLIPS),
        ("layouts/espnet", [3.93]),
        ("layouts/nemo_tarred/tarred_audio_manifest.json", TWO_CLIPS),
    ],
)
def test_lists_need_no_flag(run, cases, name, scores):
    result = run("score", cases / "defaults" / name, "-j1")
    assert [float(row["mos_pred"]) for row in result.rows] == pytest.approx(scores, abs=0.005)
    assert "warning" not in result.err


def test_a_time_that_is_not_a_number(run, cases):
    [row] = run("score", cases / "defaults/times/nan.jsonl", "-j1", status=1).rows
    assert (row["mos_pred"], "offset is 'nan'" in row["error"]) == ("", True)


def test_a_change_of_what_the_times_mean_is_not_resumed(run, cases, tmp_path):
    command = ["score", cases / "defaults/times/times.csv", "-j1", "-o", tmp_path / "r.csv"]
    run(*command, "--no-segments")
    before = (tmp_path / "r.csv").read_text()
    assert "times" in run(*command, "--resume", status=1).err
    assert (tmp_path / "r.csv").read_text() == before


def test_channels_that_cancel_are_scored_from_one(run, cases):
    [row] = run("score", cases / "defaults/channels/antiphase.flac").rows
    assert float(row["mos_pred"]) == pytest.approx(4.08, abs=0.01)


def test_a_call_has_no_single_score(run, cases):
    [row] = run("score", cases / "defaults/channels/call.flac", status=1).rows
    assert "--channel" in row["error"]
