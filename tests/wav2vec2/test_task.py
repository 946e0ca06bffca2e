"""The methods and the exported graph, on a small XLSR-like model with random weights."""

import itertools
import json
import shutil
import subprocess
import sys
import tracemalloc
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import speechzoo
from speechzoo.audio import WavWriter, builtin_speech
from speechzoo.errors import DownloadError, ProviderError
from speechzoo.tasks.silero_vad.task import SileroVad
from speechzoo.tasks.transcription.transcript import Transcript
from speechzoo_conversion.wav2vec2.reference import Reference
from tests.audio.mixtures import Studio

pytestmark = pytest.mark.slow

RATE = 16000


@pytest.fixture(scope="module")
def original(xlsr):
    return Reference(xlsr)


def times(transcript):
    return np.array([(word.start, word.end) for word in transcript.words])


def test_the_export_was_compared_with_the_original(stt):
    report = stt.bundle.report()
    assert (report.passed, report.evidence) == (True, "original")
    assert {item.quantity for item in report.summary} == set(report.tolerances)


def test_each_transcript_of_a_batch_is_the_originals(stt, original, speech):
    clips = [speech, speech[9000:30000]]
    for clip, transcript in zip(clips, stt.transcribe_batch(clips, RATE), strict=True):
        expected = original.decode([original.probabilities(clip)])
        assert [transcript.text] == expected["text"]
        np.testing.assert_allclose(times(transcript), expected["word_times"], 0, 1e-9)
        assert len(transcript.words) > 1 and 0 < transcript.confidence < 1


@given(st.lists(st.integers(400, 6000), min_size=1, max_size=3))
def test_a_padded_batch_equals_the_original_on_its_items_alone(stt, original, speech, lengths):
    batch = np.full((len(lengths), max(lengths)), np.nan, np.float32)
    for row, length in enumerate(lengths):
        batch[row, :length] = speech[9000 * (row + 1) :][:length]
    together = stt.graph().run(waveform=batch, lengths=lengths)
    for row, length in enumerate(lengths):
        alone = original.probabilities(batch[row, :length])
        assert together["frame_lengths"][row] == len(alone)
        np.testing.assert_allclose(together["probabilities"][row, : len(alone)], alone, 0, 1e-4)
        assert not together["probabilities"][row, len(alone) :].any()


def test_an_item_too_short_for_a_frame_has_none(stt, speech):
    batch = speech[9000:11000].reshape(2, 1000)
    result = stt.graph().run(waveform=batch, lengths=[0, 1000])
    assert result["frame_lengths"].tolist() == [0, 2]
    assert not result["probabilities"][0].any() and np.isfinite(result["probabilities"]).all()


def test_other_rates_are_resampled(stt, speech):
    assert stt.transcribe(builtin_speech()) == stt.transcribe(speech, RATE)


def test_a_stretch_keeps_the_recordings_times(stt, speech):
    alone = stt.transcribe(speech[2 * RATE : 5 * RATE], RATE)
    stretch = stt.transcribe({"array": speech, "sample_rate": RATE}, start=2, end=5)
    assert stretch.text == alone.text
    np.testing.assert_allclose(times(stretch), times(alone) + 2, 0, 1e-9)


def test_a_clip_too_short_for_one_frame(stt, speech):
    with pytest.raises(speechzoo.AudioError, match=r"lasts 20 ms.*one frame takes 25 ms"):
        stt.probabilities(speech[9000:9320], RATE)


@pytest.mark.parametrize("seconds", [2, 70])
def test_silence_has_no_words(stt, seconds):
    with pytest.warns(speechzoo.SpeechZooWarning, match="No speech was found"):
        assert stt.transcribe(np.zeros(seconds * RATE), RATE) == Transcript("", [])


@pytest.mark.parametrize("max_piece", [1, 121, float("nan"), "30", None])
def test_the_longest_piece_has_limits(stt, speech, max_piece):
    with pytest.raises(speechzoo.InputError, match="`max_piece` must be from 5 to 120"):
        stt.transcribe(speech, RATE, max_piece=max_piece)


def test_clips_between_silences_give_the_words_that_they_give_alone(stt, speech):
    clip = speech + np.float32(0.001)  # so that it has no digital silence of its own
    click, gap = np.ones(100, np.float32), np.zeros(20 * RATE, np.float32)
    joined = stt.transcribe(np.concatenate([gap, clip, gap, click, gap, clip]), RATE)
    alone = stt.transcribe(clip, RATE)
    assert joined.text == f"{alone.text} {alone.text}"
    second = 60 + (len(clip) + len(click)) / RATE
    expected = np.concatenate([times(alone) + 20, times(alone) + second])
    np.testing.assert_allclose(times(joined), expected, 0, 0.011)


