"""Whisper: an encoder that hears 30 s of waveform, and a decoder that writes one token at a time.

Paper: Radford, Kim, Xu, Brockman, McLeavey and Sutskever, "Robust Speech Recognition via
Large-Scale Weak Supervision", 2022. Origin: `WhisperForConditionalGeneration` in Hugging Face
transformers, whose attribute names are kept. OpenAI's weights are under the MIT licence, and
their copies on the Hub under Apache 2.0.

Departures from the original:

- The log-mel features are computed here, from a waveform that is padded with silence.
- The keys and values of cross-attention are computed once, with the encoder.
- The decoder's own keys and values go in and come out as tensors, so no module holds state.
- The decoder gives logits for its last token only, and the alignment heads' scores for all.
- Dropout is left out.

Shapes: `B` batch, `T` frames, `N` new and `P` past tokens, `C` channels, `H` heads of size `D`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from speechzoo_models.layers import MelSpectrogram
from speechzoo_models.layers.activations import gelu
from speechzoo_models.layers.int8 import QuantizableLinear
from speechzoo_models.whisper.config import FFT_SAMPLES, HOP_SAMPLES, SAMPLE_RATE, Config

_DECADES = 8.0  # the features' range, below their peak


class Memory(NamedTuple):
    """What one layer attends to: keys `[B, H, D, steps]` and values `[B, H, steps, D]`."""

    keys: Tensor
    values: Tensor

    def followed_by(self, later: "Memory") -> "Memory":
        keys = torch.cat([self.keys, later.keys], 3)
        return Memory(keys, torch.cat([self.values, later.values], 2))


class Whisper(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.features = LogMel(config)
        self.encoder = AudioEncoder(config)
        self.decoder = TextDecoder(config)

    def listen(self, waveform: Tensor, lengths: Tensor) -> list[Memory]:
        """`[B, samples]`, `[B]` -> the audio, as each layer of the decoder attends to it."""
        encoded = self.encoder(self.features(waveform, lengths))
        return [layer.encoder_attn.remember(encoded) for layer in self.decoder.blocks]


class LogMel(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.window_samples = config.window_samples
        self.mel = MelSpectrogram(
            SAMPLE_RATE,
            FFT_SAMPLES,
            HOP_SAMPLES,
            n_mels=config.num_mel_bins,
            mel_scale="slaney",
            norm="slaney",
        )
        # These two are fixed, and no checkpoint holds them.
        self.mel.register_buffer("filterbank", self.mel.filterbank, persistent=False)
        self.mel.stft.register_buffer("window", self.mel.stft.window, persistent=False)

    def forward(self, waveform: Tensor, lengths: Tensor) -> Tensor:
        """`[B, samples]`, `[B]` -> `[B, bands, 2T]`. More samples than a window's are an error."""
        batch, samples = waveform.shape
        waveform = waveform.where(torch.arange(samples) < lengths[:, None], 0.0)
        window = torch.cat([waveform, torch.zeros(batch, self.window_samples - samples)], 1)
        window = window.reshape(batch, self.window_samples)
        decades: Tensor = self.mel(window)[:, :, :-1].clamp(min=1e-10).log10()
        floor = decades.amax((1, 2), keepdim=True) - _DECADES
        return (torch.maximum(decades, floor) + 4.0) / 4.0


class AudioEncoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        size = config.d_model
        self.conv1 = nn.Conv1d(config.num_mel_bins, size, kernel_size=3, padding=1)
        self.conv2 = nn.Conv1d(size, size, kernel_size=3, stride=2, padding=1)
        self.embed_positions = nn.Embedding(config.max_source_positions, size)
        self.blocks = [EncoderLayer(config) for _ in range(config.encoder_layers)]
        self.layers = nn.ModuleList(self.blocks)
        self.layer_norm = nn.LayerNorm(size)

    def forward(self, features: Tensor) -> Tensor:
        """`[B, bands, 2T]` -> `[B, T, C]`."""
        x = gelu(self.conv2(gelu(self.conv1(features)))).mT
        x = x + self.embed_positions.weight
        for layer in self.layers:
            x = layer(x)
        encoded: Tensor = self.layer_norm(x)
        return encoded


class TextDecoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embed_tokens = TiedEmbedding(config.vocab_size, config.d_model)
        self.embed_positions = nn.Embedding(config.max_target_positions, config.d_model)
        self.blocks = [DecoderLayer(config) for _ in range(config.decoder_layers)]
        self.layers = nn.ModuleList(self.blocks)
        self.layer_norm = nn.LayerNorm(config.d_model)

    def forward(
        self, tokens: Tensor, audio: Sequence[Memory], past: Sequence[Memory], wanted: Tensor
    ) -> tuple[Tensor, Tensor, list[Memory]]:
        """`[B, N]`, and each layer's memory of the audio and of the tokens before these.

        `wanted` are the tokens whose logits must be exact even if they are unlikely.

        Returns:
            The next token's logits `[B, vocabulary]`, the alignment heads' scores before their
            softmax `[B, heads, N, T]`, and each layer's memory of all `P + N` tokens.
        """
        new, earlier = tokens.shape[1], past[0].values.shape[2]
        positions = torch.arange(new) + earlier
        is_visible = torch.arange(earlier + new) <= positions[:, None]
        causal_bias = torch.where(is_visible, 0.0, -math.inf)  # [N, P + N]

        x = self.embed_tokens(tokens) + self.embed_positions(positions)
        alignment, present = [], []
        for index, layer in enumerate(self.layers):
            x, scores, memory = layer(x, audio[index], past[index], causal_bias)
            present.append(memory)
            if heads := self.config.alignment_heads_of(index):
                alignment.append(scores.index_select(1, torch.tensor(heads)))
        logits = self.embed_tokens.project(self.layer_norm(x[:, -1]), wanted)
        return logits, torch.cat(alignment, 1), present


