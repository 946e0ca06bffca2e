"""Three ways to turn a word into numbers: its vector, its spelling, and its place in the text."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.lstm import LSTM


class Vectors(nn.Module):
    """Pretrained word vectors."""

    def __init__(self, words: int, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(words, size))

    def forward(self, words: Tensor) -> Tensor:
        """`[B]` -> `[B, size]`."""
        return functional.embedding(words, self.weight)


class _CharacterReader(nn.Module):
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
        self.h_init = nn.Parameter(torch.zeros(layers * self.lstm.directions, 1, hidden_size))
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
        """`[B, T]`, `[B]` -> `[B, output_size]`."""
        state = initial_state(self.h_init, self.c_init, characters)
        states, _ = self.lstm(self.char_emb(characters), lengths, state)  # zero in the padding
        weights = torch.sigmoid(self.char_attn(states)).transpose(1, 2)  # [B, 1, T]
        spelling: Tensor = self.trans_char((weights @ states).squeeze(1))
        return spelling


class CharacterLanguageModel(_CharacterReader):
    """A language model without its output layer. A long text may be read in slices."""

    def forward(
        self, characters: Tensor, lengths: Tensor, resume: Tensor, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`[B, T]`, `[B]`, `[]`, twice `[layers, B, H]` -> `[B, T, H]` and the next state."""
        state = (
            torch.where(resume > 0, hidden, self.h_init),
            torch.where(resume > 0, cell, self.c_init),
        )
        states, (hidden, cell) = self.lstm(self.char_emb(characters), lengths, state)
        return states, hidden, cell


def initial_state(hidden: Tensor, cell: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
    """Repeat a learnt `[layers, 1, H]` state for each item of `batch`."""
    return hidden.expand(-1, batch.shape[0], -1), cell.expand(-1, batch.shape[0], -1)
