"""The tokenizer: a label for each character."""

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
)


class Tokenizer(Part):
    """One BiLSTM scores token, sentence and multi-word ends; a second one refines the scores."""

    def __init__(
        self,
        characters: int,
        embedding_size: int,
        feature_size: int,
        context_size: int,
        hidden_size: int,
        layers: int,
        multiword: bool,
        hierarchical: bool,
        gate_sharpness: float,
    ) -> None:
        super().__init__()
        self.feature_size, self.context_size = feature_size, context_size
        self.multiword, self.hierarchical = multiword, hierarchical
        self.gate_sharpness = gate_sharpness
        self.embeddings = nn.Embedding(characters, embedding_size)
        input_size = embedding_size + context_size + feature_size
        self.rnn = LSTM(input_size, hidden_size, layers, bidirectional=True)
        self.ends = nn.Linear(2 * hidden_size, 2 + multiword)
        if hierarchical:
            self.rnn2 = LSTM(2 * hidden_size, hidden_size, bidirectional=True)
            self.ends2 = nn.Linear(2 * hidden_size, 2 + multiword, bias=False)

    def forward(
        self, characters: Tensor, features: Tensor, lengths: Tensor, context: Tensor | None = None
    ) -> Tensor:
        """``[B, T]``, ``[B, T, F]``, ``[B]``, ``[B, T, C]`` -> labels ``[B, T]``."""
        inputs = [self.embeddings(characters), *([] if context is None else [context]), features]
        states, _ = self.rnn(torch.cat(inputs, 2), lengths)
        scores = self.ends(states)
        if self.hierarchical:
            if self.gate_sharpness > 0:
                states = states * torch.sigmoid(scores[..., :1] * self.gate_sharpness)
            scores = scores + self.ends2(self.rnn2(states, lengths)[0])

        # The ends are independent, so the likeliest kind of end follows from each score's sign.
        # It is chosen if its probability beats that of no end at all.
        scores = scores.permute(2, 0, 1)
        token, likeliest = scores[0], torch.sigmoid(scores[1:].abs())
        probability = torch.sigmoid(token) * likeliest[0]
        label: Tensor = 1 + (scores[1] > 0).long()
        if self.multiword:
            probability = probability * likeliest[1]
            label = label + 2 * (scores[2] > 0).long()
        return label * (probability > torch.sigmoid(-token)).long()

    def graph(self, name: str) -> GraphSpec:
        inputs = [
            ids_input("characters", "characters", "Ids from tokenize.json."),
            floats_input("features", "characters", self.feature_size, "Flags, 0 or 1."),
            lengths_input(),
            *context_inputs("characters", self.context_size),
        ]
        doc = "0 inside a token, 1 token end, 2 sentence end, 3 multi-word end, 4 both."
        return GraphSpec(name, self, inputs, [Output("labels", ("batch", "characters"), doc)])
