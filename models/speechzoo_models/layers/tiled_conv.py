"""A 3x3 convolution of a long image, by Toom-Cook along time alone (see `toom_cook.py`).

A *tile* is ten frames, which give eight. They take 10 products for each pair of channels, and not
24. What is left is a convolution along the bins at each of the ten points, which the runtime does
as one grouped convolution. Callers take a few tiles at a time, so that they stay in the cache.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.layout import channels_first, channels_last
from speechzoo_models.layers.ragged import add_bias_in_loop
from speechzoo_models.layers.toom_cook import toom_cook_matrices

__all__ = ["POINTS", "TILE_FRAMES", "TiledConv"]

TILE_FRAMES = 8
POINTS = TILE_FRAMES + 2


class TiledConv(nn.Module):
    """Holds no weights. `stride` and `padding` are along the two leading axes of the tiles."""

    def __init__(self, stride: tuple[int, int] = (1, 1), padding: tuple[int, int] = (0, 0)) -> None:
        super().__init__()
        self.stride, self.padding = stride, padding
        of_inputs, of_taps, of_outputs = toom_cook_matrices(TILE_FRAMES)
        self.of_inputs = nn.Buffer(of_inputs.float().contiguous(), persistent=False)
        self.of_taps = nn.Buffer(of_taps, persistent=False)
        self.of_outputs = nn.Buffer(of_outputs.float().contiguous(), persistent=False)

    def at_points(self, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """`[C', C, bins, frames]` -> `[POINTS * C', C, bins]`, and the bias to go with it."""
        taps = (self.of_taps @ weight.flatten(0, 2).T.double()).float()
        is_one = torch.arange(POINTS)[:, None] == 1  # Every output adds the value at 1 just once.
        return taps.reshape(-1, *weight.shape[1:3]), (is_one * bias).flatten()

    def forward(
        self, tiles: Tensor, weight: Tensor, bias: Tensor, is_inside: Tensor | None = None
    ) -> Tensor:
        """`[H, W, POINTS, C]` -> `[H', W', TILE_FRAMES, C']`. One of H and W counts the bins.

        Args:
            weight: From `at_points`, with an axis of one added for the other of H and W.
            bias: From `at_points`.
            is_inside: `[W, POINTS]`, false for a frame that is to count as zeros.
        """
        of_inputs: Tensor = self.of_inputs
        if is_inside is not None:
            of_inputs = torch.where(is_inside[:, None], of_inputs, 0.0)
        image = channels_first((of_inputs @ tiles).flatten(2)[None])
        image = functional.conv2d(image, weight, None, self.stride, self.padding, groups=POINTS)
        values = channels_last(add_bias_in_loop(image, bias)).squeeze(0)
        return self.of_outputs @ torch.unflatten(values, 2, (POINTS, -1))
