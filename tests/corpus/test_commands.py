import json
import os
import pty
import shutil
import subprocess
import sys
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

import speechzoo
from speechzoo.audio import builtin_speech
from speechzoo.batch.backlog import Backlog
from speechzoo.batch.local import run_in_processes
from speechzoo.batch.rows import Request
from speechzoo.subtitles import to_srt, to_vtt
from speechzoo.tables.items import Item
from speechzoo.tasks.resolver import ModelLoader, resolve
from speechzoo.tasks.transcription.error_rates import normalise
from tests.audio.builders import encoded, speech, stereo
from tests.corpus.builders import FragileRows, parse_csv, write_corpus, write_talk

pytestmark = pytest.mark.slow

SCORES = ["mos_pred", "noi_pred", "dis_pred", "col_pred", "loud_pred"]


def scores(row):
    return [float(row[name]) for name in SCORES]


@pytest.mark.parametrize("jobs", [1, 2])
def test_bad_files_get_their_rows_and_the_rest_go_on(run, nisqa, jobs):
    paths = write_corpus(Path("clips"), 12)
    paths[2].write_bytes(b"not audio")
    paths[5].write_bytes(encoded(speech()[:743], 16000))
    paths[7].write_bytes(encoded(np.zeros(8000), 16000))
    result = run("score", "clips", "absent.wav", "-m", nisqa, "--jobs", jobs, status=1)
    assert list(result.rows[0]) == ["deg", *SCORES, "model", "error"]
    assert [row["deg"] for row in result.rows] == [*map(str, paths), "absent.wav"]
    errors = {index: row["error"] for index, row in enumerate(result.rows) if row["error"]}
    assert list(errors) == [2, 5, 7, 12]
    assert errors[5].startswith("clips/005.wav is too short")
    assert result.rows[5]["mos_pred"] == ""
    assert errors[7].startswith("clips/007.wav is digital silence")
    assert "4 failed" in result.err
    model = speechzoo.load(nisqa, threads=1)
    for index in (0, 6, 11):
        assert scores(result.rows[index]) == pytest.approx(
            astuple(model.score(paths[index])), abs=1e-6
        )
        assert result.rows[index]["model"] == "random"


def test_a_silent_window_has_empty_cells_and_a_mute_recording_fails(run, nisqa):
    Path("pause.wav").write_bytes(encoded(np.r_[speech(seconds=1.0), np.zeros(16000)], 16000))
    Path("mute.wav").write_bytes(encoded(np.zeros(32000), 16000))
    rows = run("score", "pause.wav", "mute.wav", "-m", nisqa, "--window", 1, status=1).rows
    assert [(bool(row["mos_pred"]), bool(row["error"])) for row in rows] == [
        (True, False),
        (False, False),
        (False, True),
    ]


def test_released_weights_give_the_originals_scores(run, export, checkpoints, test_data):
    bundle = export("model=nisqa")
    rows = run("score", test_data / "speech", "-m", bundle, status=1).rows
    table = parse_csv((test_data / "speech" / "expected.csv").read_text())
    expected = {row["file"]: row for row in table if row["checkpoint"] == "nisqa.tar"}
    assert [Path(row["deg"]).name for row in rows] == sorted(expected)
    [silent] = [row for row in rows if row["error"]]
    assert "edge_silence_16k.wav is digital silence" in silent["error"]
    rows.remove(silent)
    for row in rows:
        original = [float(expected[Path(row["deg"]).name][name[:-5]]) for name in SCORES]
        assert scores(row) == pytest.approx(original, abs=1e-4)
        assert row["model"] == "NISQAv2"


def test_a_crash_costs_only_its_own_row(vad):
    paths = [
        f"{name}{index}"
        for index, name in enumerate(["ok", "ok", "fatal", "ok", "odd", "ok", "ok"])
    ]
    rows = FragileRows(ModelLoader(speechzoo.SileroVad, resolve(str(vad))))
    backlog = Backlog([Request(Item(path)) for path in paths], len(paths), rows.batch_bytes)
    outcomes = list(run_in_processes(rows, backlog, 2, 1))
    assert [index for index, outcome in enumerate(outcomes) if outcome.error] == [2, 4]
    assert outcomes[2].error.startswith("fatal2 ended each worker")
    assert outcomes[4].error == "odd4 failed with ZeroDivisionError: surprise."
    assert len(outcomes) == 7


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_damaged_bundle_is_one_error_and_costs_no_results(run, vad, jobs):
    write_corpus(Path("clips"), 3)
    shutil.copytree(vad, "bundle")
    Path("bundle/model.onnx").write_bytes(b"damaged")
    Path("old.csv").write_text("precious")
    result = run(
        "detect", "clips", "-m", "bundle", "-j", jobs, "-o", "old.csv", "--overwrite", status=1
    )
    assert result.err.count("error:") == 1
    assert "damaged" in result.err
    assert Path("old.csv").read_text() == "precious"
    assert not Path("old.csv.resume").exists()


