"""DNSMOS with the convolutions of overlapping windows shared.

Windows last nine seconds and start every second, so `P835.front` would see most frames nine times.
A frame's features depend only on the four frames to either side. So they are computed once, a
second at a time, and each window redoes only its first and last four, which see its zero padding.

The second convolution, which is over half of that work, takes fewer products by tiles (see
`layers/tiled_conv.py`).

P.808's input is relative to each window's own peak, so its windows share nothing.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.dnsmos.model import (
    HOP,
    SAMPLE_RATE,
    WINDOW_SAMPLES,
    DnsmosModel,
    places_of,
    read,
)
from speechzoo_models.layers.layout import channels_first, channels_last
from speechzoo_models.layers.ragged import LoopConv2d, add_bias_in_loop, map_rows, parts_of
from speechzoo_models.layers.tiled_conv import POINTS, TILE_FRAMES, TiledConv

__all__ = ["FastDnsmos"]

_REACH = 4  # frames to either side, one for each convolution
_FRAMES_PER_SECOND = SAMPLE_RATE // HOP
_SECONDS_PER_WINDOW = 9
# Pooling makes a row of features from two frames.
_ROWS_PER_SECOND = _FRAMES_PER_SECOND // 2
_EDGE_ROWS = _REACH // 2
_INNER_ROWS = _SECONDS_PER_WINDOW * _ROWS_PER_SECOND - 2 * _EDGE_ROWS


class FastDnsmos(nn.Module):
    """Gives the scores of `plain`, whose weights it uses."""

    def __init__(self, plain: DnsmosModel) -> None:
        super().__init__()
        self.plain = plain
        self.tiled = FirstConvs(padding=(0, 1))

    def forward(self, waveform: Tensor, lengths: Tensor) -> Tensor:
        """`[B, samples]` and the samples in each clip `[B]` -> `[B, 4]`."""
        samples, counts = waveform.flatten(), self.plain.window_counts(lengths)

        more_seconds = _SECONDS_PER_WINDOW - 1  # than a clip has windows
        seconds = parts_of(counts + more_seconds)
        rows = map_rows(self.rows_of_second, places_of(seconds, waveform, lengths), samples)

        windows = parts_of(counts)
        first_second = torch.arange(windows.clip.shape[0]) + more_seconds * windows.clip
        places = torch.cat([places_of(windows, waveform, lengths), first_second[:, None]], dim=1)
        scores = map_rows(self.score_window, places, samples, rows.flatten(0, 1))
        return self.plain.mean(scores, windows, lengths)

    def rows_of_second(self, place: Tensor, samples: Tensor) -> Tensor:
        """`[50, 80, 32]`: the features of 100 frames, from a second's fifth frame on."""
        p835 = self.plain.p835
        frames = _FRAMES_PER_SECOND + 2 * _REACH
        spectrum = p835.spectrum(read(samples, place, (frames + 1) * HOP))
        first, second, third, fourth = cast(list[LoopConv2d], list(p835.convs[:4]))

        # No convolution pads in time, so each loses a frame at either end.
        starts = torch.arange(0, frames - 4, TILE_FRAMES)
        tiles = functional.embedding(starts[:, None] + torch.arange(POINTS + 2), spectrum[0, 0])
        weight, bias = self.tiled.at_points(second.weight.mT, second.bias)
        x = map_rows(self.tiled.tile, tiles, first.weight.mT, first.bias, weight[:, :, None], bias)
        x = channels_first(x.transpose(1, 2).flatten(0, 1)[None])  # [1, 64, 104, 161]
        x = third(x, (0, 1)).relu()
        x = fourth(x, (0, 1)).relu()
        return channels_last(functional.max_pool2d(x, 2)).squeeze(0)

    def score_window(self, place: Tensor, samples: Tensor, rows: Tensor) -> Tensor:
        """The same as the plain model's, given the rows of all seconds."""
        p835 = self.plain.p835
        window = read(samples, place, WINDOW_SAMPLES)

        # The two ends make one small image. What they see of each other is thrown away.
        end_samples = (2 * _REACH + 1) * HOP
        ends = [p835.spectrum(window[:end_samples]), p835.spectrum(window[-end_samples:])]
        edges = channels_last(p835.front(torch.cat(ends, dim=2)))[0]

        inner = rows.index_select(0, place[3] * _ROWS_PER_SECOND + torch.arange(_INNER_ROWS))
        features = torch.cat([edges[:_EDGE_ROWS], inner, edges[-_EDGE_ROWS:]])
        return self.plain.scores_of(window, channels_first(features[None]))


class FirstConvs(TiledConv):
    """P.835's first two convolutions, on one tile."""

    def tile(self, spectrum: Tensor, weight: Tensor, bias: Tensor, *second: Tensor) -> Tensor:
        """`[12, bins]` -> `[bins, 8, 64]`. The image is transposed, as is `weight`."""
        x = spectrum.T[None, None]
        x = add_bias_in_loop(functional.conv2d(x, weight, padding=(1, 0)), bias).relu()
        convolved: Tensor = self(channels_last(x), *second)
        return convolved.squeeze(0).relu()
