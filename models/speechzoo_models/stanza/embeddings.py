"""Three ways to turn a word into numbers: its vector, its spelling, and its place in the text."""

import torch
from torch import Tensor, nn

from speechzoo_models.graph import GraphSpec, Input, Output
from speechzoo_models.layers.lstm import LSTM
from speechzoo_models.stanza.part import (
    Part,
    ids_input,
    initial_state,
    lengths_input,
    row_input,
    state_input,
)


class Vectors(Part):
    """Pretrained word vectors."""

    def __init__(self, words: int, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(words, size))

    def forward(self, words: Tensor) -> Tensor:
        """``[B]`` -> ``[B, size]``."""
        return nn.functional.embedding(words, self.weight)

    def graph(self, name: str) -> GraphSpec:
        inputs = [row_input("words", f"Rows from {name}.jsonl; 1 for an unknown word.")]
        return GraphSpec(name, self, inputs, [Output("vectors", ("batch", self.weight.shape[1]))])


class _CharacterReader(Part):
    """An LSTM over characters that starts from a learnt state."""

    def __init__(
        self,
        characters: int,
        embedding_size: int,
        hidden_size: int,
        layers: int,
        bidirectional: bool = False,
    ) -> None:
        super().__init__()
        self.char_emb = nn.Embedding(characters, embedding_size)
        self.lstm = LSTM(embedding_size, hidden_size, layers, bidirectional)
        self.h_init = nn.Parameter(torch.zeros(layers * (1 + bidirectional), 1, hidden_size))
        self.c_init = nn.Parameter(torch.zeros_like(self.h_init))


class Spelling(_CharacterReader):
    """The tagger's character model: a gated sum of the states within one word."""

    def __init__(
        self,
        characters: int,
        embedding_size: int,
        hidden_size: int,
        layers: int,
        bidirectional: bool,
        output_size: int,
    ) -> None:
        super().__init__(characters, embedding_size, hidden_size, layers, bidirectional)
        self.char_attn = nn.Linear(self.lstm.output_size, 1, bias=False)
        self.trans_char = nn.Linear(self.lstm.output_size, output_size, bias=False)

    def forward(self, characters: Tensor, lengths: Tensor) -> Tensor:
        """``[B, T]``, ``[B]`` -> ``[B, output_size]``."""
        state = initial_state(self.h_init, self.c_init, characters)
        states, _ = self.lstm(self.char_emb(characters), lengths, state)  # zero in the padding
        weights = torch.sigmoid(self.char_attn(states)).transpose(1, 2)  # [B, 1, T]
        spelling: Tensor = self.trans_char((weights @ states).squeeze(1))
        return spelling

    def graph(self, name: str) -> GraphSpec:
        inputs = [ids_input("characters", "characters", "Ids from pos.json."), lengths_input()]
        outputs = [Output("spelling", ("batch", self.trans_char.out_features))]
        return GraphSpec(name, self, inputs, outputs)


class CharacterLanguageModel(_CharacterReader):
    """A language model without its output layer. A long text may be read in slices."""

    def forward(
        self, characters: Tensor, lengths: Tensor, resume: Tensor, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """``[B, T]``, ``[B]``, ``[]``, twice ``[L, B, H]`` -> ``[B, T, H]`` and the next state."""
        state = (
            torch.where(resume > 0, hidden, self.h_init),
            torch.where(resume > 0, cell, self.c_init),
        )
        states, (hidden, cell) = self.lstm(self.char_emb(characters), lengths, state)
        return states, hidden, cell

    def graph(self, name: str) -> GraphSpec:
        layers, _, size = self.h_init.shape
        inputs = [
            ids_input("characters", "characters", f"Ids from {name}.json."),
            lengths_input(),
            Input("resume", torch.tensor(1), (), "0 to start a text, 1 to go on from a state."),
            state_input("hidden", layers, size, "The last slice's next_hidden."),
            state_input("cell", layers, size, "The last slice's next_cell."),
        ]
        outputs = [
            Output("states", ("batch", "characters", size)),
            Output("next_hidden", (layers, "batch", size)),
            Output("next_cell", (layers, "batch", size)),
        ]
        return GraphSpec(name, self, inputs, outputs)