def test_columns_pass_through_and_text_stays_text(run, nisqa):
    write_corpus(Path(), 1)[0].rename("=a.wav")
    Path("list.csv").write_text("path;=note;gain;id;model\n=a.wav;=1+1;-3,5;007;@tts\n")
    [row] = run("score", "list.csv", "-m", nisqa).rows
    assert list(row.items())[:5] == [
        ("deg", "./=a.wav"),
        ("'=note", "'=1+1"),
        ("gain", "-3.5"),
        ("id", "007"),
        ("input_model", "'@tts"),
    ]
    record = json.loads(run("score", "list.csv", "-m", nisqa, "-f", "jsonl").out)
    assert list(record.values())[:5] == ["=a.wav", "=1+1", -3.5, "007", "@tts"]
    assert (record["mos_pred"], record["error"]) == (float(row["mos_pred"]), None)
    assert json.loads(run("score", "list.csv", "-m", nisqa, "-f", "json").out) == [record]


def test_results_are_a_valid_list(run, nisqa):
    write_corpus(Path("clips"), 2)
    run("score", "clips", "-m", nisqa, "-j1", "-o", "out/first.tsv")
    rows = run("score", "out/first.tsv", "-m", nisqa, "-j1").rows
    assert [row["input_mos_pred"] for row in rows] == [row["mos_pred"] for row in rows]


def test_a_name_that_is_not_utf8(run, vad):
    write_corpus(Path("clips"), 1)[0].rename(os.fsdecode(b"clips/caf\xe9.wav"))
    record = json.loads(run("detect", "clips", "-m", vad, "-f", "jsonl").out)
    assert Path(record["path"]).exists()


def test_windows_and_channel(run, nisqa):
    Path("long.wav").write_bytes(encoded(stereo(seconds=2.5), 16000))
    rows = run("score", "long.wav", "-m", nisqa, "--window", 1, "--channel", 1).rows
    assert [(row["start"], row["end"]) for row in rows] == [
        ("0.0", "1.0"),
        ("1.0", "2.0"),
        ("2.0", "2.5"),
    ]
    windows = speechzoo.load(nisqa).score_windows("long.wav", window=1, channel=1)
    for row, window in zip(rows, windows, strict=True):
        assert scores(row) == pytest.approx(astuple(window)[:5], abs=1e-6)


def test_detect(run, vad):
    Path("quiet.wav").write_bytes(encoded(np.full(16000, 1e-4), 16000))
    rows = run("detect", builtin_speech(), "quiet.wav", "-m", vad, "--min-silence", 0.4, "-j1").rows
    segments = speechzoo.load(vad).detect(builtin_speech(), min_silence=0.4)
    assert [(float(row["start"]), float(row["end"])) for row in rows[:-1]] == [
        (s.start, s.end) for s in segments
    ]
    assert len(segments) == 2
    assert rows[-1] == {
        "path": "quiet.wav",
        "start": "",
        "end": "",
        "channel": "",
        "model": "silero_vad",
        "error": "",
    }


def test_pipes(cli, vad):
    audio = cli("detect", "-", "-m", vad, input=builtin_speech().read_bytes())
    listed = cli("detect", "--list", "-", "-m", vad, input=f"{builtin_speech()}\n")
    starts = [
        [row["start"] for row in parse_csv(out)] for out in (audio.stdout.decode(), listed.stdout)
    ]
    assert starts[0] == starts[1] != [""]


def test_a_terminal_gets_a_table_and_a_progress_bar(tmp_path, nisqa):
    write_corpus(tmp_path, 3)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "speechzoo", "score", ".", "-m", nisqa, "-j1"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, cwd=tmp_path, env=environment):
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
            raise OSError  # Linux ends a terminal with an error, macOS with an empty read.
    assert b"deg      mos_pred  noi_pred" in shown
    assert b"3/3 files" in shown
    assert b"0:00:00 left" in shown


