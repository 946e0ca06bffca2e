"""Stanza's graphs: one for each network of a package, over a padded batch."""

from collections.abc import Callable, Mapping
from functools import singledispatch

import torch
from torch import nn

from speechzoo_models.graph import GraphSpec, Input, Network, Output
from speechzoo_models.stanza.embeddings import CharacterLanguageModel, Spelling, Vectors
from speechzoo_models.stanza.int8 import Int8LanguageModel
from speechzoo_models.stanza.model import (
    ContextualClassifier,
    CutClassifier,
    Tagger,
    TagHeads,
    Tokenizer,
)
from speechzoo_models.stanza.seq2seq import Decoder, Encoder

KINDS: dict[str, Callable[..., nn.Module]] = {
    "tokenizer": Tokenizer,
    "cut_classifier": CutClassifier,
    "vectors": Vectors,
    "charlm": CharacterLanguageModel,
    "spelling": Spelling,
    "tagger": Tagger,
    "tag_heads": TagHeads,
    "encoder": Encoder,
    "decoder": Decoder,
    "contextual_classifier": ContextualClassifier,
}

_BATCH, _STEPS = 3, 7  # of the traced examples
_WORD_DOC = (
    "Ids between the start id 2 and the end id 3, padded with 0. A word's unseen characters are "
    "numbered upward from the size of the vocabulary."
)


class Stanza(Network):
    """The networks of one package.

    Args:
        parts: For each graph, by name: its `kind`, and the arguments of that kind's class.
    """

    def __init__(self, parts: Mapping[str, Mapping[str, object]]) -> None:
        super().__init__()
        self._int8 = False
        for name, part in parts.items():
            arguments = {key: value for key, value in part.items() if key != "kind"}
            self.add_module(name, KINDS[str(part["kind"])](**arguments))

    def use_int8(self) -> None:
        """Only the language models. The rest is too small a share of the time to be worth it."""
        if not any(isinstance(part, CharacterLanguageModel) for part in self.children()):
            raise NotImplementedError("this package has no character language models")
        self._int8 = True

    def graphs(self) -> list[GraphSpec]:
        graphs = []
        for name, part in self.named_children():
            if self._int8 and isinstance(part, CharacterLanguageModel):
                part = Int8LanguageModel(part)
            graphs.append(_graph(part, name))
        return graphs


@singledispatch
def _graph(part: nn.Module, name: str) -> GraphSpec:
    """The declaration that is registered for the part's class."""
    raise TypeError(f"{type(part).__name__} has no graph")


@_graph.register
def _tokenizer(part: Tokenizer, name: str) -> GraphSpec:
    inputs = [
        _ids("characters", "characters", "Ids from tokenize.json."),
        _floats("features", "characters", part.feature_size, "Flags, 0 or 1."),
        _lengths(),
        *_context("characters", part.context_size),
    ]
    doc = "0 inside a token, 1 token end, 2 sentence end, 3 multi-word end, 4 both."
    return GraphSpec(name, part, inputs, [Output("labels", ("batch", "characters"), doc)])


@_graph.register
def _cut_classifier(part: CutClassifier, name: str) -> GraphSpec:
    doc = "Ids from mwt.json, between the start id 2 and the end id 3."
    inputs = [_ids("characters", "characters", doc), _lengths()]
    cuts = Output("cuts", ("batch", "characters"), "1 where a character starts a new word.")
    return GraphSpec(name, part, inputs, [cuts])


@_graph.register
def _vectors(part: Vectors, name: str) -> GraphSpec:
    inputs = [_one_id("words", f"Rows from {name}.jsonl; 1 for an unknown word.")]
    return GraphSpec(name, part, inputs, [Output("vectors", ("batch", part.weight.shape[1]))])


@_graph.register
def _spelling(part: Spelling, name: str) -> GraphSpec:
    inputs = [_ids("characters", "characters", "Ids from pos.json."), _lengths()]
    outputs = [Output("spelling", ("batch", part.trans_char.out_features))]
    return GraphSpec(name, part, inputs, outputs)


@_graph.register
def _language_model(part: CharacterLanguageModel | Int8LanguageModel, name: str) -> GraphSpec:
    characters = _ids("characters", "characters", f"Ids from {name}.json.")
    if isinstance(part, Int8LanguageModel):
        characters = Input(
            "characters", characters.example[:, :1].clone(), ("batch", 1), characters.doc
        )
        layers, _, size = part.model.h_init.shape
    else:
        layers, _, size = part.h_init.shape
    state_axes = (layers, "batch", size)
    inputs = [
        characters,
        _lengths(),
        Input("resume", torch.tensor(1), (), "0 to start a text, 1 to go on from a state."),
        Input("hidden", torch.zeros(layers, _BATCH, size), state_axes, "The last next_hidden."),
        Input("cell", torch.zeros(layers, _BATCH, size), state_axes, "The last next_cell."),
    ]
    outputs = [
        Output("states", (*characters.axes, size)),
        Output("next_hidden", state_axes),
        Output("next_cell", state_axes),
    ]
    return GraphSpec(name, part, inputs, outputs)