@pytest.mark.parametrize("noise", [1e-4, 0.1], ids=["clean", "noisy"])
def test_memory_does_not_grow_with_length(stt, speech, tmp_path, noise):
    noisy = speech + np.random.default_rng(0).normal(0, noise, len(speech)).astype(np.float32)

    def words_and_peak(repeats):
        with WavWriter(tmp_path / f"{repeats}.wav", RATE) as writer:
            for _ in range(repeats):
                writer.write(noisy)
        tracemalloc.start()
        try:
            words = stt.transcribe(tmp_path / f"{repeats}.wav", max_piece=10).words
            return words, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    _, short_peak = words_and_peak(20)
    words, long_peak = words_and_peak(60)  # five minutes more: 20 MB as float32
    assert long_peak - short_peak < 4e6
    assert all(a.start < a.end <= b.start + 0.011 for a, b in itertools.pairwise(words))
    assert 59 * len(speech) / RATE < words[-1].end <= 60 * len(speech) / RATE


def test_the_bundle_carries_the_vad_and_its_licence(stt):
    assert list(stt.bundle.manifest.graphs) == ["model", "vad"]
    assert "Silero Team" in stt.bundle.path("LICENSE-vad.txt").read_text()


@pytest.fixture(scope="module")
def early(stt, tmp_path_factory):
    """As the first releases wrote it: with no VAD, and with special tokens spelled out."""
    folder = shutil.copytree(stt.bundle.folder, tmp_path_factory.mktemp("early") / "bundle")
    manifest = json.loads((folder / "manifest.json").read_text())
    settings = manifest["settings"]
    del settings["vad"], manifest["graphs"]["vad"], manifest["files"]["vad.onnx"]
    settings["spellings"][-2:] = ["<s>", "</s>"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "vad.onnx").unlink()
    return speechzoo.load(folder, threads=1)


def test_a_bundle_with_no_vad_gives_no_words_for_music(stt, early, speech):
    music = Studio([], RATE, 8, seed=0).music().mean(axis=0)
    audio = np.concatenate([music, speech]).astype(np.float32)
    transcript = early.transcribe(audio, RATE)
    assert transcript == stt.transcribe(audio, RATE)
    assert transcript.words[0].start > 7


def test_the_borrowed_vad_is_prepared_amid_a_batch(early, tmp_path, monkeypatch):
    for name in "abc":
        shutil.copy(builtin_speech(), tmp_path / f"{name}.flac")
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / ".cache"))
    command = [sys.executable, "-m", "speechzoo", "transcribe", tmp_path, "--format", "jsonl"]
    command += ["--model", early.bundle.folder, "--jobs", "1"]
    result = subprocess.run(command, capture_output=True, check=True, timeout=300)
    texts = [json.loads(line)["text"] for line in result.stdout.splitlines()]
    assert len(texts) == 3 and all(texts)


def test_offline_it_finds_speech_by_its_level(stt, early, speech, monkeypatch):
    early = speechzoo.load(early.bundle.folder, threads=1)
    monkeypatch.setattr(SileroVad, "load", Mock(side_effect=DownloadError("offline")))
    with pytest.warns(speechzoo.SpeechZooWarning, match="no VAD.*Export it again"):
        assert early.transcribe(speech, RATE) == stt.transcribe(speech, RATE)
    hiss = np.random.default_rng(0).normal(0, 1e-5, 40 * RATE)
    words = early.transcribe(np.concatenate([hiss, speech / 100, hiss]), RATE).words
    assert 39 <= words[0].start < 42 and 46 < words[-1].end <= 49


@pytest.mark.parametrize("bundle", ["stt", "early"])
def test_a_blank_from_fairseq_writes_nothing(request, bundle, speech, monkeypatch):
    model = request.getfixturevalue(bundle)
    letter = next(each for each in model.settings.spellings if each.isalpha())
    frames = [model.labels.index(label) for label in ("<s>", letter, "<s>", letter, "</s>")]
    monkeypatch.setattr(model, "_run", lambda _: np.eye(len(model.labels))[frames])
    assert model.transcribe(speech, RATE).text == 2 * letter


def test_on_a_gpu_the_vad_inside_must_pass_too(stt, gpu):
    speechzoo.load(stt.bundle.folder, threads=1, providers="cuda")
    gpu.wrong.add("vad")
    with pytest.raises(ProviderError, match="trusted: vad on"):
        speechzoo.load(stt.bundle.folder, threads=1, providers="cuda")
