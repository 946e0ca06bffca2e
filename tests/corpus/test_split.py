import errno
import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import speechzoo
from speechzoo.audio import read_audio
from speechzoo.tasks.transcription.task import Transcriber
from speechzoo.tasks.transcription.transcript import Transcript, Word
from speechzoo.workflows.loudness import measure_loudness
from speechzoo.workflows.split.planning import Limits, Span, Timeline, plan_clips
from tests.corpus.builders import write_talk

MANIFEST = Path("out/manifest.jsonl")
TALK = [1, 3, 2, 2, 2, 0.4, 2, 4, 1]  # Speech from 1, 6, 10 and 12.4 s.


def manifest():
    return [json.loads(line) for line in MANIFEST.read_text("utf-8").splitlines()]


def clip_files():
    return sorted(str(path.relative_to("out")) for path in Path("out/clips").rglob("*.*"))


def listed_files():
    return sorted(row["audio_filepath"] for row in manifest())


def plan(speech, shortest=10, longest=100, padding=0, power=None):
    length = speech[-1][1] + 7 if speech else 7
    power = np.ones(length // 2, np.float32) if power is None else power
    timeline = Timeline(length, [Span(*span) for span in speech], power, frame=2)
    return plan_clips(timeline, Limits(shortest, longest, 20, padding, good_pause=5)), length


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(1, 300)), max_size=12),
    st.integers(1, 60),
    st.integers(0, 100),
    st.integers(0, 30),
)
def test_every_plan_is_within_its_limits_and_accounts_for_all_speech(parts, least, more, padding):
    edges = list(itertools.accumulate(itertools.chain(*parts)))
    speech = list(zip(edges[0::2], edges[1::2], strict=True))
    result, length = plan(speech, least, least + more, padding)

    is_speech, times_taken = np.zeros(length, bool), np.zeros(length, int)
    for start, end in speech:
        is_speech[start:end] = True
    for clip in result.clips:
        assert least <= clip.length <= least + more
        assert 0 <= clip.start < clip.end <= length
        assert np.diff(np.flatnonzero(is_speech[clip.start : clip.end])).max(initial=0) <= 21
        times_taken[clip.start : clip.end] += 1
    assert result.clips == sorted(result.clips)
    assert times_taken.max() <= 1
    assert result.speech_left_out == (is_speech & (times_taken == 0)).sum()


def test_the_cut_falls_in_the_longest_pause():
    speech = [(0, 30), (32, 60), (70, 95), (97, 130)]
    assert plan(speech)[0].clips == [(0, 60), (70, 130)]


def test_a_worse_pause_is_chosen_to_keep_a_short_tail():
    result, _ = plan([(0, 45), (47, 95), (105, 110)])
    assert (result.clips, result.speech_left_out) == ([(0, 45), (47, 110)], 0)


def test_speech_with_no_pause_is_cut_where_it_is_quietest():
    power = np.ones(80, np.float32)
    power[35] = 0.1
    result, _ = plan([(0, 150)], power=power)
    assert (result.clips, result.inside_speech) == ([(0, 71), (71, 150)], {71})


@pytest.mark.parametrize(("rate", "format"), [(44100, "wav"), (8000, "flac")])
def test_clips_are_the_sources_own_samples_cut_in_its_pauses(run, rate, format):
    samples = write_talk(Path("talk.wav"), TALK, rate)
    messages = run("split", "talk.wav", "-o", "out", "-f", format).err
    rows = manifest()
    assert list(rows[0]) == [
        "audio_filepath",
        "duration",
        "source",
        "source_start",
        "cut_in_speech",
    ]
    spans = [(row["source_start"], row["source_start"] + row["duration"]) for row in rows]
    np.testing.assert_allclose(spans, [(1, 4), (6, 8), (12.4, 16.4)], atol=0.45)
    for row in rows:
        clip, clip_rate = soundfile.read(MANIFEST.parent / row["audio_filepath"], dtype="int16")
        start = round(row["source_start"] * rate)
        assert (clip_rate, len(clip)) == (rate, round(row["duration"] * rate))
        assert soundfile.info(MANIFEST.parent / row["audio_filepath"]).format == format.upper()
        np.testing.assert_array_equal(clip, samples[start : start + len(clip)])
    assert clip_files() == listed_files()

    kept, dropped, quiet, short = map(float, re.findall(r"h \(([\d.]+) s\)", messages))
    assert kept == pytest.approx(sum(row["duration"] for row in rows), abs=0.06)
    assert (kept + dropped, quiet + short) == pytest.approx((sum(TALK), dropped), abs=0.11)
    assert "shorter than --min-length" in messages


