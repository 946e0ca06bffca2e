"""Tokenizers and multi-word expanders."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from speechzoo.errors import CheckpointError
from speechzoo.tasks.stanza import patterns
from speechzoo.tasks.stanza.settings import TokenizerSettings, WordModelSettings
from speechzoo_conversion.mapping import Rename, remap
from speechzoo_conversion.stanza.assembly import Assembly, State
from speechzoo_conversion.stanza.checkpoints import (
    Checkpoint,
    Seq2SeqConfig,
    TokenizerConfig,
    alphabet,
    under_todays_names,
)
from speechzoo_conversion.stanza.seq2seq import add_seq2seq

_TOKENIZER_RULES = [Rename(r"(embeddings|rnn2?|(tok|sent|mwt)_clf2?)\..*")]
_CLASSIFIER_RULES = [Rename(r"(embedding|encoder|output_layer)\..*")]
_SENTENCE_MARKS = {"la_ittb": ":;"}


def add_tokenizer(assembly: Assembly, checkpoint: Checkpoint) -> None:
    config, vocabulary = checkpoint.config(TokenizerConfig), checkpoint.data["vocab"]
    if config.conv_res is not None:
        checkpoint.refuse("residual convolutions (conv_res)")
    if "all_caps" in config.feat_funcs and _reads_syllables(vocabulary["_id2unit"]):
        checkpoint.refuse("whole syllables as its input, as early Vietnamese tokenizers did")
    flags = _flags(checkpoint, config.feat_funcs)
    reach = (config.num_dict_feat or 0) if config.use_dictionary else 0
    charlms = assembly.charlms("tokenize", ["forward"] if config.charlm_forward_file else [])
    multiword = config.use_mwt is not False  # older files have the classifier, and no switch

    state = remap(checkpoint.data["model"], _TOKENIZER_RULES, str(checkpoint.path))
    gated = config.hierarchical and config.hier_invtemp > 0
    if gated:
        state["gate_sharpness"] = np.array([config.hier_invtemp], np.float32)
    assembly.add_part(
        "tokenizer",
        checkpoint,
        _stack_classifiers(state, multiword, config.hierarchical),
        "tokenizer",
        characters=len(vocabulary["_id2unit"]),
        embedding_size=config.emb_dim,
        feature_size=len(flags) + 2 * reach,
        context_size=sum(charlm.size for charlm in charlms),
        hidden_size=config.hidden_dim,
        layers=config.rnn_layers,
        multiword=multiword,
        hierarchical=config.hierarchical,
        gated=gated,
    )
    if reach:
        assembly.add_lookup("tokenize_lexicon", _pieces(checkpoint.data["lexicon"]))
    settings = TokenizerSettings(
        characters=alphabet(vocabulary),
        flags=flags,
        lexicon_reach=reach,
        charlms=[charlm.name for charlm in charlms],
        skip_newlines=bool(config.skip_newline),
        sentence_marks=_SENTENCE_MARKS.get(config.shorthand or "", ""),
    )
    assembly.add_settings("tokenize", settings)
    assembly.add_samples("tokenize", vocabulary["_id2unit"])


def _reads_syllables(units: Iterable[str]) -> bool:
    return any(len(unit) > 1 for unit in units if unit not in ("<PAD>", "<UNK>"))


def _flags(checkpoint: Checkpoint, named: list[str]) -> list[str]:
    """The character features in the network's order, which is only partly the file's."""
    named = under_todays_names(named)
    flags = [name for name in named if name in patterns.CHARACTER_FLAGS]
    flags += [name for name in (*patterns.PARAGRAPH_FLAGS, *patterns.SPAN_FLAGS) if name in named]
    if unknown := [name for name in named if name not in flags]:
        checkpoint.refuse(f"the character feature {unknown[0]}")
    return flags


def _stack_classifiers(state: State, multiword: bool, hierarchical: bool) -> State:
    """Three classifiers of one output become one of three."""
    ends = ("tok", "sent", "mwt") if multiword else ("tok", "sent")
    targets = {"clf.weight": "ends.weight", "clf.bias": "ends.bias"}
    if hierarchical:
        targets["clf2.weight"] = "ends2.weight"
    stacked = dict(state)
    for source, target in targets.items():
        stacked[target] = np.concatenate([stacked.pop(f"{end}_{source}") for end in ends])
    return stacked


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
    config = checkpoint.config(Seq2SeqConfig)
    is_consulted = config.dict_only or config.ensemble_dict
    assembly.add_lookup("mwt_dictionary", checkpoint.data["dict"] if is_consulted else {})
    assembly.add_samples("mwt", checkpoint.data["dict"])
    if config.dict_only:
        settings = WordModelSettings("dictionary")
    elif config.force_exact_pieces:
        settings = _add_cut_classifier(assembly, checkpoint, config)
    else:
        settings = add_seq2seq(assembly, checkpoint, "mwt", checkpoint.data["vocab"])
    assembly.add_settings("mwt", settings)


def _add_cut_classifier(
    assembly: Assembly, checkpoint: Checkpoint, config: Seq2SeqConfig
) -> WordModelSettings:
    if "dec2vocab.weight" in checkpoint.data["model"]:
        raise CheckpointError(
            "{path} does not fit its configuration: force_exact_pieces calls for a "
            "character classifier, but it holds a seq2seq decoder and no output_layer, as files "
            "from before Stanza 1.9 do. Stanza would run it with a random layer. Download the "
            "current file, or keep only tokenize in `processors`.",
            path=checkpoint.path,
            option="processors",
        )
    vocabulary = checkpoint.data["vocab"]
    assembly.add_part(
        "mwt_classifier",
        checkpoint,
        remap(checkpoint.data["model"], _CLASSIFIER_RULES, str(checkpoint.path)),
        "cut_classifier",
        characters=len(vocabulary["_id2unit"]),
        embedding_size=config.emb_dim,
        hidden_size=config.hidden_dim // 2,
        layers=config.num_layers,
    )
    return WordModelSettings("classifier", alphabet(vocabulary))
