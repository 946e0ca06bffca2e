"""NISQA: speech quality and naturalness from the degraded signal alone.

Mittag, Naderi, Chehadi and Möller, "NISQA: A Deep CNN-Self-Attention Model for Multidimensional
Speech Quality Prediction with Crowdsourced Datasets", Interspeech 2021. The original is
github.com/gabrielmittag/NISQA. Its code is MIT; its released weights are CC BY-NC-SA 4.0.

The paper's four stages, with the sizes of the released `nisqa`:

    1. Mel spectrogram     48 bands every 10 ms, cut into segments of 15 frames every 40 ms
    2. Framewise model     `Cnn`: each segment, on its own, to 384 features
    3. Time dependency     `Transformer`: the segments see one another, in 64 features
    4. Pooling             `AttentionPooling`: all segments to one number, once for each score

The first is in `spectrogram.py`, and the others are below. The original's trainer offers other
forms of stages 2 to 4, such as NISQA-TTS's LSTM; those are in `variants.py`.

In shapes, B counts clips, F frames, T the segments of a clip, N segments of any clips, and C
features. Layers keep the original's names, such as `conv1` and `bn1`, so that its weights load.

Departures from the original, none of which changes a score beyond rounding:

- Dropout is left out, as it does nothing outside training.
- The spectrogram is part of the network, with the sample rate as an input.
- Masks and an LSTM that knows the lengths replace packed sequences.
- Adaptive pooling is spelled out for the segment size.
- Frames and segments are processed in chunks, and nothing is padded to `ms_max_segments`.
- A clip too short for one segment, or at too high a rate, scores NaN: a graph cannot raise.
"""

import math

import torch
from torch import Tensor, nn

from speechzoo_models.layers.attention import SelfAttention, padding_bias
from speechzoo_models.layers.max_pool import AdaptiveMaxPool2d
from speechzoo_models.layers.sizes import run_time_size
from speechzoo_models.layers.windows import even_chunk, map_windows
from speechzoo_models.nisqa import variants
from speechzoo_models.nisqa.config import (
    CnnConfig,
    FeedForwardConfig,
    FlattenConfig,
    LstmConfig,
    NisqaConfig,
    PoolingConfig,
    TransformerConfig,
)
from speechzoo_models.nisqa.spectrogram import LogMelSpectrogram

__all__ = ["AttentionPooling", "Cnn", "NisqaModel", "Transformer"]

_LARGEST_CHUNK = 48  # of segments, which the framewise model takes at a time


class NisqaModel(nn.Module):
    """Any single-ended NISQA, from a padded batch of waveforms to their scores."""

    def __init__(self, config: NisqaConfig) -> None:
        super().__init__()
        self.config = config
        self.spectrogram = LogMelSpectrogram(config.spectrogram)

        self.framewise = _framewise(config)
        size = self.framewise.output_size

        self.time_dependency = nn.ModuleList()
        for stage_config in config.time_dependency:
            stage = _time_dependency(size, stage_config)
            self.time_dependency.append(stage)
            size = stage.output_size

        self.pooling = nn.ModuleList(_pooling(size, config.pooling) for _ in config.outputs)

    def forward(self, waveform: Tensor, lengths: Tensor, sample_rate: Tensor) -> Tensor:
        """`[B, samples]`, the samples in each clip `[B]`, and a scalar -> `[B, outputs]`."""
        # 1. Mel spectrogram: [B, F, mels], and the frames in each clip.
        spectrogram, frame_counts = self.spectrogram(waveform, lengths, sample_rate)

        # 2. Framewise model. A clip too short for a segment counts as one, until the last step.
        frames_after_first_segment = frame_counts - self.config.segment_frames
        segment_counts = 1 + frames_after_first_segment.clamp(min=0) // self.config.segment_hop
        most_segments = run_time_size(segment_counts.amax(0))
        x = self.embed_segments(spectrogram, most_segments)  # [B, T, C]

        # 3. Time dependency.
        for stage in self.time_dependency:
            x = stage(x, segment_counts)

        # 4. Pooling.
        scores = torch.cat([pool(x, segment_counts) for pool in self.pooling], dim=1)
        too_short = frames_after_first_segment[:, None] < 0
        return torch.where(too_short, math.nan, scores)

    def embed_segments(self, spectrogram: Tensor, count: int) -> Tensor:
        """Run the framewise model on `count` segments of each clip, giving `[B, count, C]`.

        The original cuts all segments at once. Here they are cut a chunk at a time, which bounds
        the memory. Those past a clip's own end give features of no meaning, which the later
        stages mask.
        """
        batch, frames, _ = spectrogram.shape
        all_frames = spectrogram.flatten(0, 1)  # the clips end to end
        clip_starts = torch.arange(batch) * frames
        segment_starts = clip_starts[:, None] + torch.arange(count) * self.config.segment_hop
        features = map_windows(
            self.framewise,
            rows=all_frames,
            starts=segment_starts.flatten(),
            width=self.config.segment_frames,
            chunk=even_chunk(batch * count, _LARGEST_CHUNK),
        )
        return features.reshape(batch, count, self.framewise.output_size)


