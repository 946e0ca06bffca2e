"""Taggers, under the head names of Stanza 1.15 or those of the releases before it."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from speechzoo.errors import CheckpointError
from speechzoo_conversion.mapping import Drop, Rename, remap
from speechzoo_conversion.stanza.assembly import Assembly, Checkpoint, alphabet, packed_lstm_rules

_EMPTY = 2
_COLUMNS = ("xpos", "feats")
_RULES: list[Rename | Drop] = [
    Drop("drop_replacement", "stands in for words dropped in training"),
    Rename(r"(word_emb|upos_hid|upos_clf)\..*", r"tagger/\g<0>"),
    Rename(r"taggerlstm_(._init)", r"tagger/\1"),
    Rename(r"taggerlstm\.(highway|gate)\.(\d+)\.(\w+)", r"tagger/layers.\2.\1.\3"),
    Rename(r"charmodel\.(char_(emb|attn)\.weight)", r"spelling/\1"),
    Rename(r"charmodel\.charlstm_(._init)", r"spelling/\1"),
    Rename(r"trans_char\.weight", r"spelling/\g<0>"),
    Rename(r"upos_emb\.weight", "heads/upos"),
    Rename(r"(?:tag_hid\.xpos|xpos_hid)\.(\w+)", r"heads/xpos.hidden.\1"),
    Rename(r"(?:tag_hid\.feats|ufeats_hid)\.(\w+)", r"heads/feats.hidden.\1"),
    Rename(r"(?:tag_clf\.xpos|xpos_clf)\.(\d+\.)?(?:W_bilin\.)?(\w+)", r"heads/xpos.\1\2"),
    Rename(r"(?:tag_clf\.feats|ufeats_clf)\.(\d+\.)?(?:W_bilin\.)?(\w+)", r"heads/feats.\1\2"),
]


def add_tagger(assembly: Assembly, checkpoint: Checkpoint) -> None:
    config, vocabularies = checkpoint.data["config"], checkpoint.data["vocab"]
    if config.get("bert_model") or checkpoint.data.get("bert_lora"):
        assembly.package.refuse_transformer("pos")
    parents = [list(row[5]) for row in (config.get("tag_columns") or [])[1:3] if len(row) > 5]
    if config.get("tag_column_link", "tag_emb") != "tag_emb" or any(p != ["upos"] for p in parents):
        checkpoint.refuse("XPOS or features that depend on more than the UPOS tag")

    reads_characters = config["char"] and config["char_emb_dim"] > 0
    spelt = reads_characters and not config.get("charlm")
    bidirectional = bool(config.get("char_bidirectional"))
    features: dict[str, list[int]] = {}  # by the name of the original's projection
    vectors, charlms = None, {}
    if config["pretrain"]:
        vectors, size = assembly.vectors("pos")
        features["trans_pretrained"] = [size, config["transformed_dim"]]
    if spelt:
        features["spelling"] = [config["transformed_dim"], 0]
    elif reads_characters:
        charlms = assembly.charlms("pos", ["forward", "backward"])
        for way, size in zip(("forward", "backward"), charlms.values(), strict=True):
            features[f"charmodel_{way}_transform"] = [size, config.get("charlm_transform_dim") or 0]

    rules = [*_RULES]
    for name, *_ in (config.get("tag_columns") or [])[3:]:
        reason = "serves an extra column, which Stanza's pipeline discards"
        rules.append(Drop(rf"tag_((hid|clf)\.{re.escape(name)}|emb)\..*", reason))
    for index, name in enumerate(features):
        rules.append(Rename(rf"{name}\.weight", f"tagger/projections.{index}.weight"))
    for n in range(config["num_layers"]):
        rules += packed_lstm_rules(rf"taggerlstm\.lstm\.{n}", f"tagger/layers.{n}.lstm", 2, 1)
    layers = config["char_num_layers"]
    rules += packed_lstm_rules(r"charmodel\.charlstm", "spelling/lstm", 1 + bidirectional, layers)
    states: dict[str, dict[str, Tensor]] = {"tagger": {}, "spelling": {}, "heads": {}}
    for key, tensor in remap(checkpoint.data["model"], rules, str(checkpoint.path)).items():
        part, _, key = key.partition("/")
        states[part][key] = tensor

    if spelt:
        assembly.add_part(
            "spelling",
            checkpoint.path,
            states.pop("spelling"),
            kind="spelling",
            characters=len(vocabularies["char"]["_id2unit"]),
            embedding_size=config["char_emb_dim"],
            hidden_size=config["char_hidden_dim"],
            layers=layers,
            bidirectional=bidirectional,
            output_size=config["transformed_dim"],
        )
    upos = _slots(vocabularies["upos"])[0]
    assembly.add_part(
        "tagger",
        checkpoint.path,
        states["tagger"] | states.get("spelling", {}),  # any left over are reported as such
        kind="tagger",
        words=len(vocabularies["word"]["_id2unit"]),
        embedding_size=config["word_emb_dim"],
        features=list(features.values()),
        hidden_size=config["hidden_dim"],
        layers=config["num_layers"],
        head_size=config["deep_biaff_hidden_dim"],
        tags=len(upos),
    )
    assembly.add_table("pos_words", vocabularies["word"]["_unit2id"])
    assembly.add_config(
        "pos",
        lowercase=bool(vocabularies["word"]["lower"]),
        characters=alphabet(vocabularies["char"]) if spelt else None,
        vectors=vectors,
        charlms=list(charlms),
        upos=[None if tag == "_" else tag for tag in upos],
        **_add_heads(assembly, checkpoint, states["heads"], states["tagger"], len(upos)),
    )
    assembly.add_samples("pos", vocabularies["word"]["_id2unit"])
    assembly.columns.add("upos")


def _add_heads(
    assembly: Assembly,
    checkpoint: Checkpoint,
    state: dict[str, Tensor],
    tagger: Mapping[str, Tensor],
    tags: int,
) -> dict[str, Any]:
    """Add the heads, and return the values that each column's slots stand for."""
    config = checkpoint.data["config"]
    embedding = None if config["share_hid"] else state.pop("upos")
    arguments: dict[str, Any] = {}
    columns = {}
    for column in _COLUMNS:
        vocabulary = checkpoint.data["vocab"][column]
        slots, composite = _slots(vocabulary), "sep" in vocabulary
        size = config["deep_biaff_hidden_dim"]
        if embedding is None:
            state |= {f"{column}.hidden.{k}": tagger[f"upos_hid.{k}"] for k in ("weight", "bias")}
        elif composite:
            size = config["composite_deep_biaff_hidden_dim"]
        names = [f"{column}.{slot}" for slot in range(len(slots))] if composite else [column]
        for name, slot in zip(names, slots, strict=True):
            if f"{name}.weight" not in state or len(state[f"{name}.weight"]) != len(slot):
                raise CheckpointError(
                    f"{checkpoint.path} does not fit its configuration: it has no classifier for "
                    f"the {len(slot)} values of {name}. Download it again."
                )
        weight, bias = (
            torch.cat([state.pop(f"{n}.{k}") for n in names]) for k in ("weight", "bias")
        )
        state[f"{column}.weight"], state[f"{column}.bias"] = _by_tag(weight, bias, embedding, tags)
        arguments |= {f"{column}_size": size, f"{column}_slots": [len(slot) for slot in slots]}
        columns[column] = {"separator": vocabulary.get("sep") or "", "slots": slots}
        if any(value != "_" for slot in slots for value in slot[4:]):
            assembly.columns.add(column)
    assembly.add_part(
        "tag_heads",
        checkpoint.path,
        state,
        kind="tag_heads",
        state_size=2 * config["hidden_dim"],
        tags=tags,
        **arguments,
    )
    return columns


