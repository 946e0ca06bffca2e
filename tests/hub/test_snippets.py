"""Each family's bundle goes to the Hub, and both snippets of its card run from there."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import speechzoo
from speechzoo.bundle.folder import Bundle
from tests.audio.builders import speech
from tests.hub.builders import REPO, editing, run_snippets
from tests.nisqa import builders as nisqa
from tests.silero_stt.builders import random_checkpoint
from tests.stanza import builders as stanza
from tests.vocos import builders as vocos

pytestmark = pytest.mark.slow


@pytest.fixture
def snippets(hub, publish):
    soundfile.write("speech.wav", speech(22050), 22050)
    Path("text.txt").write_text("The dogs bark.", "utf-8")

    def run(folder):
        assert publish(folder=folder).status == 0
        first, *bare = run_snippets(hub.repositories[REPO].files["README.md"].decode())
        assert first["stdout"] and all(each["stdout"] and "speechzoo" not in each for each in bare)
        return speechzoo.load(folder), first, *bare

    return run


def test_nisqa(snippets, export, command, tmp_path):
    small = {"cnn_model": "dff", "cnn_fc_out_h": 16} | nisqa.attention(size=16, layers=1)
    checkpoint = nisqa.checkpoint(tmp_path / "own.tar", ms_sr=16000, **small)
    resampling = export("model=nisqa_custom", f"checkpoint={checkpoint}")
    # The released models take audio at its own rate: the same graph, without that setting.
    native = shutil.copytree(resampling, tmp_path / "native")
    with editing(native) as manifest:
        manifest["settings"]["resample_to"] = None
    with editing(native, "report.json") as report:
        report["fingerprint"] = Bundle.open(native).manifest.fingerprint

    for folder, rate in ((native, 22050), (resampling, 16000)):
        local, first, bare = snippets(folder)
        expected = local.score("speech.wav")
        assert first["stdout"] == f"{expected}\n"
        assert bare["inputs"]["sample_rate"] == rate
        values = [getattr(expected, name) for name in local.outputs]
        assert bare["scores"][0] == pytest.approx(values, abs=1e-3)

    score = "score", "speech.wav", "--format", "csv", "--model"
    hosted = command(*score, REPO, "--revision", "main").out
    assert "speech.wav" in hosted and hosted == command(*score, resampling).out


def test_silero_vad(snippets, export, command):
    local, first, bare = snippets(export("model=silero_vad"))
    assert command("info", REPO).status == command("check", REPO).status == 0
    assert first["segment"] == local.detect("speech.wav")[-1]
    assert bare["probabilities"][0] == pytest.approx(local.probabilities("speech.wav"), abs=1e-3)


def test_silero_stt(snippets, export, tmp_path):
    local, first, bare = snippets(
        export("model=silero_stt", f"checkpoint={random_checkpoint(tmp_path / 'a.jit')}")
    )
    assert first["stdout"] == f"{local.transcribe('speech.wav').text}\n"
    np.testing.assert_allclose(
        bare["probabilities"][0], local.probabilities("speech.wav"), atol=1e-3
    )


def test_vocos_on_mel_features(snippets, export, tmp_path):
    checkpoint = vocos.write_checkpoint(tmp_path / "own", vocos.mel_config(dim=16, layers=1))
    local, first, bare = snippets(export("model=vocos", f"checkpoint={checkpoint}"))
    np.testing.assert_allclose(first["audio"], local.resynthesize("speech.wav"), atol=1e-5)
    np.testing.assert_allclose(bare["waveform"], local.decode(bare["features"]), atol=1e-5)


def test_vocos_on_codes(snippets, export, tmp_path):
    checkpoint = vocos.write_checkpoint(tmp_path / "own", vocos.encodec_config(dim=16, layers=1))
    _, first, bare = snippets(export("model=vocos_custom", f"checkpoint={checkpoint}"))
    np.testing.assert_allclose(bare["waveform"][0], first["audio"], atol=1e-5)


def test_stanza_says_that_its_text_handling_needs_the_package(snippets, export, tmp_path):
    folder = stanza.resources(tmp_path / "own", mwt=None, pos=None, lemma=None)
    bundle = export("model=stanza", f"checkpoint={folder}")
    card = (bundle / "README.md").read_text("utf-8")
    assert "need the speechzoo package.\n\n## " in card and "InferenceSession" not in card
    local, first = snippets(bundle)
    assert first["stdout"] == f"{local.annotate('The dogs bark.').to_conllu()}\n"
