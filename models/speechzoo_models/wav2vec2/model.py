"""wav2vec 2.0 with a CTC head: waveform in, label probabilities out.

Paper: Baevski, Zhou, Mohamed and Auli, "wav2vec 2.0: A Framework for Self-Supervised Learning of
Speech Representations", 2020. Origin: `Wav2Vec2ForCTC` in Hugging Face transformers, whose
attribute names are kept. `facebook/wav2vec2-base-960h` is under the Apache 2.0 licence.

Departures from the original:

- The waveform is normalised here, and not by a feature extractor outside the network.
- `lengths` keeps padding out of the four places that see beyond a frame: the waveform's
  normalisation, the group norm, the positional convolution and attention. So an item's answer
  does not depend on its batch, as it does in the original.
- The result is probabilities, not logits, and is zero past each item's last frame.
- Activations are `[B, T, C]` throughout: batch, time, channels.
- What only training uses is left out: dropout, masking and the quantiser.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers.activations import gelu
from speechzoo_models.layers.attention import padding_bias
from speechzoo_models.layers.int8 import QuantizableLinear
from speechzoo_models.wav2vec2.config import Config

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": gelu,
    "gelu_new": partial(functional.gelu, approximate="tanh"),
    "gelu_pytorch_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
    "swish": functional.silu,
}


class Wav2Vec2ForCtc(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.feature_extractor = FeatureEncoder(config)
        self.feature_projection = FeatureProjection(config)
        self.encoder = ContextNetwork(config)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size)

    def forward(self, waveform: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`[B, samples]`, `[B]` -> probabilities `[B, T, labels]`, and each item's frames `[B]`."""
        x = mask_padding(waveform[:, :, None], lengths)
        if self.config.do_normalize:
            x = standardize(x, lengths, eps=1e-7)
        x, frames = self.feature_extractor(x, lengths)
        x = self.feature_projection(x)
        x = self.encoder(x, frames)
        probabilities = self.lm_head(x).softmax(2)
        return mask_padding(probabilities, frames), frames


class FeatureEncoder(nn.Module):
    """Strided convolutions, from samples to one vector for each 20 ms."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        indices = range(len(config.conv_dim))
        self.conv_layers = nn.ModuleList(ConvLayer(config, index) for index in indices)

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`[B, samples, 1]` -> `[B, T, C]`, each with its lengths."""
        for layer in self.conv_layers:
            x, lengths = layer(x, lengths)
        return x, lengths


class ConvLayer(nn.Module):
    """Convolution, normalisation if this layer has it, and activation."""

    def __init__(self, config: Config, index: int) -> None:
        super().__init__()
        inputs = config.conv_dim[index - 1] if index else 1
        outputs = config.conv_dim[index]
        self.kernel, self.stride = config.conv_kernel[index], config.conv_stride[index]
        self.conv = nn.Conv1d(inputs, outputs, self.kernel, self.stride, bias=config.conv_bias)
        self.layer_norm: nn.LayerNorm | TimeNorm | None = None
        if config.feat_extract_norm == "layer":
            self.layer_norm = nn.LayerNorm(outputs)
        elif index == 0:
            self.layer_norm = TimeNorm(outputs)
        self.activation = ACTIVATIONS[config.feat_extract_activation]

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        x = self.convolve(x)
        lengths = self.output_lengths(lengths)
        return self.activation(self.normalize(x, lengths)), lengths

    def convolve(self, x: Tensor) -> Tensor:
        channels_first: Tensor = self.conv(x.mT)
        return channels_first.mT

    def normalize(self, x: Tensor, lengths: Tensor) -> Tensor:
        if isinstance(self.layer_norm, TimeNorm):
            x = self.layer_norm(x, lengths)
        elif self.layer_norm is not None:
            x = self.layer_norm(x)
        return x

    def output_lengths(self, lengths: Tensor) -> Tensor:
        """The steps whose whole kernel lies inside the item."""
        return (lengths - self.kernel + self.stride).clamp(min=0) // self.stride


class TimeNorm(nn.Module):
    """A group norm with one channel in each group, over an item's own steps."""

    eps = 1e-5

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        return standardize(mask_padding(x, lengths), lengths, self.eps) * self.weight + self.bias


