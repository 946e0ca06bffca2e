"""The ready models on the released weights, which are downloaded, against transformers."""

import functools
import itertools
import json
import re

import numpy as np
import pytest

import speechzoo
from speechzoo.audio import WavWriter, read_audio, resample
from speechzoo.bundle.parity import compare, judged_cases, replay
from speechzoo.bundle.session import OnnxBackend
from speechzoo.probes import Probe
from speechzoo.records import to_builtins
from speechzoo.subtitles import to_vtt
from speechzoo.tasks.transcription import count_errors
from speechzoo.tasks.wav2vec2.greedy import decode
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.wav2vec2.reference import Reference
from speechzoo_pipeline.recipes import compose_jobs
from tests.integration.environments import python_environment
from tests.integration.test_runtimes import OLDEST, failures
from tests.integration.web_runtime import load_on_web
from tests.transcription.builders import hiss, music

pytestmark = pytest.mark.integration

RATE = 16000
DERIVED = ("deg_", "edge_")
AUDIOBOOKS = ("libri", "lj_", "hifitts")


def remembering(function):
    """The models are deterministic and slow, so each distinct waveform runs once."""
    results = {}

    def call(**arrays):
        key = tuple(np.asarray(array).tobytes() for array in arrays.values())
        if key not in results:
            results[key] = function(**arrays)
        return results[key]

    return call


@pytest.fixture(scope="module")
def stt():
    bundle = speechzoo.load("wav2vec2", threads=1).bundle
    model = speechzoo.Wav2Vec2(bundle, OnnxBackend(bundle, 1, tune=speechzoo.Wav2Vec2.tune_session))
    model.graph().run = remembering(model.graph().run)
    return model


@pytest.fixture(scope="module")
def job():
    return compose_jobs(["model=wav2vec2"])[0]


@pytest.fixture(scope="module")
def conversion(job):
    return job.part("converter")(Sources("wav2vec2", job.recipe.source.files))


@pytest.fixture(scope="module")
def clips(test_data):
    """Every English clip, at 16 kHz."""
    paths = sorted((test_data / "speech").glob("*_*"))
    audios = {path.name: read_audio(path) for path in paths if not path.name.startswith("cv_ja")}
    assert len(audios) == 32
    return {name: resample(a.samples, a.sample_rate, RATE) for name, a in audios.items()}


@pytest.fixture(scope="module")
def original(conversion):
    return Reference(conversion.original)


@pytest.fixture(scope="module")
def expected(original, clips):
    """`expected(name)`: the original's probabilities for that clip alone."""
    return functools.cache(lambda name: original.probabilities(clips[name]))


def recorded(clips):
    return [name for name in clips if not name.startswith(DERIVED)]


def test_the_blueprint_states_what_the_released_files_do(job, conversion):
    stated = job.part("blueprint")()
    assert json.dumps(stated.hyperparameters) == json.dumps(conversion.hyperparameters)
    assert to_builtins(stated.settings) == to_builtins(conversion.settings)


def test_int8_changes_at_most_one_recorded_word_in_a_hundred(job, original, clips, expected):
    names = recorded(clips)
    inputs = {"audio": [clips[name] for name in names], "sample_rate": RATE}
    case = Probe("recorded", "transcribe_batch", inputs), original.decode([*map(expected, names)])
    cases = judged_cases([case], job.recipe, "int8")
    [words] = compare(speechzoo.load("wav2vec2_int8", threads=1), cases, job.tolerances("int8"))
    assert words.limit == 0.01 and words.passed, str(words)


def test_an_int8_item_is_untouched_by_its_neighbours_and_its_padding(clips):
    """Bit for bit, since rounding to 8 bits would magnify any trace of them."""
    graph = speechzoo.load("wav2vec2_int8", threads=1).graph()
    speech, length = clips["libri_61_16k.flac"], 35_001
    alone = graph.run(waveform=[np.pad(speech[:length], (0, 999))], lengths=[length])
    batch = graph.run(waveform=speech[:72_000].reshape(2, -1), lengths=[length, 36_000])
    np.testing.assert_array_equal(batch["probabilities"][0], alone["probabilities"][0])