def test_a_clip_that_would_clip_is_turned_down(run):
    samples = write_talk(Path("talk.wav"), TALK[:3]).astype(float)
    soundfile.write("loud.wav", 1.5 * samples / np.abs(samples).max(), 16000, "FLOAT")
    run("split", "loud.wav", "-o", "out")
    [row] = manifest()
    clip, _ = soundfile.read(MANIFEST.parent / row["audio_filepath"])
    source = samples[round(row["source_start"] * 16000) :][: len(clip)]
    np.testing.assert_allclose(clip, source / np.abs(source).max(), atol=2 / 32768)


def test_a_talker_40_db_down_gets_clips(run):
    samples = write_talk(Path("talk.wav"), [1, 3, 2, 3, 1]) / 32768
    samples[5 * 16000 :] /= 100
    soundfile.write("talk.wav", samples, 16000)
    run("split", "talk.wav", "-o", "out")
    spans = [(row["source_start"], row["source_start"] + row["duration"]) for row in manifest()]
    np.testing.assert_allclose(spans, [(1, 4), (6, 9)], atol=0.45)


def test_the_recorded_quiet_speaker(run, cases):
    path = cases / "defaults/speech/quiet_speaker.flac"
    run("split", path, "-o", "out")
    assert sum(row["duration"] for row in manifest()) > 0.7 * soundfile.info(path).duration


def test_each_clip_of_a_call_is_from_one_channel(run, cases):
    path = cases / "defaults/channels/call.flac"
    run("split", path, "-o", "out")
    samples, rate = soundfile.read(path, dtype="int16")
    assert {row["source_channel"] for row in manifest()} == {0, 1}
    for row in manifest():
        clip, _ = soundfile.read(MANIFEST.parent / row["audio_filepath"], dtype="int16")
        source = samples[round(row["source_start"] * rate) :, row["source_channel"]]
        np.testing.assert_array_equal(clip, source[: len(clip)])
    assert clip_files() == listed_files()
    run("detect", MANIFEST, "-j1")


@pytest.mark.slow
def test_digital_silence_gets_no_score(run, nisqa):
    samples = write_talk(Path("talk.wav"), [0.1, 3])
    soundfile.write("padded.wav", np.pad(samples, (0, 10 * 16000)), 16000)
    soundfile.write("mute.wav", 0 * samples, 16000)
    options = ("--score", nisqa, "--threshold", 0, "--max-length", 4, "-j1")
    result = run("split", "padded.wav", "mute.wav", "-o", "out", *options, status=1)
    assert "mute.wav is digital silence" in result.err
    assert all(row["source"] == "padded.wav" and row["source_start"] < 3.1 for row in manifest())
    assert clip_files() == listed_files() != []


def test_a_row_that_was_corrected_by_hand_stays(run):
    write_talk(Path("in/a.wav"), TALK[:5])
    run("split", "in", "-o", "out")
    first, last = manifest()
    corrected = [first, last | {"duration": 1}]
    MANIFEST.write_text("".join(json.dumps(row) + "\n" for row in corrected))
    write_talk(Path("in/b.wav"), TALK[:3])
    assert "has been changed" in run("split", "in", "-o", "out", "--resume", status=1).err
    assert manifest() == corrected


def test_max_length(run):
    write_talk(Path("talk.wav"), [0.5, 12, 0.5])
    limits = ("--min-length", 0.6, "--max-length", 2)
    assert "quietest moment" in run("split", "talk.wav", "-o", "out", *limits).err
    durations = [row["duration"] for row in manifest()]
    assert all(0.6 <= duration <= 2 for duration in durations)
    segments = speechzoo.load("silero_vad").detect("talk.wav", padding=0)
    assert sum(durations) >= sum(segment.duration for segment in segments)


@pytest.mark.slow
def test_the_score_is_that_of_the_written_file_and_the_manifest_is_a_list(run, nisqa):
    write_talk(Path("talk.wav"), TALK)
    command = ("split", "talk.wav", "-o", "out", "--score", nisqa, "--overwrite")
    run(*command)
    scores = [row["mos"] for row in manifest()]
    scored_again = run("score", MANIFEST, "-m", nisqa, "-j1")
    assert scores == pytest.approx([float(row["mos_pred"]) for row in scored_again.rows], abs=1e-6)
    assert "warning" not in scored_again.err

    limit = sorted(scores)[1]
    assert "scoring under --min-mos" in run(*command, "--min-mos", limit).err
    assert [row["mos"] for row in manifest()] == [score for score in scores if score >= limit]
    assert clip_files() == listed_files()


