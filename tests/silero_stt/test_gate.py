"""The decoder is inside the export gate, and Silero's own decoder is the judge."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.bundle.parity import replay
from speechzoo.records import plain
from speechzoo.tasks.silero_stt import decoder, task
from speechzoo.tasks.silero_stt.task import SileroStt
from speechzoo_conversion.silero_stt import converter, probes
from speechzoo_conversion.silero_stt.reference import Reference
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.recipes import compose_jobs
from tests.silero_stt.builders import LABELS

pytestmark = pytest.mark.slow


def failures(stt):
    return {deviation.quantity for deviation in replay(stt) if not deviation.passed}


def test_the_gate_compares_transcripts(stt):
    found = {deviation.quantity: deviation.value for deviation in replay(stt)}
    assert (found["text"], found["words"], found["decoded"]) == (0, 0, 0)


@pytest.mark.parametrize(("name", "value"), [("REPEAT", "3"), ("BLANK", "-"), ("_GROWTH", 1.0)])
def test_a_wrong_decoder_fails_it(stt, monkeypatch, name, value):
    monkeypatch.setattr(decoder, name, value)
    assert "decoded" in failures(stt)


def test_a_wrong_frame_rate_fails_it(stt, monkeypatch):
    def stretched(labels, best, seconds, **options):
        return decoder.decode(labels, best, seconds * 1.02, **options)

    monkeypatch.setattr(task, "decode", stretched)
    assert "words" in failures(stt)


def test_a_task_that_drops_the_audio_fails_it(stt, monkeypatch):
    monkeypatch.setattr(SileroStt, "_decode", lambda *_: decoder.decode(LABELS, [0], 1))
    assert failures(stt) == {"text", "words"}


@pytest.fixture(scope="module")
def original(checkpoint):
    return Reference(checkpoint)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(["_", "a", "th", "2", " "]), min_size=1, max_size=30))
def test_any_labels_decode_as_in_sileros_own_decoder(original, frames):
    best, seconds = [LABELS.index(label) for label in frames], 0.04 * len(frames)
    transcript = decoder.decode(LABELS, best, seconds)
    words = [(word.text, word.start, word.end) for word in transcript.words]
    assert (transcript.text, words) == original.decode(best, seconds)


def test_without_sileros_package_the_report_says_what_was_left_out(checkpoint, monkeypatch, caplog):
    for module in (converter, probes):
        monkeypatch.setattr(module, "has_decoder", lambda labels: False)
    [job] = compose_jobs(["model=silero_stt", f"checkpoint={checkpoint}"])
    conversion = convert(job).conversion
    assert "not compared" in conversion.notes["decoder"]
    assert ".[reference]" in caplog.text
    calls = {probe.call for probe in probes.probes(plain(conversion.settings))}
    assert calls == {"probabilities", "best_labels", "vad"}