def _by_tag(
    weight: Tensor, bias: Tensor, embedding: Tensor | None, tags: int
) -> tuple[Tensor, Tensor]:
    """A classifier as one affine map for each UPOS: ``[tags, hidden, values]`` and its bias.

    The bilinear ``weight`` is ``[values, hidden + 1, embedding + 1]``, for inputs that end in a
    one. Without an embedding, it is the same ``[values, hidden]`` for every tag.
    """
    if embedding is None:
        return weight.T.expand(tags, -1, -1), bias.expand(tags, -1)
    extended = torch.nn.functional.pad(embedding.double(), (0, 1), value=1.0)
    maps = torch.einsum("vhe,te->thv", weight.double(), extended)
    return maps[:, :-1].float(), (maps[:, -1] + bias).float()


def _slots(vocabulary: Mapping[str, Any]) -> list[list[str | None]]:
    """For each slot of a tag, the text that each id adds to it."""
    units = vocabulary["_id2unit"]
    if "sep" not in vocabulary:
        empty = _EMPTY if vocabulary.get("ignore") else None
        return [[None if index == empty else unit for index, unit in enumerate(units)]]
    return [
        [
            None if index == _EMPTY else f"{key}={unit}" if vocabulary["keyed"] else unit
            for index, unit in enumerate(values)
        ]
        for key, values in units.items()
    ]