@pytest.mark.slow
def test_each_clip_is_transcribed(run, stt):
    write_talk(Path("talk.wav"), TALK[:5])
    run("split", "talk.wav", "-o", "out", "--transcribe", stt)
    model = speechzoo.load(stt)
    heard = [model.transcribe(MANIFEST.parent / row["audio_filepath"]) for row in manifest()]
    expected = [(transcript.text, transcript.confidence) for transcript in heard]
    assert [(row["text"], row["confidence"]) for row in manifest()] == expected != []


@pytest.mark.slow
def test_the_transcriber_is_told_the_language(run, stt, monkeypatch):
    write_talk(Path("talk.wav"), [0.2, 1.5])
    monkeypatch.setattr(Transcriber, "_languages_of", lambda _: ["de", "en"])
    monkeypatch.setattr(Transcriber, "transcribe", lambda *_, language: Transcript(language, []))
    run("split", "talk.wav", "-o", "out", "--transcribe", stt, "--lang", "de", "-j1")
    assert [row["text"] for row in manifest()] == ["de"]


@pytest.mark.slow
@pytest.mark.parametrize("heard", ["de", "en", None])
def test_clips_in_another_language_than_the_given_one_are_counted(run, stt, monkeypatch, heard):
    """A recogniser may list several languages and yet not say which it heard."""
    write_talk(Path("talk.wav"), TALK[:5])
    transcript = Transcript("ja", [Word("ja", 0, 1, 1)], heard)
    monkeypatch.setattr(Transcriber, "_languages_of", lambda *_: ["de", "en"])
    monkeypatch.setattr(type(speechzoo.load(stt)), "_recognise", lambda *_: [transcript])
    messages = run("split", "talk.wav", "-o", "out", "--transcribe", stt, "--lang=en", "-j1").err
    counts = re.findall(r"another language than --lang.*: (\d+)", messages)
    assert counts == (["2"] if heard == "de" else [])


@pytest.fixture
def hears(stt, monkeypatch):
    """The flags for a recogniser that gives these texts and confidences, one for each clip."""

    def hears(*results):
        transcripts = (Transcript(t, [Word(t, 0, 1, p)]) for t, p in itertools.cycle(results))
        monkeypatch.setattr(Transcriber, "transcribe", lambda *_, language: next(transcripts))
        return "--transcribe", stt, "-j1"

    return hears


@pytest.mark.slow
def test_doubtful_and_empty_transcripts_are_dropped(run, hears):
    write_talk(Path("talk.wav"), TALK)
    flags = hears(("mumble", 0.6), ("", None), ("clear", 0.8))
    messages = run("split", "talk.wav", "-o", "out", *flags, "--min-confidence", 0.8).err
    assert [row["text"] for row in manifest()] == ["clear"]
    assert "under --min-confidence" in messages
    assert clip_files() == listed_files()


@pytest.mark.slow
def test_clips_cut_inside_speech_are_marked_and_left_out_of_a_transcribed_corpus(run, hears):
    write_talk(Path("talk.wav"), [1, 1, 2, 2.5, 1])
    command = (
        "split",
        "talk.wav",
        "-o",
        "out",
        "--overwrite",
        "--min-length",
        0.3,
        "--max-length",
        1.4,
    )
    run(*command)
    clips = manifest()
    marks = [row["cut_in_speech"] for row in clips]
    assert (marks[0], any(marks)) == (False, True)
    assert "--keep-cut" in run(*command, *hears(("text", 1))).err
    whole = [row["audio_filepath"] for row in clips if not row["cut_in_speech"]]
    assert clip_files() == listed_files() == whole
    run(*command, *hears(("text", 1)), "--keep-cut")
    assert [row["cut_in_speech"] for row in manifest()] == marks


