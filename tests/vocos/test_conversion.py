"""Checkpoints as people keep them, through the converter and the eager network."""

import hashlib
import re
import shutil

import numpy as np
import pytest
import torch
import yaml
from msgspec.structs import replace

from speechzoo.errors import CheckpointError, RecipeError
from speechzoo.files import hash_file
from speechzoo.records import to_builtins
from speechzoo_conversion.vocos.probes import probes
from speechzoo_conversion.vocos.reference import Reference
from speechzoo_models.vocos.model import Vocos as PlainVocos
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.recipes import compose_jobs
from tests.vocos.builders import (
    CONFIGS,
    SLANEY,
    codes,
    encodec_config,
    log_mel,
    mel_22khz_config,
    mel_config,
    random_state,
    snr,
    write_checkpoint,
)

TINY = {"dim": 16, "layers": 2}
FILTERBANK = "feature_extractor.mel_spec.mel_scale.fb"
WINDOWS = ("feature_extractor.mel_spec.spectrogram.window", "head.istft.window")


def converted(checkpoint, *overrides, recipe="vocos_custom"):
    given = [f"checkpoint={checkpoint}"] if checkpoint else []
    return convert(*compose_jobs([f"model={recipe}", *given, *overrides]))


def assert_decodes_as_the_original(result, config=None):
    features = log_mel(9, result.network.input_channels)
    actual, _ = result.network(torch.tensor(features)[None], torch.tensor([9]))
    expected = Reference(result.conversion.original, config).decode(features)
    assert snr(actual[0].numpy(), expected) >= 90


@pytest.fixture
def folder(tmp_path):
    return write_checkpoint(tmp_path / "my vocos", mel_config(**TINY))


@pytest.mark.parametrize("padding", ["center", "same"])
@pytest.mark.parametrize("backbone", ["convnext", "resnet"])
def test_backbones_and_paddings(tmp_path, backbone, padding):
    config = mel_config(**TINY, backbone=backbone, padding=padding)
    assert_decodes_as_the_original(converted(write_checkpoint(tmp_path, config)))


@pytest.mark.parametrize("layout", ["published", "safetensors", "lightning"])
def test_a_folder_or_either_of_its_files_may_be_named(tmp_path, layout):
    checkpoint = write_checkpoint(tmp_path, mel_config(**TINY), layout=layout)
    result = converted(checkpoint)
    assert_decodes_as_the_original(result)
    (result.conversion.original.parent / f"._{result.conversion.original.name}").write_text("mac")
    for name in (tmp_path, tmp_path / "config.yaml", result.conversion.original):
        assert converted(name).origin.files == result.origin.files


def test_a_training_yaml_beside_the_checkpoint_or_elsewhere(tmp_path):
    checkpoint = write_checkpoint(tmp_path / "run", mel_config(**TINY), layout="lightning")
    elsewhere = (tmp_path / "run" / "config.yaml").rename(tmp_path / "training.yaml")
    with pytest.raises(CheckpointError, match=r"no config\.yaml.*model\.converter\.config=PATH"):
        converted(checkpoint)
    result = converted(checkpoint, f"model.converter.config={elsewhere}")
    assert result.recipe.reference["config"] == str(elsewhere)
    assert_decodes_as_the_original(result, str(elsewhere))
    shutil.move(elsewhere, checkpoint.parent)
    assert_decodes_as_the_original(converted(checkpoint))
    shutil.copy(checkpoint, checkpoint.with_name("last.ckpt"))
    with pytest.raises(CheckpointError, match=r"last\.ckpt.*Give one of them"):
        converted(checkpoint.parent)


def test_a_named_yaml_is_never_passed_over_for_another(folder):
    other = folder / "same.yaml"
    other.write_text(yaml.safe_dump(mel_config(**TINY, padding="same")))
    with pytest.raises(CheckpointError, match=r"read with .*config\.yaml.*config=.*same\.yaml"):
        converted(other)
    assert converted(other, f"model.converter.config={other}").network.padding == "same"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_yaml_as_windows_saves_it(folder, encoding):
    path, expected = folder / "config.yaml", converted(folder).recipe
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert converted(folder).recipe == expected