@_graph.register
def _tagger(part: Tagger, name: str) -> GraphSpec:
    inputs = [_ids("words", "words", "Ids from pos_words.jsonl."), _lengths()]
    if part.widths:
        doc = "Each word's vector, then its spelling or the language models' states."
        inputs.append(_floats("features", "words", sum(part.widths), doc))
    outputs = [
        Output("upos_scores", ("batch", "words", part.upos_clf.out_features), "Logits."),
        Output("states", ("batch", "words", part.upos_hid.in_features), "For the heads."),
    ]
    return GraphSpec(name, part, inputs, outputs)


@_graph.register
def _tag_heads(part: TagHeads, name: str) -> GraphSpec:
    inputs = [
        _one_vector("states", part.xpos.hidden.in_features, "The tagger's states."),
        Input("upos", torch.tensor(1), (), "The UPOS id that all these words were given."),
    ]
    doc = "For each slot, a value id in pos.json."
    outputs = [
        Output("xpos", ("batch", len(part.xpos.columns)), doc),
        Output("feats", ("batch", len(part.feats.columns)), doc),
    ]
    return GraphSpec(name, part, inputs, outputs)


@_graph.register
def _encoder(part: Encoder, name: str) -> GraphSpec:
    tagged, size = part.pos_embedding is not None, part.encoder.output_size
    inputs = [_ids("characters", "characters", _WORD_DOC), _lengths()]
    if tagged or part.context_size:
        inputs.append(_one_id("upos", "Ids from lemma.json."))
    inputs += _context("characters", part.context_size)
    outputs = [
        Output("memory", ("batch", "positions" if tagged else "characters", size)),
        Output("hidden", ("batch", size)),
        Output("cell", ("batch", size)),
    ]
    if part.edit_clf is not None:
        outputs.append(Output("edit", ("batch",), "0 decode, 1 keep, 2 lowercase the word."))
    return GraphSpec(name, part, inputs, outputs)


@_graph.register
def _decoder(part: Decoder, name: str) -> GraphSpec:
    doc = "From the encoder."
    axis, steps = ("positions", _STEPS + 1) if part.tagged else ("characters", _STEPS)
    inputs = [
        _ids("characters", "characters", _WORD_DOC),
        Input("memory", torch.zeros(_BATCH, steps, part.size), ("batch", axis, part.size), doc),
        _one_vector("hidden", part.size, doc),
        _one_vector("cell", part.size, doc),
    ]
    decoded = Output("decoded", ("batch", part.steps), "Ids, up to the first end id 3.")
    return GraphSpec(name, part, inputs, [decoded])


@_graph.register
def _contextual_classifier(part: ContextualClassifier, name: str) -> GraphSpec:
    inputs = [
        _floats("vectors", "words", part.delta_embedding.embedding_dim, "Word vectors."),
        _ids("words", "words", f"Ids from {name}.jsonl."),
        _ids("upos", "words", "Ids from this classifier's entry in lemma.json."),
        _lengths(),
        *_context("words", part.context_size),
    ]
    lemmas = Output("lemmas", ("batch", "words"), "Meaningful at the ambiguous words only.")
    return GraphSpec(name, part, inputs, [lemmas])


def _ids(name: str, axis: str, doc: str) -> Input:
    return Input(name, torch.ones(_BATCH, _STEPS, dtype=torch.int64), ("batch", axis), doc)


def _floats(name: str, axis: str, size: int, doc: str) -> Input:
    return Input(name, torch.zeros(_BATCH, _STEPS, size), ("batch", axis, size), doc)


def _one_id(name: str, doc: str) -> Input:
    return Input(name, torch.ones(_BATCH, dtype=torch.int64), ("batch",), doc)


def _one_vector(name: str, size: int, doc: str) -> Input:
    return Input(name, torch.zeros(_BATCH, size), ("batch", size), doc)


def _lengths() -> Input:
    return Input("lengths", torch.full((_BATCH,), _STEPS), ("batch",), "True lengths, at least 1.")


def _context(axis: str, size: int) -> list[Input]:
    """The input for the states of character language models, if the network reads any."""
    doc = "States of the character language models, forward first; zero in the padding."
    return [_floats("context", axis, size, doc)] if size else []
