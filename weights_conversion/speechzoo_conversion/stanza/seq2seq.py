"""The encoder-decoder that lemmatizers and some expanders share."""

from collections.abc import Sequence

from speechzoo.records import Json
from speechzoo.tasks.stanza.settings import WordModelSettings
from speechzoo_conversion.mapping import Drop, Rename
from speechzoo_conversion.stanza.assembly import Assembly, Shared, remap_into_parts
from speechzoo_conversion.stanza.checkpoints import Checkpoint, Seq2SeqConfig, alphabet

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
    vocabulary: Json,
    charlms: Sequence[Shared] = (),
) -> WordModelSettings:
    """Add `<name>_encoder` and `<name>_decoder`, and return what the task must know."""
    config = checkpoint.config(Seq2SeqConfig)
    if config.attn_type != "soft":
        checkpoint.refuse(f"{config.attn_type} attention")
    states = remap_into_parts(checkpoint, _RULES)
    symbols = vocabulary["_id2unit"]
    assembly.add_part(
        f"{name}_encoder",
        checkpoint,
        states["encoder"],
        "encoder",
        characters=len(symbols),
        embedding_size=config.emb_dim,
        hidden_size=config.hidden_dim // 2,
        layers=config.num_layers,
        tags=config.pos_vocab_size if config.pos else 0,
        context_size=sum(charlm.size for charlm in charlms),
        edits=config.num_edit if config.edit else 0,
    )
    assembly.add_part(
        f"{name}_decoder",
        checkpoint,
        states["decoder"] | {"embedding.weight": states["encoder"]["embedding.weight"]},
        "decoder",
        characters=len(symbols),
        embedding_size=config.emb_dim,
        hidden_size=config.hidden_dim,
        steps=config.max_dec_len,
        beams=config.beam_size if name == "lemma" else _EXPANDER_BEAMS,
        tagged=bool(config.pos),
        copy=bool(config.copy),
        allow_unknown=name == "lemma",
    )
    return WordModelSettings(
        kind="seq2seq",
        characters=alphabet(vocabulary),
        symbols=symbols,
        charlms=[charlm.name for charlm in charlms],
        steps=config.max_dec_len,
    )
