"""Distill-MOS with fewer multiplications in its convolutions, which take most of the time.

A clip under 7.68 s is filled up with zeros. Every step that sees only those is the same vector,
but for the last three, which also see the end of the window. So the encoder gets a shorter window,
and one such step is repeated.

The three widest convolutions take fewer products by tiles (see `layers/tiled_conv.py`). They work
on *strips* of 48 frames, one at a time.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.distill_mos.model import (
    HOP,
    SLOPE,
    STEPS,
    DistillMosModel,
    mean,
    place_windows,
    read,
)
from speechzoo_models.layers.layout import channels_first, channels_last
from speechzoo_models.layers.ragged import LoopConv2d, map_rows
from speechzoo_models.layers.sizes import run_time_size
from speechzoo_models.layers.tiled_conv import POINTS, TILE_FRAMES, TiledConv

__all__ = ["FastDistillMos"]

_STEP_SAMPLES = 2 * HOP
_REACH = 6 * HOP + HOP // 2  # samples before its own that a step sees: six frames, and a margin
_EDGE_STEPS = 3  # that see the end of the window

_STRIP_TILES = 6  # at a time, so that they stay in the processor's cache
_STRIP_FRAMES = _STRIP_TILES * TILE_FRAMES
_STRIP_STEPS = _STRIP_FRAMES // 2


class FastDistillMos(nn.Module):
    """Gives the scores of `plain`, whose weights it uses."""

    def __init__(self, plain: DistillMosModel) -> None:
        super().__init__()
        self.plain = plain
        self.tiled = StripConv(stride=(2, 1))

    def forward(self, waveform: Tensor, lengths: Tensor) -> Tensor:
        """`[B, samples]` and the samples in each clip `[B]` -> `[B, 1]`."""
        sounding_steps = (lengths.amax(0) + _REACH + _STEP_SAMPLES - 1) // _STEP_SAMPLES
        needed = (sounding_steps + 1 + _EDGE_STEPS).clamp(max=STEPS)
        strips = (needed + _STRIP_STEPS - 1) // _STRIP_STEPS
        computed = strips * _STRIP_STEPS
        positions = torch.arange(run_time_size(strips) * _STRIP_STEPS * _STEP_SAMPLES)

        # For each step of the whole window, the computed step that equals it.
        steps, silent_step = torch.arange(STEPS), computed - _EDGE_STEPS - 1
        sources = steps.minimum(silent_step).maximum(steps - (STEPS - computed))

        windows, places = place_windows(waveform, lengths)
        scores = map_rows(self.score_window, places, waveform.flatten(), positions, sources)
        return mean(scores, windows, lengths)

    def score_window(
        self, place: Tensor, samples: Tensor, positions: Tensor, sources: Tensor
    ) -> Tensor:
        """The same as the plain model's, from the samples at `positions` alone."""
        encoder = self.plain.encoder
        x = encoder.spectrum(read(samples, place, positions))
        x = encoder.convolve(x, 0)
        x = encoder.convolve(x, 1)

        strips = channels_last(x)  # The whole image is one strip: [1, bins, frames, C].
        for conv in cast(list[LoopConv2d], list(encoder.convs[2:5])):
            weight, bias = self.tiled.at_points(conv.weight, conv.bias)
            pixels = strips.reshape(-1, strips.shape[3])  # here, since the loop would copy them
            strips = map_rows(self.tiled.strip, _tiles(strips), pixels, weight[..., None], bias)
        x = channels_first(strips.transpose(0, 1).flatten(1, 2)[None])

        steps = encoder.project(encoder.convolve(x, 5))
        return self.plain.score_steps(steps.index_select(1, sources))


class StripConv(TiledConv):
    """One of the wide convolutions, on one strip."""

    def strip(self, tiles: Tensor, pixels: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """One strip of `_tiles` -> `[bins', 48, C']`, after the activation."""
        x = self(functional.embedding(tiles.clamp(min=0), pixels), weight, bias, tiles[0] >= 0)
        return functional.leaky_relu(x.flatten(1, 2), SLOPE)


def _tiles(x: Tensor) -> Tensor:
    """Where each tile's pixels are in `[strips, bins, width, C]`, or -1 for zero padding.

    The result is `[strips of 48 frames, bins, tiles, POINTS]`.
    """
    strips, bins, width, _ = x.shape
    count = strips * width // _STRIP_FRAMES
    starts = torch.arange(count * _STRIP_TILES).view(count, 1, _STRIP_TILES, 1) * TILE_FRAMES
    frames = starts + torch.arange(-1, POINTS - 1)
    strip = frames // width
    pixels = (strip * bins + torch.arange(bins)[:, None, None]) * width + frames - strip * width
    return torch.where((frames >= 0) & (strip < strips), pixels, -1)
