"""The encoder-decoder that lemmatizers and some expanders share."""

from collections.abc import Mapping
from typing import Any

from speechzoo_conversion.mapping import Drop, Rename, remap
from speechzoo_conversion.stanza.assembly import Assembly, Checkpoint, alphabet

# Whatever its config says: Stanza's expander hands beam_size to the wrong parameter.
_EXPANDER_BEAMS = 5
_RULES: list[Rename | Drop] = [
    Drop("SOS_tensor", "the constant start id"),
    Rename(r"(embedding|pos_embedding|encoder|edit_clf)\..*", r"encoder/\g<0>"),
    Rename(r"decoder\.lstm_cell\.(weight|bias)_ih", r"decoder/from_input.\1"),
    Rename(r"decoder\.lstm_cell\.(weight|bias)_hh", r"decoder/from_hidden.\1"),
    Rename(r"decoder\.attention_layer\.(.*)", r"decoder/\1"),
    Rename(r"(dec2vocab|copy_gate)\..*", r"decoder/\g<0>"),
]


def add_seq2seq(
    assembly: Assembly,
    checkpoint: Checkpoint,
    name: str,
    vocabulary: Mapping[str, Any],
    charlms: Mapping[str, int],
) -> dict[str, Any]:
    """Add ``<name>_encoder`` and ``<name>_decoder``, and return what the task must know."""
    config = checkpoint.data["config"]
    if config["attn_type"] != "soft":
        checkpoint.refuse(f"{config['attn_type']} attention")
    halves: dict[str, dict[str, Any]] = {"encoder": {}, "decoder": {}}
    for key, tensor in remap(checkpoint.data["model"], _RULES, str(checkpoint.path)).items():
        half, _, key = key.partition("/")
        halves[half][key] = tensor

    tagged = bool(config.get("pos"))
    sizes = {
        "characters": len(vocabulary["_id2unit"]),
        "embedding_size": config["emb_dim"],
        "hidden_size": config["hidden_dim"],
    }
    assembly.add_part(
        f"{name}_encoder",
        checkpoint.path,
        halves["encoder"],
        kind="encoder",
        **sizes,
        layers=config["num_layers"],
        tags=config["pos_vocab_size"] if tagged else 0,
        context_size=sum(charlms.values()),
        edits=config["num_edit"] if config.get("edit") else 0,
    )
    assembly.add_part(
        f"{name}_decoder",
        checkpoint.path,
        halves["decoder"] | {"embedding.weight": halves["encoder"]["embedding.weight"]},
        kind="decoder",
        **sizes,
        steps=config["max_dec_len"],
        beams=config["beam_size"] if name == "lemma" else _EXPANDER_BEAMS,
        tagged=tagged,
        copy=bool(config.get("copy")),
        allow_unknown=name == "lemma",
    )
    return {
        "kind": "seq2seq",
        "characters": alphabet(vocabulary),
        "symbols": vocabulary["_id2unit"],
        "charlms": list(charlms),
        "steps": config["max_dec_len"],
    }
