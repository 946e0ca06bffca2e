"""The character encoder behind the lemmatizer and one of the expanders."""

import torch
from torch import Tensor, nn

from speechzoo_models.graph import GraphSpec, Output
from speechzoo_models.layers.lstm import LSTM
from speechzoo_models.stanza.part import (
    UNKNOWN,
    Part,
    context_inputs,
    ids_input,
    lengths_input,
    row_input,
    two_layers,
)

CHARACTERS_DOC = (
    "Ids between the start id 2 and the end id 3, padded with 0. A word's unseen characters are "
    "numbered upward from the size of the vocabulary."
)


def embed(embedding: nn.Embedding, ids: Tensor) -> Tensor:
    embedded: Tensor = embedding(torch.where(ids < embedding.num_embeddings, ids, UNKNOWN))
    return embedded


class Encoder(Part):
    """Reads a word, after its UPOS if ``tags`` is not 0, and chooses among ``edits``."""

    def __init__(
        self,
        characters: int,
        embedding_size: int,
        hidden_size: int,
        layers: int,
        tags: int,
        context_size: int,
        edits: int,
    ) -> None:
        super().__init__()
        self.context_size = context_size
        self.embedding = nn.Embedding(characters, embedding_size)
        self.pos_embedding = nn.Embedding(tags, embedding_size) if tags else None
        self.encoder = LSTM(embedding_size + context_size, hidden_size // 2, layers, True)
        self.edit_clf = two_layers(hidden_size, hidden_size // 2, edits) if edits else None

    def forward(
        self,
        characters: Tensor,
        lengths: Tensor,
        upos: Tensor | None = None,
        context: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        """``[B, T]``, twice ``[B]``, ``[B, T, C]`` -> ``[B, P, H]``, twice ``[B, H]``, ``[B]``."""
        x = embed(self.embedding, characters)
        if self.pos_embedding is not None:
            x, lengths = torch.cat([self.pos_embedding(upos).unsqueeze(1), x], 1), lengths + 1
            if context is not None:  # padded at the end, so it runs one place ahead, as trained
                context = nn.functional.pad(context, (0, 0, 0, 1))
        if context is not None:
            x = torch.cat([x, context], 2)
        memory, (h, c) = self.encoder(x, lengths)
        hidden, cell = torch.cat([h[-1], h[-2]], 1), torch.cat([c[-1], c[-2]], 1)
        if self.edit_clf is None:
            return memory, hidden, cell
        return memory, hidden, cell, self.edit_clf(hidden).argmax(1)

    def graph(self, name: str) -> GraphSpec:
        tagged, size = self.pos_embedding is not None, self.encoder.output_size
        inputs = [ids_input("characters", "characters", CHARACTERS_DOC), lengths_input()]
        if tagged or self.context_size:
            inputs.append(row_input("upos", "Ids from lemma.json."))
        inputs += context_inputs("characters", self.context_size)
        outputs = [
            Output("memory", ("batch", "positions" if tagged else "characters", size)),
            Output("hidden", ("batch", size)),
            Output("cell", ("batch", size)),
        ]
        if self.edit_clf is not None:
            outputs.append(Output("edit", ("batch",), "0 decode, 1 keep, 2 lowercase the word."))
        return GraphSpec(name, self, inputs, outputs)
