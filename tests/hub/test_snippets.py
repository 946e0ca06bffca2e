"""Each family's bundle goes to the Hub, and both snippets of its card run from there."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import speechzoo
from tests.audio.builders import speech
from tests.hub.builders import REPO, run_snippets
from tests.nisqa import builders as nisqa
from tests.silero_stt.builders import standin
from tests.vocos import builders as vocos

pytestmark = pytest.mark.slow


@pytest.fixture
def snippets(hub, export, publish, command):
    soundfile.write("speech.wav", speech(22050), 22050)
    Path("text.txt").write_text("The dogs bark.", "utf-8")

    def run(*overrides):
        folder = export(*overrides)
        assert publish(folder=folder).status == 0
        assert command("info", REPO).status == command("check", REPO).status == 0
        first, second = run_snippets(hub.repositories[REPO].files["README.md"].decode())
        assert first["stdout"] and second["stdout"] and "speechzoo" not in second
        return speechzoo.load(folder), first, second

    return run


@pytest.mark.parametrize("rate", [None, 16000])
def test_nisqa(snippets, command, tmp_path, rate):
    small = {"cnn_model": "dff", "cnn_fc_out_h": 16} | nisqa.attention(size=16, layers=1)
    checkpoint = nisqa.checkpoint(tmp_path / "own.tar", ms_sr=rate, **small)
    local, first, bare = snippets("model=nisqa_custom", f"checkpoint={checkpoint}")
    expected = local.score("speech.wav")
    assert first["stdout"] == f"{expected}\n"
    assert bare["scores"][0] == pytest.approx(
        [getattr(expected, n) for n in local.outputs], abs=1e-3
    )
    scored = command("score", "speech.wav", "--model", REPO, "--revision", "main", "-f", "csv")
    assert (
        scored.out
        == command("score", "speech.wav", "--model", local.bundle.folder, "-f", "csv").out
    )
    assert "speech.wav" in scored.out


def test_silero_vad(snippets):
    local, first, bare = snippets("model=silero_vad")
    assert first["segment"] == local.detect("speech.wav")[-1]
    assert bare["probabilities"][0] == pytest.approx(local.probabilities("speech.wav"), abs=1e-3)


def test_silero_stt(snippets, tmp_path):
    local, first, bare = snippets("model=silero_stt", f"checkpoint={standin(tmp_path / 'a.jit')}")
    assert first["stdout"] == f"{local.transcribe('speech.wav').text}\n"
    np.testing.assert_allclose(
        bare["probabilities"][0], local.probabilities("speech.wav"), atol=1e-3
    )


def test_vocos_on_mel_features(snippets, tmp_path):
    checkpoint = vocos.write_checkpoint(tmp_path / "own", vocos.mel_config(dim=16, layers=1))
    local, first, bare = snippets("model=vocos", f"checkpoint={checkpoint}")
    np.testing.assert_allclose(first["audio"], local.resynthesize("speech.wav"), atol=1e-5)
    np.testing.assert_allclose(bare["waveform"], local.decode(bare["features"]), atol=1e-5)


def test_vocos_on_codes(snippets, tmp_path):
    checkpoint = vocos.write_checkpoint(tmp_path / "own", vocos.encodec_config(dim=16, layers=1))
    _, first, bare = snippets("model=vocos_custom", f"checkpoint={checkpoint}")
    np.testing.assert_allclose(bare["waveform"][0], first["audio"], atol=1e-5)
