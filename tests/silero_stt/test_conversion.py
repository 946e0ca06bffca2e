"""Which route each test model takes, and that the result is its TorchScript's."""

import hashlib
import json
import shutil

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import speechzoo
from speechzoo import CheckpointError, DownloadError, RecipeError
from speechzoo_conversion.silero_stt.catalogue import find_release
from speechzoo_conversion.silero_stt.reference import Reference
from speechzoo_conversion.sources import Sources
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.recipes import compose_jobs
from tests.silero_stt import builders
from tests.silero_stt.builders import random_checkpoint, save

pytestmark = pytest.mark.slow


def converted(*overrides):
    return convert(compose_jobs(["model=silero_stt", *overrides])[0])


@torch.no_grad()
def original(path, clip):
    """Straight from the file, with none of our code between."""
    scores = torch.jit.load(path)(torch.from_numpy(clip)[None])[0].numpy()
    return scores if scores.min() >= 0 else np.exp(scores)


@torch.no_grad()
def eager(network, clip):
    inputs = [torch.from_numpy(clip)[None], torch.tensor([len(clip)])]
    result = network(*inputs[: len(network.graphs()[0].inputs)])
    return (result[0] if isinstance(result, tuple) else result)[0].numpy()


@pytest.mark.parametrize("route", ["reimplementation", "replay"])
def test_the_file_from_torch_1_7(export, checkpoints, test_data, route):
    path = checkpoints / "silero_stt" / "standin_torch17.jit"
    options = ["model.route=replay"] if route == "replay" else []
    model = speechzoo.load(export("model=silero_stt", f"checkpoint={path}", *options))
    audio, expected = test_data / "speech" / "libri_61_16k.flac", test_data / "silero_stt"
    probabilities = np.load(expected / "standin_probabilities.npy")
    assert model.bundle.report().notes["route"] == route
    assert model.labels == json.loads((expected / "en_v1_labels.json").read_text("utf-8"))
    np.testing.assert_allclose(model.probabilities(audio), probabilities.squeeze(), 0, 2e-3)
    assert model.transcribe(audio).text == (expected / "standin_text.txt").read_text().strip()


@pytest.mark.parametrize(
    "options",
    [
        {"stride": 8, "units": (1, 2, 1), "width": 48, "depth": 2, "kernel": 5},
        {"stride": 2, "window": "rectangular", "output": "log", "batch_first": True},
        {"design": "VAD-style", "width": 24, "depth": 3},
        {
            "design": "VAD-style",
            "fft_size": 256,
            "hop": 100,
            "window_size": 200,
            "window": "hamming",
        },
        {"design": "VAD-style", "quantisable": True},
        {"trained": True},
    ],
    ids=str,
)
def test_known_blocks_are_reimplemented(tmp_path, speech, options):
    path = random_checkpoint(tmp_path / "model.jit", **options)
    result = converted(f"checkpoint={path}")
    assert result.conversion.notes["route"] == "reimplementation"
    assert result.conversion.notes["dropped"].startswith("unused:")
    for clip in (speech[:12800], speech[:33333]):
        np.testing.assert_allclose(eager(result.network, clip), original(path, clip), 0, 2e-3)


@pytest.mark.parametrize(
    ("options", "route"),
    [
        (
            {
                "design": "VAD-style",
                "stride": 8,
                "units": (1, 1, 2),
                "heads": 1,
                "sigma": 8,
                "trained": True,
            },
            "reimplementation",
        ),
        ({"unknown_block": True, "output": "log", "batch_first": True}, "replay"),
    ],
    ids=["VAD-style", "unknown block"],
)
def test_exported_test_models(export, tmp_path, speech, options, route):
    path = random_checkpoint(tmp_path / "model.jit", **options)
    model = speechzoo.load(export("model=silero_stt", f"checkpoint={path}"))
    assert model.bundle.report().notes["route"] == route
    for clip in (speech[:12800], speech[:20159], np.tile(speech, 3)):
        np.testing.assert_allclose(model.probabilities(clip, 16000), original(path, clip), 0, 2e-3)


