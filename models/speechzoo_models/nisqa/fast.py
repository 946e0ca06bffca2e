"""Quicker forms of the two stages that take nearly all the time: the mel bands and the CNN.

Each computes the same function as the plain module, from the same parameters, and is tested
against it. Their arithmetic on weights is done once, at export. Sizes that they do not cover keep
the plain form.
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
from speechzoo_models.nisqa.model import SEGMENTS_PER_CHUNK, Cnn, NisqaModel

__all__ = ["accelerate"]

_RADIX = 32


def accelerate(model: NisqaModel) -> NisqaModel:
    """A model that shares the weights of this one, and gives the same scores sooner."""
    weights = model.state_dict(keep_vars=True).values()
    twin = copy.deepcopy(model, memo={id(tensor): tensor for tensor in weights})

    spectrogram = model.config.spectrogram
    if spectrogram.n_fft % (2 * _RADIX) == 0:
        twin.set_submodule("spectrogram.bands", FoldedMelBands(spectrogram.n_fft))

    cnn = twin.framewise
    if isinstance(cnn, Cnn) and cnn.conv1.kernel_size == cnn.conv6.kernel_size == (3, 3):
        segment_size = (spectrogram.n_mels, model.config.segment_frames)
        twin.set_submodule("framewise", FastCnn(cnn, segment_size))
    return twin.eval()


class FoldedMelBands(nn.Module):
    """`MelBands` by the folded DFT, which gives the spectrum in groups of neighbouring bins.

    Groups above the last band are left out, and each of the others meets only the few bands that
    overlap it.
    """

    def __init__(self, n_fft: int) -> None:
        super().__init__()
        self.dft = FoldedDFT(n_fft, _RADIX)

    def prepare(self, edges: Tensor, bin_hertz: Tensor, window: Tensor) -> tuple[Tensor, ...]:
        """The arguments of `forward` that all frames share."""
        n_mels = edges.shape[0] - 2
        group_hertz = bin_hertz * (self.dft.period // 2)
        groups = run_time_size(((edges[-1] / group_hertz).long() + 1).clamp(max=_RADIX))

        # Band i reaches from edges[i] to edges[i + 2]. Every group takes as many as any needs.
        lowest = torch.arange(groups)[:, None] * group_hertz
        first_band = (edges[2:] <= lowest).sum(1)  # [groups]
        stop_band = (edges[:-2] < lowest + group_hertz).sum(1)
        width = (stop_band - first_band).amax(0)
        first_band = first_band.minimum(n_mels - width)[:, None]
        bands = first_band + torch.arange(run_time_size(width))  # [groups, width]
        corners = first_band + torch.arange(bands.shape[1] + 2)

        # The DFT gives some bins twice. At 0 Hz, the copies get no weight.
        bins = torch.where(self.dft.counted, self.dft.bins, 0).narrow(0, 0, groups)
        filters = mel_filterbank(bins.float() * bin_hertz, edges[corners], "slaney")
        add_up = (bands.flatten() == torch.arange(n_mels)[:, None]).float()
        return filters, add_up, *self.dft.plan(window, groups)

    def forward(
        self, rows: Tensor, hann: Tensor, filters: Tensor, add_up: Tensor, *plan: Tensor
    ) -> Tensor:
        """`[frames, rows_per_frame, hop]` -> `[frames, n_mels]`."""
        frames = (rows.flatten(1) * hann).T  # [samples, frames]
        magnitudes: Tensor = self.dft(frames, FoldedPlan(*plan))  # [groups, bins, frames]
        shares = filters @ magnitudes  # [groups, width, frames]
        return (add_up @ shares.flatten(0, 1)).T


class FastCnn(nn.Module):
    """`Cnn` for a chunk of segments, with each convolution in the form that suits its size.

    The first two have few channels, and a runtime's own convolution is the quickest. It prefers
    long rows, so their images are frames by mel bands. The other four spend their time mixing
    channels, and Toom-Cook saves three quarters of those products.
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
        """`[N, frames, mels]` -> `[N, output_size]`, where N is `SEGMENTS_PER_CHUNK`."""
        x = self.block1(segments[..., None])
        x = self.block2(x)  # [N, frames, mels, C]
        x = x.flatten(1).T.reshape(*x.shape[1:], -1)  # [frames, mels, C, N]
        x = self.block3(x)
        x = self.block4(x)
        x = self.block5(x)
        x = self.block6(x)
        x = x.permute(2, 1, 0, 3).flatten(0, 2)  # in the plain order: channel, mel, frame
        features: Tensor = self.fc(x.T)
        return features


class DirectBlock(nn.Module):
    """Convolution, batch norm, ReLU and max pooling of `[N, frames, mels, C]`."""

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d, pool: Pool, size: Size) -> None:
        super().__init__()
        self.conv, self.norm = conv, norm
        mel_cells, frame_cells = pooling_cells(pool, size)
        self.output_size = (len(mel_cells), len(frame_cells))
        frame_window, frames_left = split_cells(frame_cells)
        mel_window, mels_left = split_cells(mel_cells)
        self.kernel, self.stride, self.padding = zip(frame_window, mel_window, strict=True)
        # Cells of uneven width, as from 7 frames to 5, need a second step.
        self.finish_pooling = nn.Sequential(CellMaxPool(frames_left, 1), CellMaxPool(mels_left, 2))

    def forward(self, x: Tensor) -> Tensor:
        x = functional.conv2d(channels_first(x), self.conv.weight.mT, self.conv.bias, padding=1)
        # The norm is left for onnxruntime to fold. That puts the weights inside the loop's body,
        # without which it does not use its blocked kernel, and takes 2.5 times as long.
        x = self.norm(x).relu()
        x = channels_last(functional.max_pool2d(x, self.kernel, self.stride, self.padding))
        pooled: Tensor = self.finish_pooling(x)
        return pooled


class ToomCookBlock(nn.Module):
    """Convolution, batch norm, ReLU and perhaps max pooling of `[frames, mels, C, N]`."""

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
            self.pool = nn.Sequential(CellMaxPool(mel_cells, 1), CellMaxPool(frame_cells, 0))
            self.output_size = (len(mel_cells), len(frame_cells))

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = _fold_norm(self.conv, self.norm)
        # Bias and ReLU commute with pooling, so they come after it, where there is less to do.
        x = self.pool(self.convolve(x, weight))
        # Broadcasting along the last axis is slow, so each segment has its own copy of the bias.
        return torch.relu(x + bias[:, None].expand(-1, SEGMENTS_PER_CHUNK))


def _fold_norm(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The weight and bias of one convolution that gives `norm(conv(x))`."""
    assert conv.bias is not None and norm.running_mean is not None and norm.running_var is not None
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    weight = conv.weight * gain[:, None, None, None]
    bias = (conv.bias - norm.running_mean) * gain + norm.bias
    return weight, bias
