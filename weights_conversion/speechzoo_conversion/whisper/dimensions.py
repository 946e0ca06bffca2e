"""The dimensions that a checkpoint states, and whether our graphs can hold a network of them."""

import msgspec
from msgspec.structs import replace

from speechzoo.bundle.embedding import MAX_FILE_BYTES
from speechzoo.errors import CheckpointError
from speechzoo.records import Json, Record, read_record
from speechzoo.tasks.transcription.settings import Positive
from speechzoo_conversion.pretrained import Pretrained

# What every Whisper has, and our network takes for granted, by the file that would state it.
_NETWORK = {"activation_function": "gelu", "scale_embedding": False, "tie_word_embeddings": True}
_FEATURES = {"sampling_rate": 16_000, "n_fft": 400, "hop_length": 160}


class Dimensions(Record, frozen=True, kw_only=True):
    """The arguments of the network's `Config`. The defaults are transformers', for tiny."""

    num_mel_bins: Positive = 80
    d_model: Positive = 384
    vocab_size: Positive = 51865
    encoder_layers: Positive = 4
    encoder_attention_heads: Positive = 6
    encoder_ffn_dim: Positive = 1536
    max_source_positions: Positive = 1500
    decoder_layers: Positive = 4
    decoder_attention_heads: Positive = 6
    decoder_ffn_dim: Positive = 1536
    max_target_positions: Positive = 448
    alignment_heads: list[tuple[int, int]] | None = None

    @property
    def largest_graph_bytes(self) -> int:
        """Its matrices in float32. The encoder's graph holds cross-attention's keys and values."""
        size = self.d_model
        encoder = self.encoder_layers * (4 * size + 2 * self.encoder_ffn_dim)
        encoder += self.decoder_layers * 2 * size + 3 * size + self.max_source_positions
        decoder = self.decoder_layers * (6 * size + 2 * self.decoder_ffn_dim)
        decoder += self.vocab_size + self.max_target_positions
        decoder += self.vocab_size // 4  # the embedding again, in int8
        return 4 * size * max(encoder, decoder)


def read_dimensions(checkpoint: Pretrained, generation: Json) -> Dimensions:
    stated = checkpoint.read_json("config.json")
    _refuse_other_models(stated, checkpoint.name)
    _refuse_changes(stated, _NETWORK, checkpoint.name)
    _refuse_changes(checkpoint.read_feature_extractor(required=False), _FEATURES, checkpoint.name)
    try:
        heads = generation.get("alignment_heads")
        dimensions = read_record(stated | {"alignment_heads": heads}, Dimensions)
    except msgspec.ValidationError as error:
        raise CheckpointError(
            "The configuration of {path} is not valid: {cause}. Correct it there.",
            path=checkpoint.name,
            cause=error,
        ) from error
    if (size := dimensions.largest_graph_bytes) > MAX_FILE_BYTES:
        raise CheckpointError(
            "{path} is too large: one of its graphs would take {size:.1f} GB, and an ONNX file "
            "holds {most:.1f} GB. Give a model up to the size of whisper-medium.",
            path=checkpoint.name,
            size=size / 1e9,
            most=MAX_FILE_BYTES / 1e9,
        )
    return replace(dimensions, alignment_heads=_alignment_heads(dimensions))


def _alignment_heads(dimensions: Dimensions) -> list[tuple[int, int]]:
    """The stated ones; else, as in the original, every head of the later half of the layers.

    A distilled model may still state its teacher's, in layers that it does not have.
    """
    layers = range(dimensions.decoder_layers)
    heads = range(dimensions.decoder_attention_heads)
    stated = dimensions.alignment_heads
    if stated and all(layer in layers and head in heads for layer, head in stated):
        return sorted(stated)
    return [(layer, head) for layer in layers[len(layers) // 2 :] for head in heads]


def _refuse_other_models(stated: Json, name: str) -> None:
    wanted = "WhisperForConditionalGeneration"
    classes = stated.get("architectures") or [wanted]
    kind = stated.get("model_type", "whisper")
    if kind != "whisper" or wanted not in classes:
        found = classes[0] if kind == "whisper" else f"{kind} model"
        raise CheckpointError(
            "{path} is a {found}, which is not supported. Give a {wanted}.",
            path=name,
            found=found,
            wanted=wanted,
        )


def _refuse_changes(stated: Json, usual: Json, name: str) -> None:
    for key, value in usual.items():
        if stated.get(key, value) != value:
            raise CheckpointError(
                "{path} has {key}={found!r}, which is not supported. Give a checkpoint with "
                "Whisper's own {key}={usual!r}.",
                path=name,
                key=key,
                found=stated[key],
                usual=value,
            )