def test_the_encoder_in_a_training_checkpoint_is_dropped_and_never_downloaded(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(torch.hub, "load_state_dict_from_url", lambda *_, **__: pytest.fail())
    config = encodec_config(**TINY)
    state = random_state(config) | {"feature_extractor.encodec.encoder.bias": torch.ones(3)}
    result = converted(write_checkpoint(tmp_path, config, state=state, layout="lightning"))
    actual, _ = result.network(torch.tensor(codes(5))[None], torch.tensor([5]), torch.tensor([2]))
    assert snr(actual[0].numpy(), Reference(result.conversion.original).decode(codes(5), 2)) >= 90


def test_the_stored_filterbank_and_windows_are_used(tmp_path):
    config = mel_config(**TINY)
    state = random_state(config) | {key: torch.hamming_window(1024) for key in WINDOWS}
    state[FILTERBANK] = state[FILTERBANK].flip(1)
    result = converted(write_checkpoint(tmp_path, config, state=state))
    assert_decodes_as_the_original(result)
    audio = np.random.default_rng(0).standard_normal(3000, np.float32)
    actual, _ = result.network.feature_extractor(torch.tensor(audio)[None], torch.tensor([3000]))
    expected = Reference(result.conversion.original).features(audio)
    np.testing.assert_allclose(actual[0], expected, atol=1e-4)
    assert (result.network.mel["scale"], result.network.mel["window"]) == ("custom", "custom")


def test_the_convention_is_recognised_when_the_yaml_has_lost_its_mel_options(tmp_path):
    config = mel_22khz_config(**TINY)
    state = random_state(config)
    stated = converted(write_checkpoint(tmp_path / "whole", config, state=state))
    for key in SLANEY:
        del config["feature_extractor"]["init_args"][key]
    stripped = converted(write_checkpoint(tmp_path / "stripped", config, state=state))
    assert stripped.network.mel == stated.network.mel
    assert (stated.network.mel["scale"], stated.network.mel["f_max"]) == ("slaney", 8000)
    assert "filterbank" in stripped.conversion.notes
    assert "filterbank" not in stated.conversion.notes


def test_an_option_that_the_yaml_leaves_out_may_have_had_the_forks_default(tmp_path):
    config = mel_22khz_config(**TINY, f_min=50, f_max=7600)
    state = random_state(config)
    for key in ("norm", "mel_scale"):
        del config["feature_extractor"]["init_args"][key]
    mel = converted(write_checkpoint(tmp_path, config, state=state)).conversion.settings.mel
    assert (mel.scale, mel.norm, mel.f_min, mel.f_max) == ("slaney", "slaney", 50, 7600)


@pytest.mark.parametrize(
    ("build", "overrides", "floor"),
    [
        (mel_config, [], 1e-7),
        (mel_22khz_config, [], 1e-5),
        (mel_22khz_config, ["model.converter.mel_floor=1e-7"], 1e-7),
    ],
)
def test_the_floor_is_that_of_the_code_that_trained_the_model(tmp_path, build, overrides, floor):
    result = converted(write_checkpoint(tmp_path, build(**TINY)), *overrides)
    features, _ = result.network.feature_extractor(torch.zeros(1, 2000), torch.tensor([2000]))
    np.testing.assert_allclose(features, np.log(floor), rtol=1e-6)
    assert ("mel_floor" in result.conversion.notes) == (not overrides)


@pytest.mark.parametrize("floor", ["0", "-11.5", "low"])
def test_a_floor_that_cannot_be_one(folder, floor):
    with pytest.raises(RecipeError, match="mel_floor must lie between 0 and 1"):
        converted(folder, f"model.converter.mel_floor={floor}")


@pytest.mark.parametrize("build", [mel_config, encodec_config])
def test_the_fast_block_gives_the_plain_models_numbers(tmp_path, build):
    result = converted(write_checkpoint(tmp_path, build(**TINY)))
    plain = PlainVocos(**to_builtins(result.conversion.hyperparameters)).requires_grad_(False)
    plain.load_state_dict(result.network.state_dict())
    assert type(plain.backbone.convnext[0]) is not type(result.network.backbone.convnext[0])
    frames = torch.tensor(codes(40) if plain.codec else log_mel(40))[None]
    lengths, bandwidth_id = torch.tensor([40]), torch.tensor([2])
    ours, expected = (each(frames, lengths, bandwidth_id)[0] for each in (result.network, plain))
    assert snr(ours.numpy(), expected.numpy()) >= 100
    ours, expected = (
        each.step(frames, lengths, None, bandwidth_id)[0] for each in (result.network, plain)
    )
    assert snr(ours.numpy(), expected.numpy()) >= 100


@pytest.mark.parametrize(
    ("build", "key"),
    [
        (mel_config, "backbone.convnext.1.gamma"),
        (mel_config, "backbone.convnext.0.pwconv2.bias"),
        (mel_config, FILTERBANK),
        (mel_config, "head.istft.window"),
        (encodec_config, "backbone.norm.shift.weight"),
        (lambda **size: mel_config(**size, backbone="resnet"), "backbone.embed.weight_g"),
    ],
)
def test_a_missing_tensor_is_named_as_in_the_file(tmp_path, build, key):
    config = build(**TINY)
    state = random_state(config)
    del state[key]
    with pytest.raises(CheckpointError, match=rf"lacks {key}\."):
        converted(write_checkpoint(tmp_path, config, state=state, layout="lightning"))


@pytest.mark.parametrize(
    ("key", "tensor", "message"),
    [
        ("backbone.extra.weight", torch.ones(1), "backbone.extra.weight"),
        ("backbone.convnext.0.gamma", torch.ones(3), r"gamma \(\[3\], expected \[16\]\)"),
        (
            "backbone.norm.bias",
            torch.full([16], torch.nan),
            "NaN or infinity in backbone.norm.bias",
        ),
    ],
)
def test_a_wrong_tensor_is_named(tmp_path, key, tensor, message):
    config = mel_config(**TINY)
    with pytest.raises(CheckpointError, match=message):
        converted(write_checkpoint(tmp_path, config, state=random_state(config) | {key: tensor}))


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("head", "vocos.heads.IMDCTSymExpHead", "IMDCT heads are not supported"),
        ("head", "vocos.heads.IMDCTCosHead", "IMDCT heads are not supported"),
        ("backbone", "my_fork.Backbone", r"my_fork\.Backbone\. That class is not supported"),
        ("backbone", {"causal": True}, "causal, which Vocos does not have"),
        ("backbone", {"dim": "16"}, "Expected `int`, got `str` at `backbone.init_args.dim`"),
        ("backbone", {"num_layers": 3}, "lacks backbone.convnext.2"),
        ("backbone", {"input_channels": 80}, "must be the features' 100"),
        ("backbone", {"adanorm_num_embeddings": 4}, "needs EnCodec"),
        ("head", {"padding": "valid"}, "'valid' at `head.init_args.padding`"),
        ("head", {"hop_length": 128}, "must be the features' 256"),
        ("head", {"n_fft": 1023}, "must be even"),
        ("feature_extractor", {"f_min": 13000}, "below f_max"),
    ],
)
def test_a_configuration_that_cannot_work(folder, part, change, message):
    config = mel_config(**TINY)
    if isinstance(change, str):
        config[part]["class_path"] = change
    else:
        config[part]["init_args"] |= change
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    with pytest.raises(CheckpointError, match=message):
        converted(folder)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.yaml", "head: [\nbackbone: }", "not plain YAML at line 2"),
        ("config.yaml", "head: !!python/name:builtins.len", "not plain YAML at line 1"),
        ("config.yaml", "- a list", "does not describe the feature_extractor"),
        ("pytorch_model.bin", "<html>", "not a PyTorch checkpoint"),
        ("model.safetensors", "<html>", "damaged"),
        ("notes.txt", "no weights here", "holds no Vocos weights"),
    ],
)
def test_damaged_files(folder, name, content, message):
    if name != "config.yaml":
        (folder / "pytorch_model.bin").unlink()
    (folder / name).write_text(content)
    with pytest.raises(CheckpointError, match=message):
        converted(folder)


