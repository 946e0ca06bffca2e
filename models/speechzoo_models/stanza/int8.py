"""A character language model with its recurrent product in 8-bit integers. It is approximate.

That product is most of the arithmetic in a package with language models. ONNX has no integer LSTM,
so the cell is written out. The graph reads one character of each text, and its caller loops.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.int8 import Int8
from speechzoo_models.stanza.embeddings import CharacterLanguageModel

_int8_linear = Int8()


class Int8LanguageModel(nn.Module):
    """Has the weights of `model`, and its inputs and outputs for slices of one character."""

    def __init__(self, model: CharacterLanguageModel) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, characters: Tensor, lengths: Tensor, resume: Tensor, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`[B, 1]`, `[B]`, `[]`, twice `[layers, B, H]` -> `[B, 1, H]` and the next state."""
        # A blend, because onnxruntime's Where costs several times as much.
        goes_on = (resume > 0).float()
        hidden = hidden * goes_on + self.model.h_init * (1 - goes_on)
        cell = cell * goes_on + self.model.c_init * (1 - goes_on)

        x = characters.flatten()
        next_hidden, next_cell = [], []
        for layer in range(self.model.lstm.num_layers):
            write, keep, candidate, show = (
                self._gate(layer, gate, x, hidden[layer]) for gate in range(4)
            )
            memory = keep.sigmoid() * cell[layer] + write.sigmoid() * candidate.tanh()
            x = show.sigmoid() * memory.tanh()
            next_hidden.append(x)
            next_cell.append(memory)
        return x.unsqueeze(1), torch.stack(next_hidden), torch.stack(next_cell)

    def _gate(self, layer: int, gate: int, x: Tensor, hidden: Tensor) -> Tensor:
        """`[B, H]`, before its activation. `x` is character ids, or the layer below's output."""
        lstm, embeddings = self.model.lstm, self.model.char_emb.weight
        rows = slice(gate * lstm.hidden_size, (gate + 1) * lstm.hidden_size)
        input_weight, hidden_weight, input_bias, hidden_bias = (
            getattr(lstm, f"{name}_l{layer}")[rows]
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        bias = input_bias + hidden_bias

        # The input's share is negated and subtracted, for the reason that `Int8` gives.
        if layer > 0:
            negated = functional.linear(x, -input_weight, -bias)
        elif len(embeddings) <= lstm.hidden_size:  # few enough to work each one out beforehand
            negated = functional.embedding(x, functional.linear(embeddings, -input_weight, -bias))
        else:
            negated = functional.linear(functional.embedding(x, embeddings), -input_weight, -bias)
        return _int8_linear(hidden, hidden_weight) - negated
