"""The ready models on the released weights, which are downloaded, against OpenAI's package."""

import itertools

import numpy as np
import pytest

import speechzoo
from speechzoo.audio import WavWriter, read_audio, resample
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.bundle.parity import compare
from speechzoo.bundle.session import OnnxBackend
from speechzoo.originals.fetching import fetch
from speechzoo.probes import Probe
from speechzoo.subtitles import to_srt
from speechzoo.tasks.transcription import count_errors
from speechzoo.tasks.transcription.error_rates import ErrorCounts
from speechzoo.tasks.transcription.transcript import text_of
from speechzoo.tasks.whisper.steps import Encoded, Steps
from tests.integration.environments import python_environment
from tests.integration.test_runtimes import OLDEST
from tests.transcription.builders import hiss, music
from tests.whisper.original import Original

pytestmark = pytest.mark.integration

RATE = 16000
DERIVED = ("deg_", "edge_")


class Counted:
    """A graph that counts the rows that it runs, and does not run the same input twice running."""

    def __init__(self, graph):
        self.graph, self.rows, self.last = graph, 0, (None, None)

    def run(self, **arrays):
        self.rows += len(arrays.get("tokens", [0]))
        if "waveform" not in arrays:
            return self.graph.run(**arrays)
        if not np.array_equal(arrays["waveform"], self.last[0]):
            self.last = arrays["waveform"], self.graph.run(**arrays)
        return self.last[1]


def load(name):
    bundle = speechzoo.load(name).bundle
    backend = OnnxBackend(bundle, 1, tune=speechzoo.Whisper.tune_session)
    return speechzoo.Whisper(bundle, lambda g: backend(g) if g == "vad" else Counted(backend(g)))


@pytest.fixture(scope="module")
def tiny():
    return load("whisper_tiny")


@pytest.fixture(scope="module")
def base():
    return load("whisper_base")


def read(path):
    audio = read_audio(path)
    return resample(audio.samples, audio.sample_rate, RATE)


@pytest.fixture(scope="module")
def clips(test_data):
    return {path.name: read(path) for path in sorted((test_data / "speech").glob("*_*"))}


@pytest.fixture(scope="module")
def recorded(clips):
    return {name: clip for name, clip in clips.items() if not name.startswith(DERIVED)}


@pytest.fixture(scope="module")
def alone(tiny, recorded):
    return {name: tiny.transcribe(clip, RATE) for name, clip in recorded.items()}


def times_by_letter(words):
    """When the word of each letter starts and ends. The original cuts words at punctuation too."""
    return [(start, end) for text, start, end in words for letter in text if letter.isalnum()]


@pytest.mark.parametrize("size", ["tiny", "base"])
def test_every_clip_that_fits_a_window(request, clips, size):
    model = request.getfixturevalue(size)
    original = Original(fetch(Blueprint.named(f"whisper_{size}").original).parent, size)
    fitting = {name: clip for name, clip in clips.items() if len(clip) <= 30 * RATE}
    assert len(fitting) == 32
    for name, clip in fitting.items():
        language, tokens, logits, words = original.answers(clip)
        ours = model.decode(clip, RATE)
        assert (ours.transcript.language, ours.tokens[:224]) == (language, tokens), name

        steps = Steps(model.graph("decoder"), Encoded.of(model.graph("encoder"), [clip]))
        prompt = model.settings.prompt(language, translate=False)
        written = [prompt, *([token] for token in tokens)]
        for new, expected in zip(written, logits[3:-1], strict=True):
            # The likeliest tokens' logits must be exact though they are not asked for.
            [found], _ = steps.take([new], np.flatnonzero(expected < np.sort(expected)[-8]))
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3, err_msg=name)

        theirs = times_by_letter((word.word, word.start, word.end) for word in words)
        for word in ours.transcript.words:
            count = sum(map(str.isalnum, word.text))
            expected, theirs = (theirs[0][0], theirs[count - 1][1]), theirs[count:]
            assert (word.start, word.end) == pytest.approx(expected, abs=0.0401), name
        assert not theirs, name
        if not name.startswith(DERIVED) and np.ptp(clip) > 0.2:  # A softer one is lifted first.
            assert model.transcribe(clip, RATE).text == ours.transcript.text, name


def test_a_ragged_batch_equals_its_items_alone(tiny, recorded):
    clips = list(recorded.values())[:3]
    lengths = list(map(len, clips))
    padded = np.stack([np.pad(clip, (0, max(lengths) - len(clip)), "wrap") for clip in clips])
    encoder, decoder = tiny.graph("encoder").graph, tiny.graph("decoder")
    prompt = tiny.settings.prompt("en", translate=False)
    together = Steps(decoder, Encoded(encoder.run(waveform=padded, lengths=lengths)))
    wanted = range(51865)
    for clip, logits in zip(clips, together.take([prompt] * 3, wanted)[0], strict=True):
        [alone], _ = Steps(decoder, Encoded.of(encoder, [clip])).take([prompt], wanted)
        np.testing.assert_allclose(logits, alone, rtol=0, atol=1e-4)