def test_a_recipe_refuses_another_models_checkpoint_and_custom_needs_one(folder):
    with pytest.raises(CheckpointError, match=r"22050.*24000"):
        converted(folder, recipe="vocos_mel_22khz")
    with pytest.raises(RecipeError, match="checkpoint=PATH"):
        converted(None)


def test_published_files_are_found_locally_and_held_to_their_checksums(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(tmp_path))
    write_checkpoint(tmp_path / "vocos" / "vocos-mel-22khz", mel_22khz_config(**TINY))
    [job] = compose_jobs(["model=vocos_mel_22khz"])
    with pytest.raises(CheckpointError, match="wrong checksum"):
        convert(job)
    name = "vocos-mel-22khz/pytorch_model.bin"
    files = job.recipe.source.files
    files[name] = replace(files[name], sha256=hash_file(tmp_path / "vocos" / name))
    result = convert(job)
    assert result.released
    assert_decodes_as_the_original(result)


@pytest.mark.parametrize("recipe", CONFIGS)
def test_released_weights_are_pinned_to_a_commit_and_a_checksum(recipe):
    [job] = compose_jobs([f"model={recipe}"])
    source = job.recipe.source
    weights, config = source.files.values()
    assert len(source.revision) == 40 and len(weights.sha256) == 64
    for file, name in ((weights, "pytorch_model.bin"), (config, "config.yaml")):
        assert file.url == f"{source.homepage}/resolve/{source.revision}/{name}"


@pytest.mark.parametrize("recipe", ["vocos", "vocos_encodec"])
def test_the_test_model_has_the_published_configuration_byte_for_byte(recipe):
    [job] = compose_jobs([f"model={recipe}"])
    parts = CONFIGS[recipe]().items()
    text = "\n".join(yaml.safe_dump({key: part}, sort_keys=False) for key, part in parts)
    if recipe == "vocos_encodec":  # its list is on one line, with a comment and no last newline
        text = re.sub(r"(\n +- [\d.]+)+", " [1.5, 3.0, 6.0, 12.0]", text).rstrip()
        text = text.replace("embeddings: 4", "embeddings: 4  # len(bandwidths)")
    _, pinned = job.recipe.source.files.values()
    assert hashlib.sha256(text.encode()).hexdigest() == pinned.sha256


@pytest.mark.parametrize("build", [mel_config, mel_22khz_config])
def test_the_probes_decode_speech_in_the_models_own_convention(tmp_path, build):
    conversion = converted(write_checkpoint(tmp_path, build(**TINY, padding="center"))).conversion
    inputs = {probe.name: probe.inputs for probe in probes(to_builtins(conversion.settings))}
    frames = np.concatenate([inputs["71 frames"]["frames"], *inputs["stream"]["chunks"]], axis=1)
    expected = Reference(conversion.original).features(inputs["speech to features"]["audio"])
    distances = np.abs(frames[:, :, None] - expected[:, None]).max(axis=0)
    assert distances.min() < 0.07  # some frames are in both, and are rounded to eighths