class Cnn(nn.Module):
    """Six convolutions over a segment, seen as an image of mel bands by frames."""

    def __init__(self, config: CnnConfig) -> None:
        super().__init__()
        narrow, medium, wide = config.channels
        kernel = config.kernel_size
        padding = (1, kernel[1] // 2)

        pools: list[nn.MaxPool2d] | list[AdaptiveMaxPool2d]
        if config.pool_sizes is not None:
            # The original's `adapt`. The last convolution spans all the frames that are left.
            pools = [AdaptiveMaxPool2d(size) for size in config.pool_sizes]
            last_mels, last_frames = config.pool_sizes[-1]
            last_kernel, last_padding = (kernel[0], last_frames), (1, 0)
            features = wide * last_mels
        else:
            # The original's `standard`, as in NISQA-TTS: 48 x 15, 24 x 8, 12 x 4 and then 6 x 2.
            pools = [nn.MaxPool2d(2, padding=(0, 1)), nn.MaxPool2d(2), nn.MaxPool2d(2)]
            last_kernel, last_padding = kernel, padding
            features = wide * 6 * 2

        self.conv1 = nn.Conv2d(1, narrow, kernel, padding=padding)
        self.bn1 = nn.BatchNorm2d(narrow)
        self.pool1 = pools[0]
        self.conv2 = nn.Conv2d(narrow, medium, kernel, padding=padding)
        self.bn2 = nn.BatchNorm2d(medium)
        self.pool2 = pools[1]
        self.conv3 = nn.Conv2d(medium, wide, kernel, padding=padding)
        self.bn3 = nn.BatchNorm2d(wide)
        self.conv4 = nn.Conv2d(wide, wide, kernel, padding=padding)
        self.bn4 = nn.BatchNorm2d(wide)
        self.pool3 = pools[2]
        self.conv5 = nn.Conv2d(wide, wide, kernel, padding=padding)
        self.bn5 = nn.BatchNorm2d(wide)
        self.conv6 = nn.Conv2d(wide, wide, last_kernel, padding=last_padding)
        self.bn6 = nn.BatchNorm2d(wide)

        self.output_size = config.output_size or features
        self.fc = nn.Linear(features, self.output_size) if config.output_size else nn.Identity()

    def forward(self, segments: Tensor) -> Tensor:
        """`[N, frames, mels]` -> `[N, output_size]`. The comments give the released `nisqa`."""
        x = segments.mT[:, None]  # images of one channel: [N, 1, 48, 15]
        x = self.bn1(self.conv1(x)).relu()
        x = self.pool1(x)  # [N, 16, 24, 7]
        x = self.bn2(self.conv2(x)).relu()
        x = self.pool2(x)  # [N, 32, 12, 5]
        x = self.bn3(self.conv3(x)).relu()
        x = self.bn4(self.conv4(x)).relu()
        x = self.pool3(x)  # [N, 64, 6, 3]
        x = self.bn5(self.conv5(x)).relu()
        x = self.bn6(self.conv6(x)).relu()  # [N, 64, 6, 1]
        features: Tensor = self.fc(x.flatten(1))
        return features


class Transformer(nn.Module):
    """A projection and a stack of encoder layers (the original's `self_att`)."""

    def __init__(self, input_size: int, config: TransformerConfig) -> None:
        super().__init__()
        self.output_size = config.size
        self.linear = nn.Linear(input_size, config.size)
        self.norm1 = nn.LayerNorm(config.size)
        # The released models have no position vectors. Others store theirs, with a batch axis.
        table = torch.zeros(config.positions, 1, config.size) if config.positions else None
        self.positions: Tensor | None
        self.register_buffer("positions", table)
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.layers))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """`[B, T, input_size]` and the segments in each clip `[B]` -> `[B, T, output_size]`."""
        steps = features.shape[1]
        x: Tensor = self.norm1(self.linear(features))
        if self.positions is not None:
            table = self.positions[:, 0]
            x = x + table.index_select(0, torch.arange(steps))  # its first T rows
        bias = padding_bias(lengths, steps)  # hides the segments past each clip's end
        for layer in self.layers:
            x = layer(x, bias)
        return x