@pytest.mark.parametrize(
    "options", [{"activation": "gelu"}, {"swish": False}, {"norm_first": True}], ids=str
)
def test_the_self_check_catches_what_the_weights_cannot_show(tmp_path, speech, options):
    path = random_checkpoint(tmp_path / "model.jit", **options)
    result = converted(f"checkpoint={path}")
    assert result.conversion.notes["route"] == "replay"
    assert "fails its self-check" in result.conversion.notes["reason"]
    np.testing.assert_allclose(eager(result.network, speech), original(path, speech), 0, 2e-3)


def test_a_demanded_reimplementation_does_not_fall_back(tmp_path):
    path = random_checkpoint(tmp_path / "model.jit", "VAD-style", unknown_block=True)
    with pytest.raises(CheckpointError, match="the block GatedBlock is unknown"):
        converted(f"checkpoint={path}", "model.route=reimplementation")


@pytest.mark.filterwarnings("ignore")
def test_a_traced_part_keeps_its_length_open(tmp_path, speech):
    model = builders.model("VAD-style")
    model.decoder = torch.jit.trace(model.decoder, torch.ones(2, 40, 33))
    path = save(model, tmp_path / "model.jit")
    network, example = converted(f"checkpoint={path}").network, torch.ones(1, 20000)
    program = torch.export.export(network, (example,), dynamic_shapes=({1: torch.export.Dim.AUTO},))
    found = program.module()(torch.from_numpy(speech)[None])[0]
    np.testing.assert_allclose(found, original(path, speech), 0, 2e-3)


@pytest.mark.parametrize("name", ["default_argument.jit", "float_functional.jit"])
def test_files_by_another_hand_give_verified_bundles(export, cases, speech, name):
    path = cases / "silero_stt" / name
    model = speechzoo.load(export("model=silero_stt", f"checkpoint={path}"))
    assert model.bundle.report().evidence == "original"
    np.testing.assert_allclose(model.probabilities(speech, 16000), original(path, speech), 0, 2e-3)


class HalvedWhenLong(builders.Spectrum):
    def forward(self, x: Tensor) -> Tensor:
        if x.size(1) > 60 * 16000:
            x = x / 2
        return torch.stft(x, 320, 160, 320, torch.hann_window(320), return_complex=True).abs()


def test_a_branch_that_the_self_check_never_takes_rules_out_the_reimplementation(tmp_path):
    model = builders.model("VAD-style")
    model.spectrum = HalvedWhenLong(320, 160, 320, "hann")
    with pytest.raises(CheckpointError, match=r"a branch .* depends on the input's length"):
        converted(f"checkpoint={save(model, tmp_path / 'model.jit')}")


class WithSkips(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = builders.model("VAD-style")
        self.labels = self.inner.labels

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        return self.inner(x), [x, x]


def test_further_outputs_are_left_out(tmp_path, speech):
    model = WithSkips()
    network = converted(f"checkpoint={save(model, tmp_path / 'model.jit')}").network
    expected = model(torch.from_numpy(speech)[None])[0][0].detach()
    np.testing.assert_allclose(eager(network, speech), expected, 0, 2e-3)


def test_half_precision_halves_the_weights(export, tmp_path):
    path = random_checkpoint(tmp_path / "model.jit", "VAD-style", width=256)
    bundle = export("model=silero_stt", f"checkpoint={path}", "precision=fp16")
    weights = sum(weight.numel() for weight in torch.jit.load(path).parameters())
    assert (bundle / "model.onnx").stat().st_size < 0.6 * 4 * weights


def test_the_bundle_states_its_sources(stt, checkpoint):
    manifest = stt.bundle.manifest
    seen = manifest.source.files[checkpoint.name]
    assert seen.sha256 == hashlib.sha256(checkpoint.read_bytes()).hexdigest()
    assert not seen.pinned and not manifest.source.released
    assert json.loads(manifest.graphs["model"].metadata["labels"]) == builders.LABELS
    assert (
        "Copyright (c) 2020-present Silero Team" in stt.bundle.path("LICENSE-vad.txt").read_text()
    )


def test_a_release_is_found_by_language_and_version(checkpoint, tmp_path, monkeypatch):
    (tmp_path / "silero_stt").mkdir()
    shutil.copy(checkpoint, tmp_path / "silero_stt" / "ua_v1_jit.model")
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(tmp_path))
    result = converted("model.lang=ua", "model.version=v1")
    seen = result.origin.files["ua_v1_jit.model"]
    assert seen.url == "https://models.silero.ai/models/ua/ua_v1_jit.model"
    assert result.released and not seen.pinned
    assert result.recipe.card.language == ["uk"]


