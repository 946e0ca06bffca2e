"""The dimensions of a wav2vec 2.0 network, under the names that transformers gives them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Config:
    """The defaults are the paper's BASE model, as they are in transformers.

    Attributes:
        do_normalize: Whether each clip is brought to zero mean and unit variance.
        feat_extract_norm: `group` normalises the first convolution's channels over time, and
            `layer` normalises every convolution's frames.
        do_stable_layer_norm: Whether a Transformer layer normalises before its blocks (LARGE and
            XLSR) or after them (BASE).
    """

    sampling_rate: int = 16000
    do_normalize: bool = True

    conv_dim: Sequence[int] = (512, 512, 512, 512, 512, 512, 512)
    conv_kernel: Sequence[int] = (10, 3, 3, 3, 3, 2, 2)
    conv_stride: Sequence[int] = (5, 2, 2, 2, 2, 2, 2)
    conv_bias: bool = False
    feat_extract_norm: str = "group"
    feat_extract_activation: str = "gelu"

    num_conv_pos_embeddings: int = 128
    num_conv_pos_embedding_groups: int = 16

    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    hidden_act: str = "gelu"
    do_stable_layer_norm: bool = False
    layer_norm_eps: float = 1e-5

    vocab_size: int = 32

    def __post_init__(self) -> None:
        if self.feat_extract_norm not in ("group", "layer"):
            raise ValueError(f"feat_extract_norm is {self.feat_extract_norm!r}, not group or layer")
        if not 0 < len(self.conv_dim) == len(self.conv_kernel) == len(self.conv_stride):
            raise ValueError("conv_dim, conv_kernel and conv_stride must be lists of one length")
        sizes = {"num_attention_heads": self.num_attention_heads, "conv_stride": self.hop_samples}
        for name, size in sizes.items():
            if size < 1:
                raise ValueError(f"{name} must be positive")
        if self.hidden_size % self.num_attention_heads:
            raise ValueError("num_attention_heads must divide hidden_size")

    @property
    def hop_samples(self) -> int:
        """The samples from one frame to the next: 320, or 20 ms."""
        return math.prod(self.conv_stride)

    @property
    def frame_samples(self) -> int:
        """The samples that one frame is computed from: 400, or 25 ms."""
        samples = 1
        for kernel, stride in zip(self.conv_kernel[::-1], self.conv_stride[::-1], strict=True):
            samples = (samples - 1) * stride + kernel
        return samples
