"""Quicker forms of the two stages that take nearly all the time: the mel bands and the CNN.

Each computes the same function as the plain module, from the same parameters, and is tested
against it. Their arithmetic on weights is done once, at export. Sizes that they do not cover keep
the plain form.

A port is complete without this file. Write the plain model first, and profile it.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.folded_dft import FoldedDFT, FoldedPlan
from speechzoo_models.layers.layout import channels_first, channels_last
from speechzoo_models.layers.max_pool import CellMaxPool, Pool, pooling_cells, split_cells
from speechzoo_models.layers.mel import mel_filterbank
from speechzoo_models.layers.sizes import run_time_size
from speechzoo_models.layers.toom_cook import ToomCookConv2d
from speechzoo_models.nisqa.config import Size
from speechzoo_models.nisqa.model import Cnn, NisqaModel

__all__ = ["accelerate"]

_RADIX = 32  # of the folded DFT, which also splits the spectrum into this many groups


def accelerate(model: NisqaModel) -> NisqaModel:
    """A model that shares the weights of this one, and gives the same scores sooner."""
    # Copy the modules but not the weights: `deepcopy` takes what is in `memo` as copied already.
    weights = model.state_dict(keep_vars=True).values()
    fast = copy.deepcopy(model, memo={id(tensor): tensor for tensor in weights})

    spectrogram = model.config.spectrogram
    if spectrogram.n_fft % (2 * _RADIX) == 0:
        fast.set_submodule("spectrogram.bands", FoldedMelBands(spectrogram.n_fft))

    cnn = fast.framewise
    if isinstance(cnn, Cnn) and cnn.conv1.kernel_size == cnn.conv6.kernel_size == (3, 3):
        segment_size = (spectrogram.n_mels, model.config.segment_frames)
        fast.set_submodule("framewise", FastCnn(cnn, segment_size))
    return fast.eval()


class FoldedMelBands(nn.Module):
    """`MelBands` by the folded DFT, which gives the spectrum in groups of neighbouring bins.

    Groups above the last band are left out, and each of the others meets only the few bands that
    overlap it.
    """

    def __init__(self, n_fft: int) -> None:
        super().__init__()
        self.dft = FoldedDFT(n_fft, _RADIX)

    def prepare(self, edges: Tensor, bin_hertz: Tensor, window: Tensor) -> tuple[Tensor, ...]:
        """The arguments of `forward` that all frames share.

        Returns:
            A small filterbank for each group, `[groups, width, bins]`; a matrix of zeros and ones
            that sums their results by band, `[n_mels, groups * width]`; and the DFT's plan.
        """
        n_mels = edges.shape[0] - 2
        group_hertz = bin_hertz * (self.dft.period // 2)  # the span of one group
        groups_to_last_band = (edges[-1] / group_hertz).long() + 1
        groups = run_time_size(groups_to_last_band.clamp(max=_RADIX))

        # The bands that overlap each group. Band i reaches from edges[i] to edges[i + 2].
        group_starts = torch.arange(groups)[:, None] * group_hertz
        first_band = (edges[2:] <= group_starts).sum(1)  # counts the bands that end below it
        stop_band = (edges[:-2] < group_starts + group_hertz).sum(1)

        # For one batched product, every group takes as many bands as any needs. Near the top,
        # it starts lower to make room for them.
        width = (stop_band - first_band).amax(0)
        first_band = first_band.minimum(n_mels - width)[:, None]
        bands = first_band + torch.arange(run_time_size(width))  # [groups, width]
        corners = first_band + torch.arange(bands.shape[1] + 2)  # where their edges are in `edges`

        # As in `MelBands`, a repeated bin is put at 0 Hz, where it gets no weight.
        bins = torch.where(self.dft.counted, self.dft.bins, 0).narrow(0, 0, groups)
        filters = mel_filterbank(bins.float() * bin_hertz, edges[corners], "slaney")
        sum_by_band = (bands.flatten() == torch.arange(n_mels)[:, None]).float()
        return filters, sum_by_band, *self.dft.plan(window, groups)

    def forward(
        self, rows: Tensor, hann: Tensor, filters: Tensor, sum_by_band: Tensor, *plan: Tensor
    ) -> Tensor:
        """`[frames, rows_per_frame, hop]` -> `[frames, n_mels]`."""
        # Unlike `MelBands`, this needs no guard against NaN: the plan reads only the window.
        frames = (rows.flatten(1) * hann).T  # [samples, frames]
        magnitudes: Tensor = self.dft(frames, FoldedPlan(*plan))  # [groups, bins, frames]
        shares = filters @ magnitudes  # [groups, width, frames]
        return (sum_by_band @ shares.flatten(0, 1)).T


class FastCnn(nn.Module):
    """`Cnn` for a chunk of segments, with each convolution in the form that suits its size.

    The first two have few channels, and a runtime's own convolution is the quickest. It prefers
    long rows, so their images are frames by mel bands. The other four spend their time mixing
    channels, and Toom-Cook (see `layers/toom_cook.py`) saves three quarters of those products.
    """

    def __init__(self, plain: Cnn, size: Size) -> None:
        super().__init__()
        self.block1 = DirectBlock(plain.conv1, plain.bn1, plain.pool1, size)
        self.block2 = DirectBlock(plain.conv2, plain.bn2, plain.pool2, self.block1.output_size)
        self.block3 = ToomCookBlock(plain.conv3, plain.bn3, None, self.block2.output_size)
        self.block4 = ToomCookBlock(plain.conv4, plain.bn4, plain.pool3, self.block3.output_size)
        self.block5 = ToomCookBlock(plain.conv5, plain.bn5, None, self.block4.output_size)
        self.block6 = ToomCookBlock(plain.conv6, plain.bn6, None, self.block5.output_size)
        self.fc = plain.fc
        self.output_size = plain.output_size

    def forward(self, segments: Tensor) -> Tensor:
        """`[N, frames, mels]` -> `[N, output_size]`."""
        x = self.block1(segments[..., None])
        x = self.block2(x)  # [N, frames, mels, C]
        x = x.permute(1, 2, 0, 3)  # [frames, mels, N, C]
        x = self.block3(x)
        x = self.block4(x)
        x = self.block5(x)
        x = self.block6(x)
        # To the plain order of features in two transposes, which are quicker than one.
        x = x.transpose(0, 2).flatten(1, 2).mT  # [N, C, mels * frames]
        features: Tensor = self.fc(x.flatten(1))
        return features


class DirectBlock(nn.Module):
    """Convolution, batch norm, ReLU and max pooling of `[N, frames, mels, C]`."""

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d, pool: Pool, size: Size) -> None:
        super().__init__()
        self.conv, self.norm = conv, norm
        mel_cells, frame_cells = pooling_cells(pool, size)
        self.output_size = (len(mel_cells), len(frame_cells))

        # Ordinary pooling does what it can. Cells of uneven width, as from 7 frames to 5, need a
        # second step. `layers/max_pool.py` explains cells.
        along_frames, frame_cells_left = split_cells(frame_cells)
        along_mels, mel_cells_left = split_cells(mel_cells)
        self.kernel = (along_frames.kernel, along_mels.kernel)
        self.stride = (along_frames.stride, along_mels.stride)
        self.padding = (along_frames.padding, along_mels.padding)
        self.finish_pooling = nn.Sequential(
            CellMaxPool(frame_cells_left, dim=1), CellMaxPool(mel_cells_left, dim=2)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = channels_first(x)
        weight = self.conv.weight.mT  # transposed, as the images are
        x = functional.conv2d(x, weight, self.conv.bias, padding=1)
        # The norm is left for onnxruntime to fold into the convolution. That brings the weights
        # inside the loop over chunks; with them outside, the convolution takes 2.5 times as long.
        x = self.norm(x).relu()
        x = functional.max_pool2d(x, self.kernel, self.stride, self.padding)
        pooled: Tensor = self.finish_pooling(channels_last(x))
        return pooled


class ToomCookBlock(nn.Module):
    """Convolution, batch norm, ReLU and perhaps max pooling of `[frames, mels, N, C]`."""

    def __init__(
        self, conv: nn.Conv2d, norm: nn.BatchNorm2d, pool: Pool | None, size: Size
    ) -> None:
        super().__init__()
        self.conv, self.norm = conv, norm
        padding = (int(conv.padding[0]), int(conv.padding[1]))
        self.convolve = ToomCookConv2d(size, padding)
        self.output_size = self.convolve.output_size
        self.pool = nn.Sequential()
        if pool is not None:
            mel_cells, frame_cells = pooling_cells(pool, self.output_size)
            self.pool = nn.Sequential(
                CellMaxPool(mel_cells, dim=1), CellMaxPool(frame_cells, dim=0)
            )
            self.output_size = (len(mel_cells), len(frame_cells))

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = _fold_norm(self.conv, self.norm)
        # Bias and ReLU commute with pooling, so they come after it, where there is less to do.
        x = self.pool(self.convolve(x, weight))
        # Broadcasting a short row is slow, so each segment has its own copy of the bias.
        return torch.relu(x + bias.expand(x.shape[2], -1))


def _fold_norm(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The weight and bias of one convolution that gives `norm(conv(x))`."""
    assert conv.bias is not None and norm.running_mean is not None and norm.running_var is not None
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    weight = conv.weight * gain[:, None, None, None]
    bias = (conv.bias - norm.running_mean) * gain + norm.bias
    return weight, bias
