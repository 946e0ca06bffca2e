"""A `Wav2Vec2ForCTC` checkpoint in our terms: its dimensions, its vocabulary and its tensors."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from speechzoo.bundle.embedding import MAX_FILE_BYTES
from speechzoo.errors import CheckpointError, first_line
from speechzoo.records import Json, read_record
from speechzoo.tasks.wav2vec2.settings import Wav2Vec2Settings
from speechzoo_conversion.base import Architecture, Conversion
from speechzoo_conversion.mapping import Drop, Rename, remap
from speechzoo_conversion.pretrained import Pretrained
from speechzoo_conversion.silero_vad import carried
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.torch_files import read_torch_file
from speechzoo_conversion.wav2vec2.vocabulary import Tokenizer, read_vocabulary
from speechzoo_models.wav2vec2.config import Config
from speechzoo_models.wav2vec2.model import ACTIVATIONS, Wav2Vec2ForCtc

_POSITIONS = r"wav2vec2\.(encoder\.pos_conv_embed)\.conv\."

RULES: list[Rename | Drop] = [
    Drop(r"wav2vec2\.masked_spec_embed", "it replaces masked frames, in training"),
    # PyTorch 2.1 renamed the two halves of a weight norm.
    Rename(_POSITIONS + r"(?:weight_g|parametrizations\.weight\.original0)", r"\1.magnitude"),
    Rename(_POSITIONS + r"(?:weight_v|parametrizations\.weight\.original1)", r"\1.direction"),
    Rename(_POSITIONS + "bias", r"\1.bias"),
    Rename(r"wav2vec2\.((?:feature_extractor|feature_projection|encoder)\..+)", r"\1"),
    Rename(r"lm_head\.(?:weight|bias)"),
]


def convert(sources: Sources) -> Conversion:
    """What cannot be converted is refused before any weights are fetched."""
    checkpoint = Pretrained(sources)
    config = _read_config(checkpoint)
    labels, tokenizer = read_vocabulary(checkpoint, config.vocab_size)
    found = _describe(config, labels, tokenizer)
    shards = map(_read_tensors, checkpoint.weight_files())
    tensors = {key: tensor for shard in shards for key, tensor in shard.items()}
    state = remap(tensors, RULES, checkpoint.name)
    return Conversion(
        original=checkpoint.folder,
        hyperparameters=found.hyperparameters,
        state_dict={**state, **carried.tensors(sources)},
        settings=found.settings,
        assets=found.assets,
    )


def architecture(labels: list[str], config: Json | None = None) -> Architecture:
    """A checkpoint with this vocabulary. What `config` leaves out is as in the BASE model."""
    stated = (config or {}) | {"vocab_size": len(labels)}
    return _describe(read_record(stated, Config), labels, Tokenizer())


def _describe(config: Config, labels: list[str], tokenizer: Tokenizer) -> Architecture:
    spellings = [tokenizer.spell(label) for label in labels]
    return Architecture(
        hyperparameters={"config": asdict(config), "spellings": spellings, "vad": carried.SIZES},
        rules=RULES + carried.RULES,
        carried=[carried.FILE],
        assets=carried.assets(),
        settings=Wav2Vec2Settings(
            sample_rate=config.sampling_rate,
            vad=carried.SETTINGS,
            labels=labels,
            spellings=spellings,
            frame_samples=config.frame_samples,
            hop_samples=config.hop_samples,
        ),
    )


def _read_config(checkpoint: Pretrained) -> Config:
    stated = checkpoint.read_json("config.json")
    _refuse_other_models(stated, checkpoint.name)
    extractor = checkpoint.read_feature_extractor()
    audio = {
        "sampling_rate": extractor.get("sampling_rate", Config.sampling_rate),
        "do_normalize": extractor.get("do_normalize", Config.do_normalize),
    }
    try:
        config = read_record(stated | audio, Config)
    except msgspec.ValidationError as error:
        raise CheckpointError(
            "The configuration of {path} is not valid: {cause}. Correct it there.",
            path=checkpoint.name,
            cause=error,
        ) from error
    for activation in (config.hidden_act, config.feat_extract_activation):
        if activation not in ACTIVATIONS:
            raise CheckpointError(
                "{path} uses the activation {activation!r}, which is not supported. "
                "These are: {choices}.",
                path=checkpoint.name,
                activation=activation,
                choices=", ".join(ACTIVATIONS),
            )
    _check_size(config, checkpoint.name)
    return config


def _refuse_other_models(stated: Json, name: str) -> None:
    if (kind := stated.get("model_type", "wav2vec2")) != "wav2vec2":
        raise CheckpointError(
            "{path} is a {kind} model, which is not supported. Give a Wav2Vec2ForCTC checkpoint.",
            path=name,
            kind=kind,
        )
    classes = stated.get("architectures") or ["Wav2Vec2ForCTC"]
    if "Wav2Vec2ForCTC" not in classes:
        raise CheckpointError(
            "{path} is a {kind}, which writes no text. Give a Wav2Vec2ForCTC checkpoint: "
            "one that was fine-tuned for speech recognition.",
            path=name,
            kind=classes[0],
        )
    for key in ("add_adapter", "adapter_attn_dim"):
        if stated.get(key):
            raise CheckpointError(
                "{path} has adapter layers ({key} in config.json), which are not supported. "
                "Give a checkpoint without adapters, such as an XLSR-53 or XLS-R 300M fine-tune.",
                path=name,
                key=key,
            )


def _check_size(config: Config, name: str) -> None:
    with torch.device("meta"):
        size = sum(parameter.nbytes for parameter in Wav2Vec2ForCtc(config).parameters())
    if size > MAX_FILE_BYTES:
        raise CheckpointError(
            "{path} has {size:.1f} GB of weights, and one ONNX file holds "
            "{most:.1f} GB. Give a smaller model: those of 300M parameters fit.",
            path=name,
            size=size / 1e9,
            most=MAX_FILE_BYTES / 1e9,
        )


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        state = load_file(path) if path.suffix == ".safetensors" else read_torch_file(path)
    except SafetensorError as error:
        raise CheckpointError(
            "{path} is damaged: {cause}. Download or copy it again.",
            path=path,
            cause=first_line(error),
        ) from error
    if not isinstance(state, Mapping) or not all(isinstance(t, Tensor) for t in state.values()):
        raise CheckpointError(
            "{path} is not a state dict. Save the model with save_pretrained.", path=path
        )
    return {str(key): tensor.detach().float() for key, tensor in state.items()}
