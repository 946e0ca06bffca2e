"""The tagger: UPOS from a highway BiLSTM, then XPOS and features given that UPOS."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from speechzoo_models.graph import GraphSpec, Input, Output
from speechzoo_models.layers.lstm import LSTM
from speechzoo_models.stanza.part import (
    Part,
    floats_input,
    ids_input,
    initial_state,
    lengths_input,
    row_input,
)


class HighwayLayer(nn.Module):
    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.lstm = LSTM(input_size, hidden_size, bidirectional=True)
        self.highway = nn.Linear(input_size, 2 * hidden_size)
        self.gate = nn.Linear(input_size, 2 * hidden_size)

    def forward(self, x: Tensor, lengths: Tensor, state: tuple[Tensor, Tensor]) -> Tensor:
        """``[B, T, input_size]`` -> ``[B, T, 2 * hidden_size]``."""
        states: Tensor = self.lstm(x, lengths, state)[0]
        return states + torch.sigmoid(self.gate(x)) * torch.tanh(self.highway(x))


class Tagger(Part):
    """Reads sentences.

    Args:
        features: The width of each block of the ``features`` input, and the width that it is
            projected to (0 for none). The blocks are the word's vector, then its spelling or the
            two language models' states.
    """

    def __init__(
        self,
        words: int,
        embedding_size: int,
        features: Sequence[Sequence[int]],
        hidden_size: int,
        layers: int,
        head_size: int,
        tags: int,
    ) -> None:
        super().__init__()
        self.widths = [width for width, _ in features]
        self.word_emb = nn.Embedding(words, embedding_size) if embedding_size else None
        self.projections = nn.ModuleList(
            nn.Linear(width, to, bias=False) if to else nn.Identity() for width, to in features
        )
        input_size = embedding_size + sum(to or width for width, to in features)
        self.layers = nn.ModuleList(
            HighwayLayer(2 * hidden_size if layer else input_size, hidden_size)
            for layer in range(layers)
        )
        self.h_init = nn.Parameter(torch.zeros(2 * layers, 1, hidden_size))
        self.c_init = nn.Parameter(torch.zeros_like(self.h_init))
        self.upos_hid = nn.Linear(2 * hidden_size, head_size)
        self.upos_clf = nn.Linear(head_size, tags)

    def forward(
        self, words: Tensor, lengths: Tensor, features: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """``[B, T]``, ``[B]``, ``[B, T, F]`` -> scores ``[B, T, tags]``, states ``[B, T, 2H]``."""
        inputs = [] if self.word_emb is None else [self.word_emb(words)]
        if features is not None:
            blocks = features.split(self.widths, 2)
            inputs += [project(x) for project, x in zip(self.projections, blocks, strict=True)]
        x = torch.cat(inputs, 2)
        for index, layer in enumerate(self.layers):
            rows = slice(2 * index, 2 * index + 2)
            x = layer(x, lengths, initial_state(self.h_init[rows], self.c_init[rows], words))
        return self.upos_clf(torch.relu(self.upos_hid(x))), x

    def graph(self, name: str) -> GraphSpec:
        inputs = [ids_input("words", "words", "Ids from pos_words.jsonl."), lengths_input()]
        if self.widths:
            doc = "Each word's vector, then its spelling or the language models' states."
            inputs.append(floats_input("features", "words", sum(self.widths), doc))
        outputs = [
            Output("upos_scores", ("batch", "words", self.upos_clf.out_features), "Logits."),
            Output("states", ("batch", "words", self.upos_hid.in_features), "For the heads."),
        ]
        return GraphSpec(name, self, inputs, outputs)


class Head(nn.Module):
    """One tag column, made of one or more slots that each choose among their own values.

    The original is bilinear in the word's state and its UPOS embedding. For a given UPOS that is
    an affine map, and ``weight`` and ``bias`` hold those maps.
    """

    columns: Tensor

    def __init__(self, state_size: int, tags: int, hidden_size: int, slots: Sequence[int]) -> None:
        super().__init__()
        self.hidden = nn.Linear(state_size, hidden_size)
        self.weight = nn.Parameter(torch.zeros(tags, hidden_size, sum(slots)))
        self.bias = nn.Parameter(torch.zeros(tags, sum(slots)))
        # A short slot is padded with its own first value, which wins the tie with its copies.
        columns = [
            [start + (value if value < size else 0) for value in range(max(slots))]
            for start, size in zip(accumulate(slots, initial=0), slots, strict=False)
        ]
        self.register_buffer("columns", torch.tensor(columns), persistent=False)

    def forward(self, states: Tensor, upos: Tensor) -> Tensor:
        """``[N, state_size]``, ``[1]`` -> value ids ``[N, slots]``."""
        weight = self.weight.index_select(0, upos).squeeze(0)
        scores = torch.relu(self.hidden(states)) @ weight + self.bias.index_select(0, upos)
        if len(self.columns) == 1:
            return scores.argmax(1, keepdim=True)
        by_slot = nn.functional.embedding(self.columns, scores.T)  # [slots, values, N]
        return by_slot.argmax(1).T


class TagHeads(Part):
    """XPOS and features for words that share one UPOS."""

    def __init__(
        self,
        state_size: int,
        tags: int,
        xpos_size: int,
        xpos_slots: Sequence[int],
        feats_size: int,
        feats_slots: Sequence[int],
    ) -> None:
        super().__init__()
        self.xpos = Head(state_size, tags, xpos_size, xpos_slots)
        self.feats = Head(state_size, tags, feats_size, feats_slots)

    def forward(self, states: Tensor, upos: Tensor) -> tuple[Tensor, Tensor]:
        """``[N, state_size]``, ``[]`` -> ``[N, XPOS slots]``, ``[N, feature slots]``."""
        return self.xpos(states, upos.reshape(1)), self.feats(states, upos.reshape(1))

    def graph(self, name: str) -> GraphSpec:
        inputs = [
            row_input("states", "The tagger's states.", self.xpos.hidden.in_features),
            Input("upos", torch.tensor(1), (), "The UPOS id that all these words were given."),
        ]
        outputs = [
            Output(column, ("batch", len(head.columns)), "For each slot, a value id in pos.json.")
            for column, head in (("xpos", self.xpos), ("feats", self.feats))
        ]
        return GraphSpec(name, self, inputs, outputs)
