"""`score --model A,B`."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from tests.audio.builders import encoded, speech
from tests.corpus.builders import parse_csv

pytestmark = pytest.mark.slow
BOTH = "dnsmos,distill_mos"
COLUMNS = ["dnsmos_mos", "dnsmos_signal", "dnsmos_background", "dnsmos_p808", "distill_mos_mos"]


@pytest.fixture(autouse=True)
def clips(run):
    Path("a.wav").write_bytes(encoded(speech(seconds=2.5), 16000))
    Path("pause.wav").write_bytes(encoded(np.r_[speech(seconds=2.5), np.zeros(40000)], 16000))


def test_each_model_gives_what_it_gives_alone_from_one_reading(run, nisqa):
    reading, writing = os.pipe()  # which can be read only once
    os.write(writing, encoded(speech(8000, 2.5), 8000))
    os.close(writing)
    [row] = run("score", f"/dev/fd/{reading}", "-m", f"{nisqa}, {BOTH}").rows
    os.close(reading)
    assert list(row)[1] == "nisqa_custom_mos"
    assert list(row)[6:] == [*COLUMNS, "model", "error"]
    assert row["model"] == f"nisqa_custom,{BOTH}"

    Path("b.wav").write_bytes(encoded(speech(8000, 2.5), 8000))
    alone = [run("score", "b.wav", "-m", model).rows[0] for model in (nisqa, *BOTH.split(","))]
    assert list(alone[1])[1:5] == ["mos_pred", "signal_pred", "background_pred", "p808_pred"]
    expected = [cell for each in alone for cell in list(each.values())[1:-2]]
    assert list(row.values())[1:-2] == expected


def test_windows_are_shared_and_drawn(run):
    sounding, silent = run("score", "pause.wav", "-m", BOTH, "--window=2.5", "--plot=p.svg").rows
    [whole] = run("score", "a.wav", "-m", BOTH, "--plot=q.svg").rows
    assert [sounding[name] for name in COLUMNS] == [whole[name] for name in COLUMNS]
    assert [silent[name] for name in COLUMNS] == [""] * 5
    assert all("distill_mos_mos" in Path(name).read_text() for name in ("p.svg", "q.svg"))


def test_a_run_resumes_with_its_models_and_no_others(run):
    run("score", "a.wav", "-m", BOTH, "-o", "r.csv")
    refused = run("score", "a.wav", "-m", "dnsmos", "-o", "r.csv", "--resume", status=1)
    then, now = re.findall(r", (\w{12})\)", refused.err)
    assert then != now
    run("score", "a.wav", "pause.wav", "-o", "r.csv", "--resume")
    rows = parse_csv(Path("r.csv").read_text())
    assert [(row["deg"], row["model"]) for row in rows] == [("a.wav", BOTH), ("pause.wav", BOTH)]


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ("dnsmos,dnsmos", "--model names two models called dnsmos"),
        ("dnsmos,", "has an empty name"),
        ("dnsmos,silero_vad", "silero_vad is a silero_vad bundle"),
    ],
)
def test_a_wrong_list_of_models_is_wrong_usage(run, models, message):
    assert message in run("score", "a.wav", "-m", models, status=2).err
