"""Taggers, under the head names of Stanza 1.15 or those of the releases before it."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from speechzoo.bundle.session import Array
from speechzoo.errors import CheckpointError
from speechzoo.records import Json
from speechzoo.tasks.stanza.settings import ColumnSettings, TaggerSettings
from speechzoo_conversion.mapping import Drop, Rename
from speechzoo_conversion.stanza.assembly import Assembly, State, remap_into_parts
from speechzoo_conversion.stanza.checkpoints import (
    Checkpoint,
    TaggerConfig,
    alphabet,
    packed_lstm_rules,
)

_EMPTY = 2  # the id of an absent value
_RESERVED_IDS = 4
_PARENTS = 5  # where, in a row of `tag_columns`, the columns that it depends on stand
_RULES: list[Rename | Drop] = [
    Drop("drop_replacement", "replaces the words that are dropped in training"),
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
    config, vocabularies = checkpoint.config(TaggerConfig), checkpoint.data["vocab"]
    if config.bert_model or checkpoint.data.get("bert_lora"):
        assembly.package.refuse_transformer("pos")

    reads_characters = config.char and config.char_emb_dim > 0
    has_spelling = reads_characters and not config.charlm
    has_charlms = reads_characters and config.charlm
    vectors = assembly.vectors("pos") if config.pretrain else None
    charlms = assembly.charlms("pos", ["forward", "backward"] if has_charlms else [])

    # Each block's width and its projection's, by the name of the original's projection.
    features: dict[str, list[int]] = {}
    if vectors:
        features["trans_pretrained"] = [vectors.size, config.transformed_dim]
    if has_spelling:
        features["spelling"] = [config.transformed_dim, 0]
    for way, charlm in zip(("forward", "backward"), charlms, strict=False):
        features[f"charmodel_{way}_transform"] = [charlm.size, config.charlm_transform_dim or 0]

    states = remap_into_parts(checkpoint, _rules(checkpoint, config, features))
    if has_spelling:
        assembly.add_part(
            "spelling",
            checkpoint,
            states.pop("spelling", {}),
            "spelling",
            characters=len(vocabularies["char"]["_id2unit"]),
            embedding_size=config.char_emb_dim,
            hidden_size=config.char_hidden_dim,
            layers=config.char_num_layers,
            bidirectional=bool(config.char_bidirectional),
            output_size=config.transformed_dim,
        )
    [upos] = _column(vocabularies["upos"]).slots
    assembly.add_part(
        "tagger",
        checkpoint,
        states["tagger"] | states["spelling"],  # any left over are reported as such
        "tagger",
        words=len(vocabularies["word"]["_id2unit"]),
        embedding_size=config.word_emb_dim,
        features=list(features.values()),
        hidden_size=config.hidden_dim,
        layers=config.num_layers,
        head_size=config.deep_biaff_hidden_dim,
        tags=len(upos),
    )
    _add_heads(assembly, checkpoint, config, states, len(upos))

    settings = TaggerSettings(
        lowercase=bool(vocabularies["word"]["lower"]),
        characters=alphabet(vocabularies["char"]) if has_spelling else None,
        vectors=vectors.name if vectors else None,
        charlms=[charlm.name for charlm in charlms],
        upos=[None if tag == "_" else tag for tag in upos],
        xpos=_column(vocabularies["xpos"]),
        feats=_column(vocabularies["feats"]),
    )
    assembly.add_settings("pos", settings)
    assembly.add_lookup("pos_words", vocabularies["word"]["_unit2id"])
    assembly.add_samples("pos", vocabularies["word"]["_id2unit"])
    assembly.columns.add("upos")
    if _has_values(settings.xpos):
        assembly.columns.add("xpos")
    if _has_values(settings.feats):
        assembly.columns.add("feats")


def _rules(
    checkpoint: Checkpoint, config: TaggerConfig, projections: Iterable[str]
) -> list[Rename | Drop]:
    """`_RULES`, and those that depend on this tagger's layers and columns."""
    columns = checkpoint.data["config"].get("tag_columns") or []  # UPOS, XPOS, features, others
    parents = [list(row[_PARENTS]) for row in columns[1:3] if len(row) > _PARENTS]
    if config.tag_column_link != "tag_emb" or any(parent != ["upos"] for parent in parents):
        checkpoint.refuse("XPOS or features that depend on more than the UPOS tag")

    rules = [*_RULES]
    for name, *_ in columns[3:]:
        reason = "serves an extra column, which Stanza's pipeline discards"
        rules.append(Drop(rf"tag_((hid|clf)\.{re.escape(name)}|emb)\..*", reason))
    for index, name in enumerate(projections):
        rules.append(Rename(rf"{name}\.weight", f"tagger/projections.{index}.weight"))
    for n in range(config.num_layers):
        rules += packed_lstm_rules(rf"taggerlstm\.lstm\.{n}", f"tagger/layers.{n}.lstm", 2, 1)
    directions, layers = 2 if config.char_bidirectional else 1, config.char_num_layers
    return [*rules, *packed_lstm_rules(r"charmodel\.charlstm", "spelling/lstm", directions, layers)]


