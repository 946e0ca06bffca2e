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
        ("audio/joined.flac", [], [FIRST_HALF], "only the first is read"),
        ("audio/joined.au", [], [FIRST_HALF], "only the first is read"),
        ("audio/video_cut_short.webm", [], [3.9202], "is cut short"),
        ("audio/nearly_cancelling.wav", [], [0.6874], "Choose one with --channel"),
        ("audio/nearly_cancelling.wav", ["--channel", 0], [WHOLE], ""),
        ("lists/first_row.csv", [], [VIDEO, FIRST_HALF, SECOND_HALF], ""),
        ("lists/hash_row.csv", [], [FIRST_HALF, FIRST_HALF, SECOND_HALF], ""),
        ("lists", [], [FIRST_HALF, FIRST_HALF, SECOND_HALF, VIDEO], ""),
        ("lists/segments.csv", ["--segments"], [FIRST_HALF, SECOND_HALF], ""),
        ("lists/segments.csv", [], [WHOLE, WHOLE], "ignored without --segments"),
        ("datasets/common_voice/validated.tsv", [], [FIRST_HALF, SECOND_HALF], ""),
    ],
)
def test_scores_and_warnings(run, cases, name, options, scores, warning):
    result = run("score", cases / name, "-j1", *options)
    assert [float(row["mos_pred"]) for row in result.rows] == pytest.approx(scores, abs=2e-4)
    assert result.err.count("warning:") == bool(warning)
    assert warning in result.err


def test_a_chained_ogg_with_one_serial_number(run, cases):
    assert "only the first is read" in run("score", cases / "audio/chained_one_serial.ogg").err


def test_ratings_without_a_header(run, cases):
    [row] = run("evaluate", cases / "datasets/ratings_no_header.csv", "-j1").rows
    assert row["n_files"] == "3"
