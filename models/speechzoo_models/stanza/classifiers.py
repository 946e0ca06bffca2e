"""Two small BiLSTM classifiers: where to cut a token, and which lemma fits the sentence."""

import torch
from torch import Tensor, nn

from speechzoo_models.graph import GraphSpec, Output
from speechzoo_models.layers.lstm import LSTM
from speechzoo_models.stanza.part import (
    Part,
    context_inputs,
    floats_input,
    ids_input,
    lengths_input,
    two_layers,
)

_CONTEXTUAL_MLP_SIZE = 64  # fixed in the original


class CutClassifier(Part):
    """The expander for languages whose words always spell their multi-word token."""

    def __init__(self, characters: int, embedding_size: int, hidden_size: int, layers: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(characters, embedding_size)
        self.encoder = LSTM(embedding_size, hidden_size // 2, layers, bidirectional=True)
        self.output_layer = two_layers(hidden_size, hidden_size, 2)

    def forward(self, characters: Tensor, lengths: Tensor) -> Tensor:
        """``[B, T]``, ``[B]`` -> ``[B, T]``."""
        scores: Tensor = self.output_layer(self.encoder(self.embedding(characters), lengths)[0])
        return scores.argmax(2)

    def graph(self, name: str) -> GraphSpec:
        doc = "Ids from mwt.json, between the start id 2 and the end id 3."
        inputs = [ids_input("characters", "characters", doc), lengths_input()]
        cuts = Output("cuts", ("batch", "characters"), "1 where a character starts a new word.")
        return GraphSpec(name, self, inputs, [cuts])


class ContextualClassifier(Part):
    """Chooses among the lemmas of an ambiguous word, such as English ``'s``."""

    def __init__(
        self,
        vector_size: int,
        words: int,
        tags: int,
        tag_size: int,
        context_size: int,
        hidden_size: int,
        lemmas: int,
    ) -> None:
        super().__init__()
        self.context_size = context_size
        self.delta_embedding = nn.Embedding(words, vector_size)
        self.upos_emb = nn.Embedding(tags, tag_size) if tag_size else None
        self.lstm = LSTM(vector_size + tag_size + context_size, hidden_size, bidirectional=True)
        self.mlp = two_layers(2 * hidden_size, _CONTEXTUAL_MLP_SIZE, lemmas)

    def forward(
        self,
        vectors: Tensor,
        words: Tensor,
        upos: Tensor,
        lengths: Tensor,
        context: Tensor | None = None,
    ) -> Tensor:
        """``[B, T, V]``, ``[B, T]``, ``[B, T]``, ``[B]``, ``[B, T, C]`` -> ``[B, T]``."""
        inputs = [vectors + self.delta_embedding(words)]
        if self.upos_emb is not None:
            inputs.append(self.upos_emb(upos))
        if context is not None:
            inputs.append(context)
        scores: Tensor = self.mlp(self.lstm(torch.cat(inputs, 2), lengths)[0])
        return scores.argmax(2)

    def graph(self, name: str) -> GraphSpec:
        inputs = [
            floats_input("vectors", "words", self.delta_embedding.embedding_dim, "Word vectors."),
            ids_input("words", "words", f"Ids from {name}.jsonl."),
            ids_input("upos", "words", "Ids from this classifier's entry in lemma.json."),
            lengths_input(),
            *context_inputs("words", self.context_size),
        ]
        lemmas = Output("lemmas", ("batch", "words"), "Meaningful at the ambiguous words only.")
        return GraphSpec(name, self, inputs, [lemmas])
