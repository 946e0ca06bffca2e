"""The dimensions of a Whisper network, under the names that transformers gives them."""

from collections.abc import Sequence
from dataclasses import dataclass

# The features are the same in every Whisper.
SAMPLE_RATE = 16_000
FFT_SAMPLES = 400
HOP_SAMPLES = 160
FRAME_SAMPLES = 2 * HOP_SAMPLES  # the encoder halves the features' rate, to a frame in 20 ms


@dataclass(frozen=True, kw_only=True)
class Config:
    """The defaults are the tiny model, as they are in transformers.

    Attributes:
        max_source_positions: The frames of a window: 1500, or 30 s.
        max_target_positions: The most tokens of a window, its prompt included.
        alignment_heads: The layer and head of each cross-attention that follows the speech.
    """

    num_mel_bins: int = 80
    d_model: int = 384
    vocab_size: int = 51865

    encoder_layers: int = 4
    encoder_attention_heads: int = 6
    encoder_ffn_dim: int = 1536
    max_source_positions: int = 1500

    decoder_layers: int = 4
    decoder_attention_heads: int = 6
    decoder_ffn_dim: int = 1536
    max_target_positions: int = 448

    alignment_heads: Sequence[tuple[int, int]] = ()

    def __post_init__(self) -> None:
        for name in ("encoder_attention_heads", "decoder_attention_heads"):
            heads = getattr(self, name)
            if heads < 1 or self.d_model % heads:
                raise ValueError(f"{name} must divide d_model")

    @property
    def window_samples(self) -> int:
        return self.max_source_positions * FRAME_SAMPLES

    def alignment_heads_of(self, layer: int) -> list[int]:
        return [head for index, head in self.alignment_heads if index == layer]