@pytest.mark.filterwarnings("ignore:.*(digital silence|No speech)")
@pytest.mark.parametrize("derived", [False, True], ids=["recorded", "derived"])
def test_every_clip_alone(stt, original, clips, expected, derived):
    for name in (name for name in clips if name.startswith(DERIVED) == derived):
        difference = np.abs(stt.probabilities(clips[name], RATE) - expected(name)).max()
        assert difference < 2e-3, name
        transcript = stt.transcribe(clips[name], RATE, max_piece=60)
        assert [transcript.text] == original.decode([expected(name)])["text"], name


def test_every_clip_in_a_ragged_batch(stt, original, clips, expected):
    """In fours of like length, since padding takes time. The 52 s loop has no such company."""
    names = sorted(clips, key=lambda name: len(clips[name]))[:-1]
    for group in (names[first : first + 4] for first in range(0, len(names), 4)):
        lengths = [len(clips[name]) for name in group]
        batch = np.stack([np.pad(clips[n], (0, max(lengths) - len(clips[n]))) for n in group])
        result = stt.observe(
            Probe("batch", "padded_batch", {"waveform": batch, "lengths": lengths})
        )
        for name, ours in zip(group, result["probabilities"], strict=True):
            np.testing.assert_allclose(ours, expected(name), 0, 2e-3, err_msg=name)
            transcript = decode(ours, stt.settings.spellings, start=0, step=1, limit=1e9)
            assert [transcript.text] == original.decode([expected(name)])["text"], name


@pytest.mark.parametrize(
    ("prefixes", "gap"), [("", 0.5), (AUDIOBOOKS, 0)], ids=["with_silences", "without_gaps"]
)
def test_twenty_minutes_give_the_words_of_their_clips(stt, clips, tmp_path, prefixes, gap):
    """Without gaps, only clips that the model understands: its guesses change with any context."""
    names = [name for name in recorded(clips) if name.startswith(prefixes)]
    spans, texts, position = [], [], 0
    with WavWriter(tmp_path / "joined.wav", RATE, subtype="FLOAT") as writer:
        for name in itertools.cycle(names):
            # Whole frames, so that the pieces repeat when the clips do.
            filler = round(gap * RATE) + -len(clips[name]) % 320
            writer.write(np.pad(clips[name], (0, filler)))
            spans.append((position / RATE, (position + len(clips[name])) / RATE))
            texts.append(stt.transcribe(clips[name], RATE).text)
            position += len(clips[name]) + filler
            if position > 20 * 60 * RATE:
                break
    transcript = stt.transcribe(tmp_path / "joined.wav")

    errors = count_errors(" ".join(texts), transcript.text)
    assert errors.wer <= 0.01
    assert all(a.start < a.end <= b.start + 0.011 for a, b in itertools.pairwise(transcript.words))
    for word in transcript.words:
        assert any(start - 0.02 <= word.start and word.end <= end + 0.02 for start, end in spans)


@pytest.mark.parametrize(
    "sound", [hiss(3, 1e-4), hiss(3, 0.1), music(8)], ids=["hiss", "loud_hiss", "music"]
)
def test_what_is_no_speech_has_no_words(stt, sound):
    with pytest.warns(speechzoo.SpeechZooWarning, match="No speech"):
        assert stt.transcribe(sound, RATE).text == ""


WIZARD = (
    "HE BEGAN A CONFUSED COMPLAINT AGAINST THE WIZARD WHO HAD VANISHED BEHIND THE CURTAIN ON THE "
    "LEFT"
)
MODERN = "IN BEING COMPARATIVELY MODERN"
PROOF = "AS YOU KNOW AND AS I HAVE GIVEN YOU PROOF I HAVE THE"
READER = "IF THE READER WILL EXCUSE ME I WILL SAY NOTHING OF MY ANTECEDENTS"
WELCOME = "WELCOME BACK TO THE SHOW TO DAY WE ARE TALKING ABOUT THE HISTORY OF THE RAILWAY"
CALL = f"[channel 0] {PROOF} GREATEST ADMIRATION IN THE\n[channel 1] {READER}"


