"""An original's Hub id or folder, given where a bundle is wanted."""

from pathlib import Path

import pytest

import speechzoo
from speechzoo import BundleError, DownloadError
from speechzoo.audio import builtin_speech
from tests.hub.builders import REPO
from tests.hub.conftest import hub as hub  # It points the Hub's client at loopback.


@pytest.mark.parametrize(
    ("repo", "ready"),
    [
        ("facebook/wav2vec2-base-960h", "wav2vec2"),
        ("OpenAI/whisper-tiny@main", "whisper_tiny"),
        ("charactr/vocos-mel-24khz", "vocos"),
        ("stanfordnlp/stanza-fr", "stanza, with the language fr"),
    ],
)
def test_a_ready_models_original_names_that_model(command, hub, repo, ready):
    for name in ("download", "info", "check"):
        result = command(name, repo)
        assert result.status == 1 and "is an original, and not a speechzoo bundle" in result.err
        assert f"Use the ready model {ready}, which" in result.err
    assert hub.log == []


@pytest.mark.parametrize(
    ("files", "export"),
    [
        ({"config.json": b'{"model_type": "wav2vec2"}'}, "wav2vec2_custom checkpoint={}\n"),
        ({"config.json": b'{"model_type": "whisper"}'}, "whisper_custom checkpoint={}\n"),
        ({"config.yaml": b"class_path: vocos.heads.ISTFTHead"}, "vocos_custom checkpoint="),
    ],
)
def test_a_fine_tune_names_its_export(command, hub, files, export):
    hub.create("openai/whisper-tiny.en", files | {"model.safetensors": b"weights"})
    Path("mine").mkdir()
    for name, content in files.items():
        Path("mine", name).write_bytes(content)
    for source in ("openai/whisper-tiny.en", "mine"):
        result = command("transcribe", builtin_speech(), "--model", source)
        assert result.status == 1
        assert f"speechzoo-export model={export.format(source)}" in result.err
    assert ("get", "model.safetensors") not in hub.log


def test_a_mirror_that_does_not_say_why_it_answers_404(hub):
    hub.create(REPO, {"config.json": b'{"model_type": "whisper"}'})
    hub.fail("head", 404, name="manifest.json")
    with pytest.raises(BundleError, match="whisper_custom"):
        speechzoo.load(REPO)
    hub.fail("head", 404)
    with pytest.raises(DownloadError, match=r"answered 404.*Check the name\.$"):
        speechzoo.load("someone/else")


@pytest.mark.parametrize(
    "config", [b'{"model_type": "bert"}', b"[1]", b"<html>", b'{"model_type": "\xff"}']
)
def test_any_other_repository_is_just_no_bundle(hub, config):
    hub.create(REPO, {"config.json": config})
    with pytest.raises(BundleError, match=r"not a speechzoo bundle: it lacks manifest\.json"):
        speechzoo.load(REPO)
