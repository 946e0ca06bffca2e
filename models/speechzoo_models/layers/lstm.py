"""An LSTM over padded batches that exports with its true lengths.

Packed sequences do not export, and a padded `nn.LSTM` starts its backward pass in the padding.
ONNX's own LSTM operator takes the lengths, so during export each layer becomes one such node.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

__all__ = ["LSTM"]

State = tuple[Tensor, Tensor]

_PARAMETERS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class LSTM(nn.Module):
    """`nn.LSTM` on a packed batch, with the same parameter names and gate order. Batch first."""

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, bidirectional: bool = False
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bidirectional = bidirectional
        self.directions = 2 if bidirectional else 1
        self.output_size = self.directions * hidden_size
        template = nn.LSTM(input_size, hidden_size, num_layers, bidirectional=bidirectional)
        for name, parameter in template.named_parameters():
            self.register_parameter(name, parameter)

    def forward(
        self, x: Tensor, lengths: Tensor | None = None, state: State | None = None
    ) -> tuple[Tensor, State]:
        """Run the batch.

        Args:
            x: `[B, T, input_size]`.
            lengths: `[B]`, each from 1 to T. None means T for every item.
            state: Initial `(h, c)`, each `[num_layers * directions, B, hidden_size]`, or zeros.

        Returns:
            The output `[B, T, directions * hidden_size]`, zero past each item's length, and
            `(h, c)` after each item's own last step.
        """
        if torch.onnx.is_in_onnx_export():
            return self._forward_symbolic(x, lengths, state)
        return self._forward_eager(x, lengths, state)

    def _forward_eager(
        self, x: Tensor, lengths: Tensor | None, state: State | None
    ) -> tuple[Tensor, State]:
        if state is None:
            zeros = x.new_zeros(self.num_layers * self.directions, x.shape[0], self.hidden_size)
            state = (zeros, zeros)
        weights = tuple(self.parameters())
        has_biases, dropout, training, batch_first = True, 0.0, False, True
        options = (has_biases, self.num_layers, dropout, training, self.bidirectional)
        if lengths is None:
            output, h, c = torch.lstm(x, state, weights, *options, batch_first)
            return output, (h, c)

        packed = pack_padded_sequence(x, lengths.cpu(), batch_first=True, enforce_sorted=False)
        longest_first = [part[:, packed.sorted_indices] for part in state]
        data, h, c = torch.lstm(packed.data, packed.batch_sizes, longest_first, weights, *options)
        output, _ = pad_packed_sequence(
            PackedSequence(data, *packed[1:]), batch_first=True, total_length=x.shape[1]
        )
        return output, (h[:, packed.unsorted_indices], c[:, packed.unsorted_indices])

    def _forward_symbolic(
        self, x: Tensor, lengths: Tensor | None, state: State | None
    ) -> tuple[Tensor, State]:
        batch, steps = x.shape[0], x.shape[1]
        state_shape = (self.directions, batch, self.hidden_size)
        sequence_lens = None if lengths is None else lengths.to(torch.int32)
        x = x.transpose(0, 1)  # [T, B, C]: onnxruntime has no batch-first kernel
        hidden, cells = [], []
        for layer in range(self.num_layers):
            rows = slice(layer * self.directions, (layer + 1) * self.directions)
            initial = [] if state is None else [part[rows] for part in state]
            # ONNX calls the weights of the input W, and the recurrent ones R.
            w, r, bias_w, bias_r = (self._onnx_parameter(name, layer) for name in _PARAMETERS)
            y, h, c = torch.onnx.ops.symbolic_multi_out(
                "LSTM",
                [x, w, r, torch.cat([bias_w, bias_r], dim=1), sequence_lens, *initial],
                {
                    "direction": "bidirectional" if self.bidirectional else "forward",
                    "hidden_size": self.hidden_size,
                },
                dtypes=[x.dtype] * 3,
                shapes=[(steps, *state_shape), state_shape, state_shape],
            )
            # [T, directions, B, H] -> [T, B, directions * H]
            x = y.transpose(1, 2).flatten(2) if self.bidirectional else y.squeeze(1)
            hidden.append(h)
            cells.append(c)
        return x.transpose(0, 1), (torch.cat(hidden), torch.cat(cells))

    def _onnx_parameter(self, name: str, layer: int) -> Tensor:
        """Stack a parameter's directions and reorder its gates from i, f, g, o to i, o, f, g.

        Only slices and concatenations of constants, which the exporter folds away.
        """
        size = self.hidden_size
        suffixes = ("", "_reverse")[: self.directions]
        p = torch.stack([getattr(self, f"{name}_l{layer}{suffix}") for suffix in suffixes])
        return torch.cat([p[:, :size], p[:, 3 * size :], p[:, size : 3 * size]], dim=1)
