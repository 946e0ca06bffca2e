"""The methods and the command, on a network of random weights."""

import itertools
import json

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

import speechzoo
from speechzoo.bundle.folder import Bundle
from speechzoo.errors import AudioError, OptionError
from speechzoo.tasks.whisper.decoding import Draft, decode
from speechzoo.tasks.whisper.steps import Encoded
from tests.hub.builders import run_snippets
from tests.transcription.builders import hiss, music

pytestmark = pytest.mark.slow
RATE = 16000


def test_a_batch_gives_each_window_the_text_that_it_has_alone(stt, speech):
    """Each has a limit of its own, so that they leave the batch at different steps."""

    def written(clips, limits):
        prompt = stt.settings.prompt("de", translate=False)
        drafts = [Draft(replace(stt.settings, max_tokens=n), prompt, 50, False) for n in limits]
        decode(stt.graph("decoder"), Encoded.of(stt.graph("encoder"), clips), drafts)
        return drafts

    clips, limits = [speech[:RATE], speech, speech[RATE : 3 * RATE]], [12, 8, 20]
    for clip, limit, together in zip(clips, limits, written(clips, limits), strict=True):
        [alone] = written([clip], [limit])
        assert together.tokens == alone.tokens
        np.testing.assert_allclose(together.alignment, alone.alignment, atol=1e-4)


def test_a_forced_timestamp_is_chosen_from_exact_logits(stt, speech):
    decoder, special = stt.graph("decoder"), stt.settings.tokens

    class Exact:
        def run(self, wanted, **arrays):
            return decoder.run(wanted=np.arange(special.first_timestamp + 401), **arrays)

    audio = Encoded.of(stt.graph("encoder"), [speech])
    prompt = stt.settings.prompt("de", translate=False, timestamps=True)
    ours, exact = (Draft(stt.settings, prompt, 380) for _ in range(2))
    decode(decoder, audio, [ours])
    decode(Exact(), audio, [exact])
    assert ours.tokens == exact.tokens
    assert ours.probabilities[0] == pytest.approx(exact.probabilities[0], rel=1e-5)


def test_words_lie_in_the_speech_on_the_recordings_clock(stt, speech):
    audio = np.concatenate([hiss(5), speech, music(6), speech, np.zeros(9 * RATE)])
    transcript = stt.transcribe(audio, RATE, start=2)
    assert transcript.words and transcript == stt.transcribe(audio, RATE, start=2)
    assert transcript.text == " ".join(word.text for word in transcript.words)
    for word in transcript.words:
        assert 5 <= word.start <= word.end <= 12.7 or 18.5 <= word.start <= word.end <= 26.3
        assert 0 <= word.confidence <= 1
    assert all(a.end <= b.start for a, b in itertools.pairwise(transcript.words))


@pytest.mark.parametrize("sound", [np.zeros(RATE), hiss(3, 0.1), music(8), np.ones(1) / 2])
def test_what_is_no_speech_has_no_words_and_no_language(stt, sound):
    with pytest.warns(speechzoo.SpeechZooWarning, match="No speech"):
        transcript = stt.transcribe(sound, RATE)
    assert (transcript.text, transcript.words, transcript.language) == ("", [], None)


def test_the_language_and_the_task_reach_the_decoder(stt, speech):
    choices = [{"language": "de"}, {"language": "ja"}, {"language": "ja", "translate": True}]
    decodings = [stt.decode(speech, RATE, **choice) for choice in choices]
    assert [each.transcript.language for each in decodings] == ["de", "ja", "ja"]
    assert len({tuple((w.text, w.confidence) for w in d.transcript.words) for d in decodings}) == 3
    assert stt.transcribe_batch([speech], RATE, language="ja")[0].language == "ja"


def test_an_early_bundle_is_not_told_which_logits_are_wanted(stt, speech):
    decoder = stt.graph("decoder")

    class Early:
        def run(self, **arrays):
            return decoder.run(wanted=np.int64([]), **arrays)

    manifest = stt.bundle.manifest
    info = manifest.graphs["decoder"]
    graphs = manifest.graphs | {"decoder": replace(info, inputs=info.inputs[:-1])}
    bundle = Bundle(stt.bundle.folder, replace(manifest, graphs=graphs))
    early = speechzoo.Whisper(bundle, lambda g: Early() if g == "decoder" else stt.graph(g))
    tokens = [model.decode(speech, RATE, language="de").tokens for model in (early, stt)]
    assert tokens[0] == tokens[1]


def test_refusals(stt, speech):
    with pytest.raises(OptionError, match=r"'fr'.*one of: de, en, ja"):
        stt.transcribe(speech, RATE, language="fr")
    with pytest.raises(AudioError, match="Use transcribe"):
        stt.decode(np.tile(speech, 2), RATE)


def test_the_command_gives_the_language_in_json(stt, cli, speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", speech, RATE, "FLOAT")
    model = ["--model", stt.bundle.folder, "--threads", 1]
    result = cli("transcribe", tmp_path / "a.wav", *model, "--lang=de", "--translate", "-f", "json")
    row = json.loads(result.stdout)
    expected = stt.transcribe(speech, RATE, language="de", translate=True)
    assert (row["language"], row["text"]) == ("de", expected.text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--lang german", "whisper_base does not list the language 'german'. Set --lang to one"),
        ("--lang de --model wav2vec2", "Set --lang to one of: en."),
        ("--translate --model wav2vec2", "wav2vec2 cannot translate. Leave --translate out"),
    ],
)
def test_wrong_usage_is_refused_before_any_download(cli, options, message):
    result = cli("transcribe", speechzoo.audio.builtin_speech(), *options.split())
    assert result.returncode == 2 and message in " ".join(result.stderr.split())


def test_both_snippets_of_the_card_run(stt, speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "onnx_exports").symlink_to(stt.bundle.folder.parent)
    soundfile.write("speech.wav", speech, RATE, "FLOAT")
    first, bare = run_snippets(stt.bundle.path("README.md").read_text("utf-8"))
    assert stt.transcribe("speech.wav").text in first["stdout"]
    assert bare["stdout"].strip() == stt.decode("speech.wav", language="en").transcript.text