def _add_heads(
    assembly: Assembly,
    checkpoint: Checkpoint,
    config: TaggerConfig,
    states: dict[str, State],
    tags: int,
) -> None:
    state, heads = states["heads"], {}
    if config.share_hid:  # such heads do not read the UPOS
        state["upos"] = np.zeros((tags, 0), np.float32)
    for column in ("xpos", "feats"):
        vocabulary = checkpoint.data["vocab"][column]
        is_composite = "sep" in vocabulary
        hidden_size = config.deep_biaff_hidden_dim
        if config.share_hid:
            for key in ("weight", "bias"):
                state[f"{column}.hidden.{key}"] = states["tagger"][f"upos_hid.{key}"]
        elif is_composite:
            hidden_size = config.composite_deep_biaff_hidden_dim

        sizes = [len(slot) for slot in _column(vocabulary).slots]
        names = [f"{column}.{slot}" for slot in range(len(sizes))] if is_composite else [column]
        for name, size in zip(names, sizes, strict=True):
            if len(state.get(f"{name}.weight", ())) != size:
                raise CheckpointError(
                    "{path} does not fit its configuration: it has no classifier for the {size} "
                    "values of {name}. Download it again.",
                    path=checkpoint.path,
                    size=size,
                    name=name,
                )
        for key in ("weight", "bias"):
            state[f"{column}.{key}"] = np.concatenate([state.pop(f"{n}.{key}") for n in names])
        state[f"{column}.columns"] = _places(sizes)
        heads[column] = {
            "hidden_size": hidden_size,
            "values": sum(sizes),
            "slots": len(sizes),
            "widest": max(sizes),
        }

    assembly.add_part(
        "tag_heads",
        checkpoint,
        state,
        "tag_heads",
        state_size=2 * config.hidden_dim,
        tags=tags,
        tag_size=state["upos"].shape[1],
        **heads,
    )


def _places(sizes: Sequence[int]) -> Array:
    """`[slots, widest]`: where each slot's values stand among all, padded with its first."""
    places, first = np.empty((len(sizes), max(sizes)), np.int64), 0
    for row, size in zip(places, sizes, strict=True):
        row[:] = first
        row[:size] += np.arange(size)
        first += size
    return places


def _column(vocabulary: Json) -> ColumnSettings:
    """A composite vocabulary has a slot for each key or position; any other has one slot."""
    units = vocabulary["_id2unit"]
    if "sep" not in vocabulary:
        empty = _EMPTY if vocabulary.get("ignore") else None
        return ColumnSettings("", [_slot(units, "", empty)])
    slots = [
        _slot(values, f"{key}=" if vocabulary["keyed"] else "", _EMPTY)
        for key, values in units.items()
    ]
    return ColumnSettings(vocabulary["sep"] or "", slots)


def _slot(units: Iterable[str], prefix: str, empty: int | None) -> list[str | None]:
    return [None if index == empty else prefix + unit for index, unit in enumerate(units)]


def _has_values(column: ColumnSettings) -> bool:
    """False if the treebank left this column empty."""
    return any(value != "_" for slot in column.slots for value in slot[_RESERVED_IDS:])