class FeatureProjection(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.layer_norm = nn.LayerNorm(config.conv_dim[-1], config.layer_norm_eps)
        self.projection = nn.Linear(config.conv_dim[-1], config.hidden_size)

    def forward(self, x: Tensor) -> Tensor:
        projected: Tensor = self.projection(self.layer_norm(x))
        return projected


class ContextNetwork(nn.Module):
    """A Transformer, which learns the frames' order from a convolution."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.norm_first = config.do_stable_layer_norm
        self.pos_conv_embed = PositionalConvolution(config)
        self.layer_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        indices = range(config.num_hidden_layers)
        self.layers = nn.ModuleList(TransformerLayer(config) for _ in indices)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        x = mask_padding(x, lengths)
        x = x + self.pos_conv_embed(x)
        if not self.norm_first:
            x = self.layer_norm(x)
        bias = padding_bias(lengths, x.shape[1])[:, None, None]
        for layer in self.layers:
            x = layer(x, bias)
        context: Tensor = self.layer_norm(x) if self.norm_first else x
        return context


class PositionalConvolution(nn.Module):
    """A wide, grouped convolution. Weight norm gives each tap its own magnitude."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        size, kernel = config.hidden_size, config.num_conv_pos_embeddings
        self.groups = config.num_conv_pos_embedding_groups
        self.padding = (kernel // 2, (kernel - 1) // 2)  # frames before and after
        self.magnitude = nn.Parameter(torch.ones(1, 1, kernel))
        self.direction = nn.Parameter(torch.ones(size, size // self.groups, kernel))
        self.bias = nn.Parameter(torch.zeros(size))
        self.activation = ACTIVATIONS[config.feat_extract_activation]

    @property
    def weight(self) -> Tensor:
        direction = self.direction.double()  # a float32 sum of 36,864 squares loses two digits
        norm = (direction * direction).sum((0, 1), keepdim=True).sqrt()
        return self.direction * (self.magnitude / norm.float())

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.convolve(x))

    def convolve(self, x: Tensor) -> Tensor:
        padded = functional.pad(x.mT, self.padding)
        return functional.conv1d(padded, self.weight, self.bias, groups=self.groups).mT


class TransformerLayer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.norm_first = config.do_stable_layer_norm
        self.attention = Attention(config)
        self.layer_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.feed_forward = FeedForward(config)
        self.final_layer_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        if self.norm_first:
            x = x + self.attention(self.layer_norm(x), bias)
            residual: Tensor = x + self.feed_forward(self.final_layer_norm(x))
            return residual
        x = self.layer_norm(x + self.attention(x, bias))
        output: Tensor = self.final_layer_norm(x + self.feed_forward(x))
        return output


class Attention(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        size = config.hidden_size
        self.heads = config.num_attention_heads
        self.head_size = size // self.heads
        self.q_proj = QuantizableLinear(size, size)
        self.k_proj = QuantizableLinear(size, size)
        self.v_proj = QuantizableLinear(size, size)
        self.out_proj = QuantizableLinear(size, size)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        """`[B, T, C]`, and `[B, 1, 1, T]` that is minus infinity at padding -> `[B, T, C]`."""
        query = self._split_heads(self.q_proj(x))
        key = self._split_heads(self.k_proj(x))
        value = self._split_heads(self.v_proj(x))
        scores = query @ key.mT / math.sqrt(self.head_size) + bias  # [B, heads, T, T]
        mixed = scores.softmax(3) @ value
        output: Tensor = self.out_proj(mixed.transpose(1, 2).flatten(2))
        return output

    def _split_heads(self, x: Tensor) -> Tensor:
        """`[B, T, C]` -> `[B, heads, T, C / heads]`."""
        return torch.unflatten(x, 2, (self.heads, self.head_size)).transpose(1, 2)


class FeedForward(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.intermediate_dense = QuantizableLinear(config.hidden_size, config.intermediate_size)
        self.activation = ACTIVATIONS[config.hidden_act]
        self.output_dense = QuantizableLinear(config.intermediate_size, config.hidden_size)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.output_dense(self.activation(self.intermediate_dense(x)))
        return output


def mask_padding(x: Tensor, lengths: Tensor) -> Tensor:
    """`[B, T, C]` with zeros past each length, whatever was there."""
    is_inside = torch.arange(x.shape[1]) < lengths[:, None]
    return torch.where(is_inside[:, :, None], x, 0.0)


def standardize(x: Tensor, lengths: Tensor, eps: float) -> Tensor:
    """Zero mean and unit variance over time, for each channel of a masked `[B, T, C]`."""
    centred = mask_padding(x - mean_over_time(x, lengths), lengths)
    variance = mean_over_time(centred * centred, lengths)
    return centred / (variance + eps).sqrt()


def mean_over_time(x: Tensor, lengths: Tensor) -> Tensor:
    """A masked `[B, T, C]` -> `[B, 1, C]`.

    In float64, since a runtime sums in an order that depends on the batch's size.
    """
    count = lengths.clamp(min=1)[:, None, None]
    return (x.double().sum(1, keepdim=True) / count.double()).float()