@pytest.mark.parametrize(
    ("case", "text"),
    [
        ("speech/soft_middle.flac", f"{WIZARD} {MODERN} {WIZARD}"),
        ("speech/quiet_speaker.flac", f"{PROOF} GREAT {READER}"),
        ("speech/music_intro.flac", WELCOME),
        ("speech/zero_padded.flac", MODERN),
        ("channels/call.flac", CALL),
        ("timeline/joined.mp3", f"{MODERN} {WIZARD}"),
        ("channels/antiphase.flac", WIZARD),
    ],
)
def test_no_speech_is_lost_and_none_invented(stt, cases, case, text):
    assert stt.transcribe(cases / "defaults" / case).text == text


def test_a_talker_forty_decibels_down_is_heard(stt, clips):
    loud, soft = clips["libri_61_16k.flac"], clips["lj_0002_22k.wav"] / 100
    assert stt.transcribe(np.concatenate([loud, soft]), RATE).text == f"{WIZARD} {MODERN}"


def test_crosstalk_gives_no_words_twice(stt, clips):
    first, second = clips["libri_61_16k.flac"], clips["lj_0002_22k.wav"]
    talkers = np.array([np.r_[first, 0 * second], np.r_[0 * first, second]])
    text = stt.transcribe(talkers + talkers[::-1] / 30, RATE).text
    assert text == f"[channel 0] {WIZARD}\n[channel 1] {MODERN}"


def test_music_between_sentences_has_no_words(stt, clips):
    sentence = clips["lj_0002_22k.wav"]
    audio = np.concatenate([sentence, music(1.6), sentence, music(5)])
    assert stt.transcribe(audio, RATE).text == f"{MODERN} {MODERN}"


def test_a_video_gives_its_default_track_or_the_chosen_one(stt, cases):
    video = cases / "defaults/channels/two_tracks.mkv"
    texts = [stt.transcribe(video, track=track).text for track in (None, 0, 1)]
    assert texts == [MODERN, MODERN, WIZARD]


def test_detected_segments_hold_their_words_after_a_gap(stt, cases):
    video = cases / "defaults/timeline/gap_segments.mkv"
    last = speechzoo.load("silero_vad", threads=1).detect(video)[-1]
    text = stt.transcribe(video, start=last.start, end=last.end).text
    assert text == "THE NARRATIVE WOULD BE TEDIOUS TO HIM AND PAINFUL TO MYSELF"


def cues(stt, path):
    """Each cue's start and end, in seconds."""
    found = re.findall(r"00:00:(\S+) --> 00:00:(\S+)", to_vtt(stt.transcribe(path)))
    return np.array(found, float)


def test_one_word_is_shown_for_a_second(stt, cases):
    (start, end), _ = cues(stt, cases / "defaults/speech/one_word.flac")
    assert end - start == pytest.approx(1)


@pytest.mark.parametrize(("case", "starts"), [("delayed.mp4", [4.96]), ("gap.mkv", [0.34, 7.38])])
def test_cues_keep_the_players_clock(stt, cases, case, starts):
    np.testing.assert_allclose(cues(stt, cases / "defaults/timeline" / case)[:, 0], starts, 0, 0.05)


def test_int8_on_the_oldest_onnxruntime_and_on_the_web():
    """`test_runtimes.py` takes a small float32 model there."""
    folder = speechzoo.load("wav2vec2_int8", threads=1).bundle.folder
    oldest = python_environment(f"onnxruntime=={OLDEST}", "numpy<2", source=True)
    result = oldest.python("-m", "speechzoo", "check", folder, "--json", "--threads", 1)
    assert json.loads(result.stdout)["passed"]
    with load_on_web(folder) as (model, _):
        assert not failures(replay(model))