def test_twenty_minutes_give_the_words_of_their_clips(tiny, recorded, alone, tmp_path):
    random = np.random.default_rng(0)
    gaps = itertools.cycle([lambda s: np.zeros(round(s * RATE)), hiss, music])
    names, spans, position = [], [], 0
    with WavWriter(tmp_path / "joined.wav", RATE, subtype="FLOAT") as writer:
        while position < 20 * 60 * RATE:
            for name in random.permutation(list(recorded)):
                clip, gap = recorded[name], next(gaps)(random.uniform(1, 12))
                writer.write(np.concatenate([clip, gap]).astype(np.float32))
                names.append(name)
                spans.append((position / RATE, (position + len(clip)) / RATE))
                position += len(clip) + len(gap)
    transcript = tiny.transcribe(tmp_path / "joined.wav")

    heard = [
        [w for w in transcript.words if start <= w.end and w.start <= end] for start, end in spans
    ]
    errors = [
        count_errors(alone[n].text, text_of(words)) for n, words in zip(names, heard, strict=True)
    ]
    total = sum(errors, ErrorCounts())
    assert total.words > 1000 and total.wer <= 0.03
    assert all(heard), "a clip was lost"
    for word in transcript.words:  # A word may reach 0.25 s beyond what the VAD takes for speech.
        assert any(start - 0.35 <= word.end and word.start <= end + 0.35 for start, end in spans)
    assert transcript.text.count("キャンプ") == names.count("cv_ja_32k.mp3")


def test_a_looped_sentence_is_all_kept_for_at_most_twice_the_work(base, clips, recorded):
    def transcribe(audio):
        graphs = base.graph("encoder"), base.graph("decoder")
        before = [graph.rows for graph in graphs]
        text = base.transcribe(audio, RATE).text
        return text, np.subtract([graph.rows for graph in graphs], before)

    looped = clips["edge_longest_16k.flac"]
    books = [clip for name, clip in recorded.items() if name.startswith(("libri", "lj_"))]
    text, work = transcribe(looped)
    _, usual_work = transcribe(np.concatenate(books)[: len(looped)])
    assert (text.count("He began"), text.count("the curtain on the left")) == (11, 10)
    assert (work <= 2 * usual_work).all()


def test_a_short_phrase_that_repeats_is_counted(tiny, recorded):
    phrase = np.pad(recorded["vctk_b_48k.wav"], (0, 3000))
    assert tiny.transcribe(np.tile(phrase, 8), RATE).text.count("Stella") == 8


def test_german_is_written_as_german_or_translated(base, cases, cli):
    german = cases / "defaults/speech/german.flac"
    assert "die Geschichte der" in cli("transcribe", german, "--threads", 1).stdout
    translated = base.transcribe(german, translate=True)
    assert translated.language == "de" and "the history of" in translated.text


@pytest.mark.parametrize("wrong", ["en", "fr"])
def test_a_wrong_language_is_obeyed_with_a_warning(base, cases, wrong):
    with pytest.warns(speechzoo.SpeechZooWarning, match=f"like 'de', not '{wrong}'"):
        transcript = base.transcribe(cases / "defaults/speech/german.flac", language=wrong)
    assert transcript.language == wrong and "die Geschichte der" not in transcript.text


@pytest.mark.filterwarnings("error::speechzoo.SpeechZooWarning")
def test_a_foreign_passage_gives_no_warning(tiny, recorded, cases):
    english, german = recorded["libri_2412_16k.flac"], read(cases / "defaults/speech/german.flac")
    audio = np.concatenate([english, np.zeros(3 * RATE), german])
    assert "native country" in tiny.transcribe(audio, RATE, language="en").text


def test_a_change_of_language_is_followed_within_one_clip(base, recorded, cases):
    english, german = recorded["libri_61_16k.flac"], read(cases / "defaults/speech/german.flac")
    transcript = base.transcribe(np.concatenate([english, german, english]), RATE)
    assert transcript.language == "en" and transcript.text.count("the curtain") == 2
    assert "die Geschichte der" in transcript.text


def test_japanese_has_words_and_cues(tiny, recorded):
    transcript = tiny.transcribe(recorded["cv_ja_32k.mp3"], RATE)
    assert transcript.language == "ja" and len(transcript.words) > 10
    assert "".join(word.text for word in transcript.words) == transcript.text
    lines = [line for cue in to_srt(transcript).split("\n\n") for line in cue.splitlines()[2:]]
    assert "".join(lines) == transcript.text and max(map(len, lines)) <= 21


def test_int8_changes_at_most_one_word_in_a_hundred(base, recorded):
    """As in an export's gate, a change of case or punctuation counts.

    The last bits decide a few doubted words, so three trials that differ in those count together.
    """
    int8 = speechzoo.load("whisper_base_int8", threads=1)
    clips = list(recorded.values())
    trials = [clip * np.float32(gain) for gain in (1, 1 + 2e-7, 1 - 2e-7) for clip in clips]
    tolerances = int8.bundle.manifest.recipe.tolerances_at("int8")
    expected = base.observe(Probe("recorded", "decode", {"audio": clips}))
    assert len(expected["words"]) > 240 and tolerances["words"].limit == 0.01
    probe = Probe("trials", "decode", {"audio": trials})
    case = probe, {name: 3 * expected[name] for name in ("words", "language")}
    assert not [str(each) for each in compare(int8, [case], tolerances) if not each.passed]


@pytest.mark.usefixtures("tiny")  # for its download
def test_the_oldest_onnxruntime_fills_both_precisions(tmp_path):
    oldest = python_environment(f"onnxruntime=={OLDEST}", "numpy<2", source=True)
    weights = fetch(Blueprint.named("whisper_tiny").original)
    places = {"SPEECHZOO_CACHE": str(tmp_path), "SPEECHZOO_CHECKPOINTS": str(weights.parents[2])}
    for name in ("whisper_tiny", "whisper_tiny_int8"):
        arguments = ["transcribe", speechzoo.audio.builtin_speech(), "--model", name]
        assert (
            "nobody ever spoke" in oldest.python("-m", "speechzoo", *arguments, env=places).stdout
        )