def test_the_default_is_the_latest_english_release(monkeypatch):
    def offline(self, name, url):
        raise DownloadError(url)

    monkeypatch.setattr(Sources, "fetch", offline)
    with pytest.raises(DownloadError, match=r"/models/en/en_v6\.jit$"):
        converted()


@pytest.mark.parametrize(
    ("choice", "name"),
    [
        (("en", 5, "xlarge"), "en_v5_xlarge.jit"),
        (("en", "v4_0", None), "en_v4_0_jit_large.model"),
        (("de", "latest", None), "de_v1_jit.model"),
        (("es", "v1", None), "es_v1_jit.model"),
    ],
)
def test_catalogue(choice, name):
    assert find_release(*choice)[0] == name


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.lang=fr", "model.lang to one of: en, de, es, ua"),
        ("model.version=v9", "model.version to one of: v6, v5"),
        ("model.size=tiny", "model.size to one of: standard, xlarge"),
        ("model.size=q", "use the float one"),
        ("model.version=v6_q", "use the float one"),
        ("model.route=fast", "Choose auto, reimplementation or replay"),
    ],
)
def test_a_wrong_choice_lists_the_right_ones(override, message):
    with pytest.raises(RecipeError, match=message):
        converted(override)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "truncated or damaged"),
        (lambda data: data[:20000] + bytes(2000) + data[22000:], "truncated or damaged"),
        (lambda data: b"<html>404 Not Found</html>", "not a TorchScript file"),
        (lambda data: b"", "is empty"),
    ],
    ids=["truncated", "overwritten", "web page", "empty"],
)
def test_a_bad_download(checkpoint, tmp_path, damage, message):
    (tmp_path / "en_v6.jit").write_bytes(damage(checkpoint.read_bytes()))
    with pytest.raises(CheckpointError, match=message):
        converted(f"checkpoint={tmp_path / 'en_v6.jit'}")


@pytest.mark.filterwarnings("ignore")
def test_a_quantised_file_points_to_the_float_one(tmp_path):
    model = torch.ao.quantization.quantize_dynamic(builders.model("VAD-style"), {nn.Linear})
    with pytest.raises(CheckpointError, match=r"quantised.*float file"):
        converted(f"checkpoint={save(model, tmp_path / 'model.jit')}")


@pytest.mark.parametrize(
    ("module", "labels", "reason"),
    [
        (nn.Linear(2, 2), None, "has no list of labels"),
        (nn.Linear(2, 2), ["en", "de"], "lack the blank"),
        (nn.Linear(2, 2), builders.LABELS, "fails on a waveform"),
        (nn.Bilinear(2, 2, 2), builders.LABELS, "its forward needs input2"),
        (nn.ReLU(), builders.LABELS, r"does not return \[batch, frames, 34\]"),
    ],
)
def test_another_kind_of_model(tmp_path, module, labels, reason):
    module.labels = labels
    with pytest.raises(CheckpointError, match=f"not a Silero STT model: .*{reason}"):
        converted(f"checkpoint={save(module, tmp_path / 'model.jit')}")


def test_the_reference_is_the_unchanged_file(checkpoint, speech):
    found = Reference(checkpoint).probabilities(torch.from_numpy(speech))
    np.testing.assert_array_equal(found, original(checkpoint, speech))
