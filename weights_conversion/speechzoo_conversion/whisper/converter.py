"""A Whisper checkpoint in our terms. A ready model runs this too, so it needs only numpy."""

import json

import numpy as np

from speechzoo.bundle.session import Array
from speechzoo.errors import CheckpointError
from speechzoo.originals.checkpoints import read_tensors
from speechzoo.records import Json, read_record, to_builtins
from speechzoo.tasks.whisper.settings import (
    FRAME_SAMPLES,
    SAMPLE_RATE,
    VOCABULARY,
    SpecialTokens,
    WhisperSettings,
)
from speechzoo_conversion.base import Architecture, Conversion
from speechzoo_conversion.mapping import Drop, Rename, remap
from speechzoo_conversion.pretrained import Pretrained
from speechzoo_conversion.silero_vad import carried
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.whisper.dimensions import Dimensions, read_dimensions
from speechzoo_conversion.whisper.tokens import fixed_language, read_tokens, special_tokens

RULES: list[Rename | Drop] = [
    Rename(r"model\.((?:encoder|decoder)\..+)", r"\1"),
    Drop(r"proj_out\.weight", "it is the token embedding again"),
]


def convert(sources: Sources) -> Conversion:
    """What cannot be converted is refused before any weights are fetched."""
    checkpoint = Pretrained(sources)
    generation = _read_generation(checkpoint)
    dimensions = read_dimensions(checkpoint, generation)
    tokens = read_tokens(checkpoint)
    special = special_tokens(tokens.special, generation, dimensions.vocab_size)
    found = _describe(dimensions, special, fixed_language(special, generation))
    state = _read_weights(checkpoint)
    vocabulary = json.dumps(tokens.text, ensure_ascii=False, separators=(",", ":"))
    return Conversion(
        original=checkpoint.folder,
        hyperparameters=found.hyperparameters,
        state_dict=state | carried.tensors(sources),
        settings=found.settings,
        assets={VOCABULARY: vocabulary.encode(), **carried.assets()},
    )


def architecture(config: Json, languages: str) -> Architecture:
    """A released multilingual model. `languages` are their codes, in the order of their tokens.

    Which tokens it suppresses is read with its weights.
    """
    names = ["endoftext", "startoftranscript", *languages.split(), "translate", "transcribe"]
    names += ["startoflm", "startofprev", "nospeech", "notimestamps"]
    ids = {name: token for token, name in enumerate(names, 50257)}
    dimensions = read_record(config, Dimensions)
    return _describe(dimensions, special_tokens(ids, {}, dimensions.vocab_size), None)


def _describe(dimensions: Dimensions, special: SpecialTokens, language: str | None) -> Architecture:
    return Architecture(
        hyperparameters={"config": to_builtins(dimensions), "vad": carried.SIZES},
        settings=WhisperSettings(
            sample_rate=SAMPLE_RATE,
            vad=carried.SETTINGS,
            window_samples=dimensions.max_source_positions * FRAME_SAMPLES,
            max_tokens=dimensions.max_target_positions,
            tokens=special,
            language=language,
        ),
    )


def _read_generation(checkpoint: Pretrained) -> Json:
    """How to decode. Before transformers had a file for that, `config.json` said it."""
    generation = checkpoint.read_json("generation_config.json", required=False)
    if generation:
        return generation
    # There, the released models force English, and so does every fine-tune that left it alone.
    return checkpoint.read_json("config.json") | {"forced_decoder_ids": None}


def _read_weights(checkpoint: Pretrained) -> dict[str, Array]:
    tensors = {
        key: np.asarray(tensor, np.float32)
        for path in checkpoint.weight_files()
        for key, tensor in read_tensors(path).items()
    }
    embedding = tensors.get("model.decoder.embed_tokens.weight", np.zeros(0))
    if not np.array_equal(tensors.get("proj_out.weight", embedding), embedding):
        raise CheckpointError(
            "{path} scores tokens with other weights than it reads them with, which is not "
            "supported. Give a checkpoint whose proj_out is tied to its embedding.",
            path=checkpoint.name,
        )
    return remap(tensors, RULES, checkpoint.name)