class EncoderLayer(nn.Module):
    """Self-attention, then a feed-forward network; each is added to its input and normalised."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.self_attn = SelfAttention(config.size, config.heads)
        self.norm1 = nn.LayerNorm(config.size)
        self.linear1 = nn.Linear(config.size, config.hidden_size)
        self.linear2 = nn.Linear(config.hidden_size, config.size)
        self.norm2 = nn.LayerNorm(config.size)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        """`[B, T, size]` and its `padding_bias` `[B, T]` -> `[B, T, size]`."""
        x = self.norm1(x + self.self_attn(x, bias))
        hidden = self.linear1(x).relu()
        output: Tensor = self.norm2(x + self.linear2(hidden))
        return output


class AttentionPooling(nn.Module):
    """A score from a weighted mean of the segments. A small network sets each one's weight."""

    def __init__(self, input_size: int, hidden_size: int | None) -> None:
        super().__init__()
        self.hidden = nn.Linear(input_size, hidden_size) if hidden_size else None
        self.attention = nn.Linear(hidden_size or input_size, 1)
        self.output = nn.Linear(input_size, 1)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """`[B, T, C]` and the segments in each clip `[B]` -> `[B, 1]`."""
        hidden = x if self.hidden is None else self.hidden(x).relu()
        logits = self.attention(hidden).squeeze(2)  # [B, T]
        logits = logits + padding_bias(lengths, x.shape[1])
        weights = logits.softmax(1)  # zero past each clip's end
        mean = (weights[:, None] @ x).squeeze(1)  # [B, C]
        score: Tensor = self.output(mean)
        return score


def _framewise(config: NisqaConfig) -> Cnn | variants.FeedForward | variants.Flatten:
    segment_size = config.spectrogram.n_mels * config.segment_frames
    match config.framewise:
        case CnnConfig():
            return Cnn(config.framewise)
        case FeedForwardConfig():
            return variants.FeedForward(segment_size, config.framewise)
        case FlattenConfig():
            return variants.Flatten(segment_size, config.framewise)


def _time_dependency(
    input_size: int, config: TransformerConfig | LstmConfig
) -> Transformer | variants.Recurrent:
    if isinstance(config, TransformerConfig):
        return Transformer(input_size, config)
    return variants.Recurrent(input_size, config)


def _pooling(input_size: int, config: PoolingConfig) -> nn.Module:
    if config.kind == "attention":
        return AttentionPooling(input_size, config.hidden_size)
    return variants.FixedPooling(input_size, config.kind)