class TiedEmbedding(nn.Embedding):
    """One table reads tokens and scores them."""

    def project(self, x: Tensor, wanted: Tensor) -> Tensor:
        """`[B, C]` -> logits `[B, vocabulary]`. Here all are exact, and not only the wanted."""
        return functional.linear(x, self.weight)


class Layer(nn.Module):
    """What the layers of both sides have: self-attention, and a feed-forward block."""

    def __init__(self, size: int, heads: int, inner_size: int) -> None:
        super().__init__()
        self.self_attn_layer_norm = nn.LayerNorm(size)
        self.self_attn = Attention(size, heads)
        self.final_layer_norm = nn.LayerNorm(size)
        self.fc1 = QuantizableLinear(size, inner_size)
        self.fc2 = QuantizableLinear(inner_size, size)

    def feed_forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.fc2(gelu(self.fc1(self.final_layer_norm(x))))
        return y


class EncoderLayer(Layer):
    def __init__(self, config: Config) -> None:
        super().__init__(config.d_model, config.encoder_attention_heads, config.encoder_ffn_dim)

    def forward(self, x: Tensor) -> Tensor:
        """`[B, T, C]` -> `[B, T, C]`."""
        attended: Tensor = self.self_attn(self.self_attn_layer_norm(x))
        x = x + attended
        return x + self.feed_forward(x)


class DecoderLayer(Layer):
    def __init__(self, config: Config) -> None:
        super().__init__(config.d_model, config.decoder_attention_heads, config.decoder_ffn_dim)
        self.encoder_attn_layer_norm = nn.LayerNorm(config.d_model)
        self.encoder_attn = Attention(config.d_model, config.decoder_attention_heads)

    def forward(
        self, x: Tensor, audio: Memory, past: Memory, causal_bias: Tensor
    ) -> tuple[Tensor, Tensor, Memory]:
        """`[B, N, C]` -> `[B, N, C]`, cross-attention's scores `[B, H, N, T]`, and the memory."""
        queries, new = self.self_attn.ask_and_remember(self.self_attn_layer_norm(x))
        text = past.followed_by(new)
        x = x + self.self_attn.gather(queries @ text.keys + causal_bias, text)

        scores = self.encoder_attn.ask(self.encoder_attn_layer_norm(x)) @ audio.keys
        x = x + self.encoder_attn.gather(scores, audio)
        return x + self.feed_forward(x), scores, text


class Attention(nn.Module):
    """Attention in its steps, so that keys and values can be kept, and scores looked at."""

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.head_size = size // heads
        self.scale = self.head_size**-0.5
        self.q_proj = QuantizableLinear(size, size)
        self.k_proj = QuantizableLinear(size, size, bias=False)
        self.v_proj = QuantizableLinear(size, size)
        self.out_proj = QuantizableLinear(size, size)

    def forward(self, x: Tensor) -> Tensor:
        """Self-attention with no mask: `[B, steps, C]` -> `[B, steps, C]`."""
        queries, memory = self.ask_and_remember(x)
        return self.gather(queries @ memory.keys, memory)

    def ask(self, x: Tensor) -> Tensor:
        """`[B, steps, C]` -> queries `[B, H, steps, D]`."""
        return self.split_heads(self.q_proj(x) * self.scale)

    def remember(self, x: Tensor) -> Memory:
        """`[B, steps, C]` -> its keys and values."""
        return Memory(self.split_heads(self.k_proj(x)).mT, self.split_heads(self.v_proj(x)))

    def ask_and_remember(self, x: Tensor) -> tuple[Tensor, Memory]:
        return self.ask(x), self.remember(x)

    def gather(self, scores: Tensor, memory: Memory) -> Tensor:
        """`[B, H, steps, remembered]` -> `[B, steps, C]`."""
        return self.join_heads(scores.softmax(3) @ memory.values)

    def join_heads(self, attended: Tensor) -> Tensor:
        """`[B, H, steps, D]` -> `[B, steps, C]`."""
        output: Tensor = self.out_proj(attended.transpose(1, 2).flatten(2))
        return output

    def split_heads(self, x: Tensor) -> Tensor:
        """`[B, steps, C]` -> `[B, H, steps, D]`."""
        return torch.unflatten(x, 2, (-1, self.head_size)).transpose(1, 2)
