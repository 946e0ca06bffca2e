import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.audio.builders import encoded, speech, stereo
from tests.corpus.builders import parse_csv, write_corpus

pytestmark = pytest.mark.slow

MODES = {
    "file": {"mode": "predict_file", "deg": "data/001.wav"},
    "dir": {"mode": "predict_dir", "data_dir": "data", "bs": 2},
    "channel": {"mode": "predict_dir", "data_dir": "data", "ms_channel": 1},
    "csv": {"mode": "predict_csv", "data_dir": "data", "csv_file": "l.csv", "csv_deg": "name"},
    "last": {"mode": "predict_dir", "data_dir": "data", "ms_channel": -1},
}


@pytest.fixture
def predict(run, nisqa):
    write_corpus(Path("data"), 2)
    write_corpus(Path("data/sub"), 1)
    Path("data/stereo.wav").write_bytes(encoded(stereo(seconds=1), 16000))
    one, other = speech(seconds=2.0).reshape(2, -1)
    soundfile.write("data/t_call.wav", np.c_[np.r_[one, 0 * one], np.r_[0 * other, other]], 16000)
    soundfile.write("data/t_cancels.wav", np.c_[one, -one], 16000, "FLOAT")
    soundfile.write("data/t_loud.wav", 32768 * one, 16000, "FLOAT")
    soundfile.write("data/t_mute.wav", 0 * one, 16000)
    Path("data/t_joined.wav").write_bytes(encoded(one, 16000) + encoded(other, 16000))
    Path("data/t_short.wav").write_bytes(encoded(np.r_[one, other], 16000)[:40000])
    shutil.copy("data/000.wav", "data/other.WAV")
    Path("data/l.csv").write_text(
        "n,name,model,note,start,end,channel\n"
        '1,sub/000.wav,x,"a, b",0.1,0.3,0\n'
        "2,stereo.wav,y,,0.2,0.5,1\n"
    )

    def predict(*more, status=0, model=nisqa, **flags):
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        common = ("--pretrained_model", model, "--num_workers", 1)
        return run("run-predict", *common, *arguments, *more, status=status)

    return predict


@pytest.mark.parametrize("mode", MODES)
def test_the_same_file_as_the_original(predict, checkpoint, mode):
    from nisqa.NISQA_model import nisqaModel

    flags = MODES[mode]
    Path("theirs").mkdir()
    settings = {"ms_channel": None, "tr_bs_val": 1, "tr_num_workers": 0, "tr_device": "cpu"}
    settings |= {"double_ended": False, "csv_ref": None, "output_dir": "theirs"}
    nisqaModel(settings | flags | {"pretrained_model": str(checkpoint)}).predict()
    printed = predict(**flags, output_dir="ours/new").out

    theirs, ours = (
        parse_csv(Path(f, "NISQA_results.csv").read_text()) for f in ("theirs", "ours/new")
    )
    if flags["mode"] == "predict_dir":  # The original's order is the file system's.
        theirs.sort(key=lambda row: row["deg"])
    assert printed.splitlines()[0].split() == list(ours[0]) == list(theirs[0])
    for mine, original in zip(ours, theirs, strict=True):
        for name, value in original.items():
            if name.endswith("_pred"):
                assert float(mine[name]) == pytest.approx(float(value), abs=1e-4)
            else:
                assert mine[name] == value


def test_a_bad_file_leaves_a_gap_and_results_are_kept(predict):
    Path("data/000.wav").write_bytes(b"")
    result = predict(**MODES["dir"], output_dir=".", status=1)
    assert "data/000.wav is empty" in result.err
    assert "skipped 1 of the audio files" in result.err
    rows = parse_csv(Path("NISQA_results.csv").read_text())
    assert [bool(row["mos_pred"]) for row in rows] == [False, *[True] * 8]
    assert "--overwrite" in predict(**MODES["dir"], output_dir=".", status=2).err


def test_a_checkpoint_stands_for_its_export(predict, nisqa, checkpoint):
    message = predict(**MODES["file"], model=checkpoint, status=1).err
    assert f"speechzoo-export model=nisqa_custom checkpoint={checkpoint}" in message
    shutil.copytree(nisqa, "onnx_exports/anything")
    assert predict(**MODES["file"], model=checkpoint).out == predict(**MODES["file"]).out


def test_a_released_checkpoint_stands_for_its_ready_model(predict, checkpoints):
    expected = predict(**MODES["file"], model="nisqa_tts").out
    shutil.copy(checkpoints / "nisqa" / "nisqa_tts.tar", "renamed.tar")
    assert predict(**MODES["file"], model="renamed.tar").out == expected

    absent = predict(**MODES["file"], model="weights/nisqa_tts.tar")
    assert absent.out == expected
    assert "using the model nisqa_tts" in absent.err


def test_missing_flags(predict):
    assert "needs --csv_file and --csv_deg" in predict(mode="predict_csv", status=2).err
    assert "Choose predict_file" in predict(mode="train", status=2).err