def test_clips_at_one_rate_and_loudness(run):
    write_talk(Path("in/a.wav"), TALK[:5])
    soundfile.write("in/b.wav", write_talk(Path("in/b.wav"), TALK[:3], 44100) // 20, 44100)
    run("split", "in", "-o", "out", "--resample", 22050, "--loudness", -27, "-j1")
    assert len(manifest()) == 3
    for row in manifest():
        clip = read_audio(MANIFEST.parent / row["audio_filepath"])
        assert (clip.sample_rate, clip.duration) == (22050, pytest.approx(row["duration"]))
        assert measure_loudness(clip) == pytest.approx(-27, abs=0.11)
    messages = run("split", "in", "-o", "loud", "--loudness", -5, "-j1").err
    assert "turned down, as their peaks would have clipped: 3" in messages


@pytest.mark.slow
def test_ljspeech_is_written_resumed_and_read_back(run, hears):
    metadata = Path("out/metadata.csv")
    write_talk(Path("a.wav"), TALK[:5])
    command = ("split", ".", "-o", "out", "--layout", "ljspeech", *hears(('"So" a|b\nc', 1)))
    run(*command)
    write_talk(Path("b.wav"), TALK[:3])
    run(*command, "--resume")
    clips = [Path(row["audio_filepath"]) for row in manifest()]
    assert sorted(Path("out/wavs").iterdir()) == ["out" / clip for clip in clips]
    assert metadata.read_text().splitlines() == [f'{c.stem}|"So" a b c|"So" a b c' for c in clips]
    read_back = {(row["id"], row["text"]) for row in run("detect", metadata, "-j1").rows}
    assert read_back == {(clip.stem, '"So" a b c') for clip in clips}
    assert len(clips) == 3

    written = metadata.read_text()
    metadata.write_text(corrected := written.replace("So", "No", 1))
    assert "so it stays" in run(*command, "--resume", status=2).err
    assert metadata.read_text() == corrected
    run(*command, "--overwrite")
    assert metadata.read_text() == written
    run("split", ".", "-o", "out", "--overwrite", "-j1")
    assert sorted(path.name for path in Path("out").glob("[!m]*")) == ["clips"]
    assert not metadata.exists()


def test_names_never_collide_or_leave_the_folder(run):
    names = ["a/x.wav", "b/x.wav", "a/X.flac", "a/. . .wav", "é" * 120 + ".wav", "-n \n;.wav"]
    for name in names:
        write_talk(Path(name), [0.5, 2, 0.5])
    rows = [{"path": name, "id": "../../escape", "speaker": "s1", "offset": 0} for name in names]
    Path("list.jsonl").write_text("".join(json.dumps(row) + "\n" for row in [*rows, rows[0]]))
    assert "a/x.wav is named again" in run("split", "list.jsonl", "-o", "out", "-j1").err
    assert [row["source"] for row in manifest()] == names
    assert len({Path(name).name.casefold() for name in clip_files()}) == len(names)
    assert clip_files() == listed_files()
    assert all(re.fullmatch(r"clips/\w[\w-]*/\w[\w-]*\.wav", name) for name in clip_files())
    carried = {"input_id": "../../escape", "speaker": "s1", "input_offset": 0}
    assert manifest()[0].items() >= carried.items()


def test_a_lists_own_paths_and_times_do_not_mislead_a_reader_of_the_manifest(run):
    write_talk(Path("talk.wav"), TALK[:3])
    Path("list.csv").write_text("deg,audio_path,Start Time,end_ms\ntalk.wav,old.wav,0.5,5000\n")
    run("split", "list.csv", "--segments", "-o", "out")
    [clip] = manifest()
    assert (clip["input_audio_path"], clip["input_end_ms"]) == ("old.wav", 5000)
    again = run("detect", MANIFEST)
    assert {row["path"] for row in again.rows} == {f"out/{clip['audio_filepath']}"}
    assert "warning" not in again.err


def test_a_mistyped_input_does_not_cost_the_corpus(run):
    write_talk(Path("talks/a.wav"), TALK[:3])
    run("split", "talks", "-o", "out")
    assert "stays as it is" in run("split", "takls", "-o", "out", "--overwrite", status=1).err
    assert clip_files() == listed_files() != []


def test_recordings_in_a_folder_named_clips_are_not_passed_over(run):
    for name in ("data/a.wav", "data/clips/b.wav"):
        write_talk(Path(name), [0.2, 1.5])
    assert "data/clips/b.wav is an input" in run("split", "data", "-o", "data", status=2).err


def test_segments_count_from_the_start_of_the_recording(run):
    write_talk(Path("talk.wav"), TALK)
    Path("list.csv").write_text("path,start,end\ntalk.wav,5,9\ntalk.wav,11.5,17\n")
    run("split", "list.csv", "--segments", "-o", "out", "-j1")
    assert [row["source_start"] for row in manifest()] == pytest.approx([6, 12.4], abs=0.3)


def test_resuming_gives_the_corpus_and_the_report_of_a_fresh_run(run):
    for name in "abc":
        write_talk(Path(f"{name}.wav"), TALK[:5])
    Path("a.wav").write_bytes(b"not audio")
    command = ("split", ".", "-o", "out", "-j1")
    assert "error: a.wav" in run(*command, status=1).err
    assert {row["source"] for row in manifest()} == {"b.wav", "c.wav"}
    assert "--resume" in run(*command, status=2).err

    write_talk(Path("a.wav"), TALK[:3])
    write_talk(Path("b.wav"), TALK[:3])  # It now has one clip fewer.
    summary, report = run(*command, "--resume").err.split("\n", 1)
    assert "2 files" in summary
    assert "after 1 done before" in summary
    resumed = MANIFEST.read_bytes(), clip_files()
    shutil.rmtree("out")
    assert run(*command).err.split("\n", 1)[1] == report
    assert (MANIFEST.read_bytes(), clip_files()) == resumed


def test_the_released_run_resumes(run, released, checkpoints, monkeypatch):
    subprocess.run(["tar", "xf", released / "d29d1f2" / "runs.tar.gz"], check=True)
    monkeypatch.chdir("runs")
    before = Path("corpus/manifest.jsonl").read_text()
    command = ("split", "audio", "-o", "corpus", "--min-length", 0.3, "--resume", "--score")
    assert "another model for --score" in run(*command, "nisqa_tts", status=1).err
    assert Path("corpus/manifest.jsonl").read_text() == before
    run(*command, "nisqa")
    after = Path("corpus/manifest.jsonl").read_text()
    assert after.startswith(before)
    added = [json.loads(line)["source"] for line in after.removeprefix(before).splitlines()]
    assert added == ["audio/4.flac", "audio/5.flac"]


def test_an_edited_clip_stays(run):
    write_talk(Path("talk.wav"), TALK[:3])
    run("split", "talk.wav", "-o", "out")
    clip = MANIFEST.parent / manifest()[0]["audio_filepath"]
    clip.write_bytes(b"trimmed by hand")
    write_talk(Path("talk.wav"), [2, 2, 1])
    assert "so it stays" in run("split", "talk.wav", "-o", "out", "--resume", status=1).err
    assert clip.read_bytes() == b"trimmed by hand"


def test_silence_gives_an_empty_manifest_and_a_warning(run):
    write_talk(Path("quiet.wav"), [2])
    assert "No speech was found in quiet.wav" in run("split", "quiet.wav", "-o", "out").err
    assert manifest() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("talk.wav", "--output"),
        ("talk.wav -o talk.wav", "is a file"),
        ("talk.wav -o new --max-length 1", "--max-length (1 s) must be more than --min-length"),
        ("talk.wav -o new --min-mos nan", "--min-mos must be"),
        ("talk.wav -o new -f mp3", "--format must be wav or flac"),
        ("talk.wav -o new --layout ljspeech", "--layout needs the clips' text"),
        ("talk.wav -o new --layout ljspeech -f flac", "clips are WAV"),
        ("talk.wav -o new --min-confidence 0.5", "--transcribe"),
        ("talk.wav -o new --lang de", "--lang needs the clips' text"),
        ("talk.wav -o new --transcribe wav2vec2 --lang de", "Set --lang to one of: en."),
        ("talk.wav -o new --loudness 23", "--loudness must be from -60 to -5"),
        ("talk.wav -o new --resample 22", "--resample must be"),
        ("- -o new", "read twice"),
        ("out/manifest.jsonl -o out --overwrite", "also an input"),
        ("out/clips -o out --overwrite", "where the clips go"),
    ],
)
def test_wrong_usage_changes_nothing(run, arguments, message):
    write_talk(Path("talk.wav"), [0.2, 1.5])
    run("split", "talk.wav", "-o", "out")
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    assert message in run("split", *arguments.split(), status=2).err
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before


def test_a_full_disk_ends_the_run_at_once_and_leaves_no_part_of_a_recording(run, monkeypatch):
    for name in "abc":
        write_talk(Path(f"in/{name}.wav"), TALK[:5])
    written = []

    def write_bytes(path, data, real=Path.write_bytes):
        written.append(path)
        if len(written) > 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_bytes)
        messages = run("split", "in", "-o", "out", "-j1", status=1).err
    assert "No space left" in messages
    assert "1 of 3 files" in messages
    assert (len(written), len(clip_files())) == (4, 2)
    run("split", "in", "-o", "out", "-j1", "--resume")
    assert clip_files() == listed_files()
    assert len(manifest()) == 6