def test_transcribe_one_file(run, stt):
    transcript = speechzoo.load(stt).transcribe(builtin_speech())
    assert transcript.words
    command = ("transcribe", builtin_speech(), "-m", stt)
    assert run(*command).out == transcript.text + "\n"
    document = json.loads(run(*command, "-f", "json").out)
    assert [tuple(word.values()) for word in document["words"]] == [
        (word.text, word.start, word.end, word.confidence) for word in transcript.words
    ]
    for name, render in (("a.srt", to_srt), ("a.vtt", to_vtt)):
        run(*command, "-o", name)
        assert Path(name).read_text() == render(transcript)
        assert "exists" in run(*command, "-o", name, status=2).err
    run("transcribe", "absent.wav", "-m", stt, "-o", "a.srt", "--overwrite", status=1)
    assert Path("a.srt").read_text() == to_srt(transcript)
    assert sorted(path.name for path in Path().iterdir()) == ["a.srt", "a.vtt"]


def test_transcribe_a_corpus(run, stt):
    paths = write_corpus(Path("in/x"), 2, seconds=1)
    transcripts = [speechzoo.load(stt).transcribe(path) for path in paths]
    command = ("transcribe", "in", "-m", stt, "-j1")
    assert [row["text"] for row in run(*command).rows] == [t.text for t in transcripts]
    assert list(run(*command).rows[0]) == ["path", "text", "model", "error"]
    assert run(*command, "-f", "text").out.splitlines()[1] == f"{paths[1]}\t{transcripts[1].text}"
    assert "folder" in run(*command, "-f", "srt", status=2).err

    shutil.copy(paths[0], "in/x/000.flac")
    shutil.copy(paths[0], "in/top.wav")
    run(*command, "-f", "srt", "-o", "subs")
    names = sorted(str(path.relative_to("subs")) for path in Path("subs").rglob("*.srt"))
    assert names == ["top.srt", "x/000.flac.srt", "x/000.wav.srt", "x/001.srt"]
    assert Path("subs/x/001.srt").read_text() == to_srt(transcripts[1])
    assert "exists" in run(*command, "-f", "srt", "-o", "subs", status=2).err
    shutil.copy(paths[0], "in/new.wav")
    assert "1 file in" in run(*command, "-f", "srt", "-o", "subs", "--resume").err
    assert Path("subs/new.srt").read_text() == to_srt(transcripts[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "at least one INPUT"),
        ("000.wav --hop 1", "needs --window"),
        ("000.wav --window 0", "positive"),
        ("000.wav --window 9999", "limit"),
        ("000.wav -f srt", "Choose table, csv"),
        ("000.wav -o out.xlsx", "cannot be written as .xlsx"),
        ("000.wav -o 000.wav --overwrite", "cannot be written as .wav"),
        ("000.wav -o .", "is a folder"),
        ("000.wav --resume", "--output"),
        ("000.wav -o a.csv --resume --overwrite", "Choose one"),
        ("list.csv -o list.csv --overwrite", "also an input"),
        ("000.wav --plot a.doc", ".png"),
    ],
)
def test_wrong_usage(run, nisqa, arguments, message):
    write_corpus(Path(), 1)
    Path("list.csv").write_text("000.wav\n")
    assert message in run("score", *arguments.split(), "-m", nisqa, status=2).err


def test_plots(run, nisqa, monkeypatch):
    write_corpus(Path("clips"), 3, seconds=1)
    Path("clips/000.wav").rename("clips/$x^$.wav")
    command = ("score", "clips", "-m", nisqa, "-j1")
    run(*command, "-o", "a.csv", "--plot", "all.svg")
    assert "random, 3 files" in Path("all.svg").read_text()
    write_corpus(Path("clips/more"), 1)
    run(*command, "-o", "a.csv", "--plot", "all.svg", "--resume")
    assert "random, 4 files" in Path("all.svg").read_text()
    run(*command, "--window", 0.5, "--plot", "time.svg")
    assert Path("time.svg").read_text().count("Time (s)") == 4
    assert "exists" in run(*command, "--plot", "time.svg", status=2).err
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    result = run(*command, "--plot", "new.png", status=1)
    assert "[plot]" in result.err
    assert result.out == ""


def test_a_bad_option_ends_the_run_before_any_row(run, nisqa, vad):
    write_corpus(Path("clips"), 2)
    for command, model, flag in (("detect", vad, "--max-speech"), ("score", nisqa, "--window")):
        result = run(command, "clips", "-m", model, "-j1", "-o", "out.csv", flag, 0.01, status=2)
        assert result.err.startswith(f"error: {flag} must be at least")
        assert result.err.count("\n") == 1
        assert os.listdir() == ["clips"]  # noqa: PTH208


