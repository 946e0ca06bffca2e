"""Tokenizers and multi-word expanders."""

from collections import defaultdict
from collections.abc import Iterable

import torch

from speechzoo.errors import CheckpointError
from speechzoo.tasks.stanza import patterns
from speechzoo_conversion.mapping import Rename, remap
from speechzoo_conversion.stanza.assembly import Assembly, Checkpoint, alphabet
from speechzoo_conversion.stanza.seq2seq import add_seq2seq

_TOKENIZER_RULES = [Rename(r"(embeddings|rnn2?|(tok|sent|mwt)_clf2?)\..*")]
_CLASSIFIER_RULES = [Rename(r"(embedding|encoder|output_layer)\..*")]
_SENTENCE_MARKS = {"la_ittb": ":;"}


def add_tokenizer(assembly: Assembly, checkpoint: Checkpoint) -> None:
    config, vocabulary = checkpoint.data["config"], checkpoint.data["vocab"]
    if config.get("conv_res") is not None:
        checkpoint.refuse("residual convolutions (conv_res)")
    named = config["feat_funcs"]
    flags = [name for name in named if name in patterns.CHARACTER_FLAGS]
    flags += [name for name in (*patterns.PARAGRAPH_FLAGS, *patterns.SPAN_FLAGS) if name in named]
    if unknown := [name for name in named if name not in flags]:
        checkpoint.refuse(f"the character feature {unknown[0]}")
    reach = config["num_dict_feat"] if config.get("use_dictionary") else 0
    charlms = assembly.charlms("tokenize", ["forward"] * bool(config.get("charlm_forward_file")))
    multiword = config.get("use_mwt") is None or bool(config["use_mwt"])

    state = remap(checkpoint.data["model"], _TOKENIZER_RULES, str(checkpoint.path))
    stacked = ["clf.weight", "clf.bias", *["clf2.weight"] * bool(config["hierarchical"])]
    for key in stacked:  # three classifiers of one output become one of three
        rows = [state.pop(f"{end}_{key}") for end in ("tok", "sent", "mwt")[: 2 + multiword]]
        state[key.replace("clf", "ends")] = torch.cat(rows)
    assembly.add_part(
        "tokenizer",
        checkpoint.path,
        state,
        kind="tokenizer",
        characters=len(vocabulary["_id2unit"]),
        embedding_size=config["emb_dim"],
        feature_size=len(flags) + 2 * reach,
        context_size=sum(charlms.values()),
        hidden_size=config["hidden_dim"],
        layers=config["rnn_layers"],
        multiword=multiword,
        hierarchical=bool(config["hierarchical"]),
        gate_sharpness=config["hier_invtemp"],
    )
    if reach:
        assembly.add_table("tokenize_lexicon", _pieces(checkpoint.data["lexicon"]))
    assembly.add_config(
        "tokenize",
        characters=alphabet(vocabulary),
        flags=flags,
        lexicon_reach=reach,
        charlms=list(charlms),
        skip_newlines=bool(config.get("skip_newline")),
        sentence_marks=_SENTENCE_MARKS.get(config["shorthand"], ""),
    )
    assembly.add_samples("tokenize", vocabulary["_id2unit"])


def _pieces(lexicon: Iterable[str]) -> dict[str, int]:
    """The words of two or more characters, and their beginnings and endings of that length."""
    kinds: dict[str, int] = defaultdict(int)
    for word in sorted(word for word in lexicon if len(word) > 1):
        kinds[word] |= patterns.WORD
        for size in range(2, len(word)):
            kinds[word[:size]] |= patterns.PREFIX
            kinds[word[-size:]] |= patterns.SUFFIX
    return kinds


def add_expander(assembly: Assembly, checkpoint: Checkpoint) -> None:
    config, vocabulary = checkpoint.data["config"], checkpoint.data["vocab"]
    consulted = config["dict_only"] or config.get("ensemble_dict")
    assembly.add_table("mwt_dictionary", checkpoint.data["dict"] if consulted else {})
    assembly.add_samples("mwt", checkpoint.data["dict"])
    if config["dict_only"]:
        assembly.add_config("mwt", kind="dictionary")
    elif not config.get("force_exact_pieces"):
        assembly.add_config("mwt", **add_seq2seq(assembly, checkpoint, "mwt", vocabulary, {}))
    elif "dec2vocab.weight" in checkpoint.data["model"]:
        raise CheckpointError(
            f"{checkpoint.path} does not fit its configuration: force_exact_pieces calls for a "
            "character classifier, but it holds a seq2seq decoder and no output_layer, as files "
            "from before Stanza 1.9 do. Stanza would run it with a random layer. Download the "
            "current file, or export model.processors=[tokenize]."
        )
    else:
        assembly.add_part(
            "mwt_classifier",
            checkpoint.path,
            remap(checkpoint.data["model"], _CLASSIFIER_RULES, str(checkpoint.path)),
            kind="cut_classifier",
            characters=len(vocabulary["_id2unit"]),
            embedding_size=config["emb_dim"],
            hidden_size=config["hidden_dim"],
            layers=config["num_layers"],
        )
        assembly.add_config("mwt", kind="classifier", characters=alphabet(vocabulary))
