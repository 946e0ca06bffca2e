"""Which layers compute in integers at `precision=int8`: every product with weights but two.

The convolutions stay in float32, and so does attention itself, which has no weights.
"""

import torch
from torch import Tensor

from speechzoo_models.layers.int8 import WEIGHT_LEVELS, Int8
from speechzoo_models.whisper.fast import FusedAttention
from speechzoo_models.whisper.model import DecoderLayer, Layer, TiedEmbedding, Whisper

_BELOW_GELU = -0.17
_SHORTLIST = 32
_FINE_LEVELS = 254  # to each coarse one


def quantize(model: Whisper) -> None:
    for layer in (*model.encoder.blocks, *model.decoder.blocks):
        _quantize_layer(layer)
    for layer in model.decoder.blocks:
        _quantize_cross_attention(layer, Int8(norm=model.encoder.layer_norm))
    model.decoder.embed_tokens = ShortlistEmbedding.from_pretrained(  # type: ignore[no-untyped-call]
        model.decoder.embed_tokens.weight
    )


def _quantize_layer(layer: Layer) -> None:
    assert isinstance(layer.self_attn, FusedAttention)
    layer.self_attn.int8 = Int8(norm=layer.self_attn_layer_norm)
    layer.self_attn.out_proj.int8 = Int8()
    layer.fc1.int8 = Int8(norm=layer.final_layer_norm)
    layer.fc2.int8 = Int8(lowest=_BELOW_GELU)


def _quantize_cross_attention(layer: DecoderLayer, after_encoder: Int8) -> None:
    attention = layer.encoder_attn
    attention.q_proj.int8 = Int8(norm=layer.encoder_attn_layer_norm)
    attention.k_proj.int8 = attention.v_proj.int8 = after_encoder
    attention.out_proj.int8 = Int8()


class ShortlistEmbedding(TiedEmbedding):
    """The table as two planes of int8: a coarse one, and what that leaves over.

    Scoring every token reads only the coarse plane, which can move a logit by 1 and so change
    words. The best few are then scored again from both planes, which is as good as float32.
    """

    def forward(self, input: Tensor) -> Tensor:
        """`[...]` -> `[..., C]`."""
        coarse, fine, scale = self._planes()
        tokens = input.flatten()
        levels = coarse.index_select(1, tokens).T.float()
        levels = levels + fine.index_select(0, tokens).float() / _FINE_LEVELS
        return (levels * scale.index_select(0, tokens)).reshape(*input.shape, self.embedding_dim)

    def project(self, x: Tensor) -> Tensor:
        coarse, _, scale = self._planes()
        rough = Int8().product(x, coarse, scale[:, 0])
        best = rough.topk(_SHORTLIST).indices  # [B, shortlist]
        exact = (self.forward(best) @ x[:, :, None])[:, :, 0]
        return rough.scatter(1, best, exact)

    def _planes(self) -> tuple[Tensor, Tensor, Tensor]:
        """`[C, vocabulary]`, `[vocabulary, C]`, and each token's scale `[vocabulary, 1]`."""
        scale = self.weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / WEIGHT_LEVELS
        levels = self.weight / scale
        coarse = levels.round()
        fine = ((levels - coarse) * _FINE_LEVELS).round()
        return coarse.to(torch.int8).T, fine.to(torch.int8), scale