def test_segments_and_the_default_model(run):
    write_talk(Path("talk.wav"), [1, 1, 2, 1, 1])
    Path("list.csv").write_text("id,path,offset,duration\nb,talk.wav,3,3\na,talk.wav,0,3\n")
    rows = run("detect", "list.csv", "--segments", "-j1").rows
    assert [row["id"] for row in rows] == ["b", "a"]
    assert [float(row["start"]) for row in rows] == pytest.approx([4, 1], abs=0.2)
    assert run("detect", "list.csv", "-j1").rows == rows
    assert len(run("detect", "list.csv", "--no-segments", "-j1").rows) == 4
    assert "applies to a list" in run("detect", "talk.wav", "--segments", status=2).err


def test_options_are_named_as_flags_in_messages_and_in_rows(run, vad, monkeypatch):
    def refuse(self, audio, **options):
        raise speechzoo.InputError("Lower `min_speech`, or see `elsewhere`.", option="min_speech")

    monkeypatch.setattr(speechzoo.SileroVad, "detect", refuse)
    result = run("detect", builtin_speech(), "--model", vad, status=1)
    assert result.rows[0]["error"].endswith("Lower --min-speech, or see `elsewhere`.")
    assert result.rows[0]["error"] in result.err


def test_error_rates_against_a_reference(run, stt):
    paths = write_corpus(Path(), 3, seconds=2)
    texts = [speechzoo.load(stt).transcribe(path).text for path in paths]
    lengths = [len(normalise(text, "en").split()) for text in texts]
    references = [f"{texts[0].upper()}!", f"{texts[1]} and more", texts[2]]

    def write_list():
        lines = (f"{path}\t{text}\n" for path, text in zip(paths, references, strict=True))
        Path("list.tsv").write_text("path\tText\n" + "".join(lines))

    write_list()
    command = ("transcribe", "list.tsv", "-m", stt, "-j1", "-o", "out.csv", "--reference")
    assert f"(2 of {sum(lengths) + 2} words)" in run(*command, "text").err
    rows = parse_csv(Path("out.csv").read_text())
    assert list(rows[0]) == ["path", "input_Text", "text", "wer", "cer", "model", "error"]
    rates = [float(row["wer"]) for row in rows]
    assert rates == pytest.approx([0, 2 / (lengths[1] + 2), 0], abs=1e-4)
    characters = len(normalise(references[1], "en"))
    assert float(rows[1]["cer"]) == pytest.approx(9 / characters, abs=1e-4)

    references[2] += " too"  # The totals of a resumed run are those of all its files.
    write_list()
    messages = run(*command, "text", "--resume").err
    assert "after 2 done before" in messages
    assert f"(3 of {sum(lengths) + 3} words)" in messages
    assert "Choose from: Text" in run(*command, "sentence", status=2).err


@pytest.mark.parametrize(
    "command",
    [
        "score typo.wav",
        "score typo.wav -m someone/model",
        "detect --list typo.wav",
        "transcribe typo.wav other.wav",
        "vocode typo.wav -o out.wav",
        "split typo.wav -o out",
        "run-predict --mode predict_file --pretrained_model nisqa --deg typo.wav",
    ],
)
def test_a_mistyped_path_is_reported_before_a_model_is_fetched(run, command, monkeypatch):
    def fetch(*_, **__):
        pytest.fail("The model was fetched.")

    monkeypatch.setenv("SPEECHZOO_CACHE", "empty")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "empty")
    monkeypatch.setattr("speechzoo_conversion.sources.fetch", fetch)
    monkeypatch.setattr("speechzoo.bundle.hub.HubBundle.bundle", fetch)
    assert run(*command.split(), status=1).err.startswith("error: typo.wav does not exist")


@pytest.mark.parametrize("option", ["--score nisqa", "--transcribe wav2vec2"])
def test_nor_does_split_fetch_its_other_models(run, vad, option, monkeypatch):
    monkeypatch.setenv("SPEECHZOO_CACHE", "empty")
    monkeypatch.setattr(
        "speechzoo_conversion.sources.fetch", lambda *_, **__: pytest.fail("Fetched.")
    )
    command = ["split", "typo.wav", "-o", "out", "--model", vad, *option.split()]
    assert run(*command, status=1).err.startswith("error: typo.wav does not exist")
