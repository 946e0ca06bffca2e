"""Vocos checkpoints with random weights, in the original's own classes and file formats.

The original initialises its weights near zero, which would hide most faults. These have a trained
network's size instead: every branch matters, phases wrap, and some magnitudes reach their cap.
"""

import json

import numpy as np
import torch
import yaml

import speechzoo
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.tasks.ready import fill
from speechzoo_conversion.torch_audio import import_torchaudio
from speechzoo_conversion.vocos.config import Config
from speechzoo_conversion.vocos.reference import build_original

SLANEY = {"f_min": 0, "f_max": 8000, "norm": "slaney", "mel_scale": "slaney"}


def _part(class_path, **arguments):
    return {"class_path": f"vocos.{class_path}", "init_args": arguments}


def _backbone(channels, dim, layers, backbone, **more):
    if backbone == "resnet":
        return _part(
            "models.VocosResNetBackbone", input_channels=channels, dim=dim, num_blocks=layers
        )
    sizes = {"dim": dim, "intermediate_dim": 3 * dim, "num_layers": layers}
    return _part("models.VocosBackbone", input_channels=channels, **sizes, **more)


def mel_config(
    *,
    rate=24000,
    n_mels=100,
    n_fft=1024,
    hop=256,
    padding="center",
    dim=512,
    layers=8,
    backbone="convnext",
    **mel,
):
    """By default, the configuration of charactr/vocos-mel-24khz."""
    framing = {"n_fft": n_fft, "hop_length": hop}
    features = {"sample_rate": rate, **framing, "n_mels": n_mels, "padding": padding, **mel}
    return {
        "feature_extractor": _part("feature_extractors.MelSpectrogramFeatures", **features),
        "backbone": _backbone(n_mels, dim, layers, backbone),
        "head": _part("heads.ISTFTHead", dim=dim, **framing, padding=padding),
    }


def mel_22khz_config(**changes):
    return mel_config(**{"rate": 22050, "n_mels": 80, "padding": "same", **SLANEY, **changes})


def encodec_config(*, dim=384, layers=8):
    features = {"encodec_model": "encodec_24khz", "bandwidths": [1.5, 3.0, 6.0, 12.0]}
    return {
        "feature_extractor": _part(
            "feature_extractors.EncodecFeatures", **features, train_codebooks=False
        ),
        "backbone": _backbone(128, dim, layers, "convnext", adanorm_num_embeddings=4),
        "head": _part("heads.ISTFTHead", dim=dim, n_fft=1280, hop_length=320, padding="same"),
    }


CONFIGS = {
    "vocos": mel_config,
    "vocos_mel_22khz": mel_22khz_config,
    "vocos_encodec": encodec_config,
}


def random_state(config, seed=0, phase_spread=3):
    """The tensors of a published file, whose phases have this standard deviation in radians."""
    with torch.random.fork_rng():
        model = build_original(Config.of(config, "the test"))
    random = torch.Generator().manual_seed(seed)
    for name, parameter in model.named_parameters():
        if ".encodec." not in name:
            parameter.data = _trained_size(name, torch.randn(parameter.shape, generator=random))
    magnitude_bias, _ = model.head.out.bias.data.chunk(2)
    magnitude_weight, phase_weight = model.head.out.weight.data.chunk(2)
    magnitude_bias += torch.linspace(0.5, -4, len(magnitude_bias))
    magnitude_weight *= 1.2
    phase_weight *= phase_spread

    state = {key: value for key, value in model.state_dict().items() if ".encodec." not in key}
    mel = config["feature_extractor"]["init_args"]
    if "mel_scale" in mel:  # as the fork that has these options builds it
        state["feature_extractor.mel_spec.mel_scale.fb"] = (
            import_torchaudio().functional.melscale_fbanks(
                mel["n_fft"] // 2 + 1,
                *(mel[key] for key in ("f_min", "f_max", "n_mels", "sample_rate")),
                norm=mel["norm"],
                mel_scale=mel["mel_scale"],
            )
        )
    return {key: value.contiguous() for key, value in state.items()}


def _trained_size(name, noise):
    if "gamma" in name:
        return 0.3 + 0.1 * noise
    if name.endswith(("bias", "shift.weight")):
        return 0.1 * noise
    if name.endswith(("norm.weight", "scale.weight")):
        return 1 + 0.2 * noise
    if name.endswith("weight_g"):  # the ResNet has no norm to bring its input down to size
        return (1 + 0.2 * noise) * (0.3 if "embed" in name else 1)
    return noise / noise[0].numel() ** 0.5


def write_checkpoint(folder, config=None, *, state=None, seed=0, layout="published"):
    """Write a checkpoint, and return what to give as ``checkpoint=``.

    ``write_checkpoint(folder, mel_config(dim=32, layers=2))`` is a small one for ``model=vocos``.
    """
    config = config or mel_config()
    state = random_state(config, seed) if state is None else state
    folder.mkdir(parents=True, exist_ok=True)
    config = json.loads(json.dumps(config))  # no shared objects, so no YAML anchors
    checkpoint = folder
    if layout == "published":
        torch.save(state, folder / "pytorch_model.bin")
    elif layout == "safetensors":
        from safetensors.torch import save_file

        save_file(state, folder / "model.safetensors")
    else:
        assert layout == "lightning"
        checkpoint = folder / "checkpoints" / "vocos_checkpoint_epoch=3_step=100_val_loss=4.2.ckpt"
        checkpoint.parent.mkdir()
        training = {
            "multiperioddisc.discriminators.0.convs.0.weight_g": torch.ones(32, 1, 1, 1),
            "multiresddisc.discriminators.0.conv_post.bias": torch.ones(1),
            "melspec_loss.mel_spec.spectrogram.window": torch.hann_window(1024),
        }
        trainer = {"epoch": 3, "pytorch-lightning_version": "1.8.6", "optimizer_states": [{}]}
        # Objects that the safe loader refuses. The 22 kHz model's own .ckpt holds its loss module.
        loss = import_torchaudio().transforms.MelSpectrogram(n_mels=8)
        hyper = {"hyper_parameters": {"logs": folder, "melspec_loss": loss}}
        torch.save({"state_dict": state | training, **trainer, **hyper}, checkpoint)
        experiment = _part("experiment.VocosExp", initial_learning_rate="5e-4", **config)
        config = {"seed_everything": 4444, "data": {"filelist_path": "???"}, "model": experiment}
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return checkpoint


def fill_blueprint(recipe, weights, folder):
    """The ready model, as it would be if `weights` were the released file."""
    folder.mkdir()
    return speechzoo.load(fill(Blueprint.named(recipe), weights, folder).folder, threads=1)


def log_mel(frames, channels=100, seed=0):
    """Features of the usual range, `[channels, frames]`."""
    return np.random.default_rng(seed).normal(-2, 2, (channels, frames)).astype(np.float32)


def codes(frames, codebooks=8, seed=0):
    return np.random.default_rng(seed).integers(1024, size=(codebooks, frames))


def snr(actual, expected):
    assert actual.shape == expected.shape
    noise = np.square(actual.astype(np.float64) - expected).sum()
    return 10 * np.log10(np.square(expected, dtype=np.float64).sum() / max(noise, 1e-30))
