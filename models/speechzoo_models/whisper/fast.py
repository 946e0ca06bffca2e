"""Layers that give `model.py`'s numbers sooner on onnxruntime, from the same parameters."""

import torch
from torch import Tensor
from torch.nn import functional

from speechzoo_models.layers.int8 import WEIGHT_LEVELS, Int8, peak
from speechzoo_models.whisper.model import Attention, Memory, TiedEmbedding, Whisper

_QUERIES = 150  # Their scores take 0.9 MB.
_SHORTLIST = 64


def speed_up(model: Whisper) -> None:
    """Put the fast layers in. Their parameters are new, so load the weights afterwards."""
    for layer in (*model.encoder.blocks, *model.decoder.blocks):
        layer.self_attn = FusedAttention(model.config.d_model, layer.self_attn.heads)
    model.decoder.embed_tokens = ShortlistEmbedding(model.config.vocab_size, model.config.d_model)


class FusedAttention(Attention):
    """Queries, keys and values from one product, whose weights also hold the queries' scale.

    In integers, the input is then quantised once and not three times.
    """

    int8: Int8 | None = None

    def forward(self, x: Tensor) -> Tensor:
        """One head and a few queries at a time, so that their scores stay in the cache."""
        queries, memory = self.ask_and_remember(x)
        heads = [tensor.flatten(0, 1) for tensor in (queries, *memory)]  # [B * H, ...]
        if torch.compiler.is_exporting():  # as one Scan, which wants a value to carry along
            attended = torch.ops.higher_order.scan(_scan_step, [torch.zeros(1)], heads, ())[1]
        else:
            attended = torch.stack(list(map(_attend, *heads)))
        return self.join_heads(attended.reshape(queries.shape))

    def ask_and_remember(self, x: Tensor) -> tuple[Tensor, Memory]:
        q, k, v = self.q_proj, self.k_proj, self.v_proj
        weight = torch.cat([q.weight * self.scale, k.weight, v.weight])
        bias = torch.cat([q.bias * self.scale, torch.zeros_like(q.bias), v.bias])
        linear = self.int8 or functional.linear
        queries, keys, values = self.split_heads(linear(x, weight, bias)).split(self.heads, 1)
        return queries, Memory(keys.mT, values)


class ShortlistEmbedding(TiedEmbedding):
    """Scores every token roughly, in int8, and then the best and the wanted ones exactly.

    A step's time goes into reading weights, and this table is over half of them in the small
    models. The rough logits may be off by 2, but those that keep them are too unlikely to win.
    """

    def project(self, x: Tensor, wanted: Tensor) -> Tensor:
        scales = peak(self.weight) / WEIGHT_LEVELS
        rough = Int8().product(x, (self.weight / scales).round().to(torch.int8).T, scales[:, 0])
        best = rough.topk(min(_SHORTLIST, self.num_embeddings)).indices
        shortlist = torch.cat([best, wanted.expand(x.shape[0], -1)], 1)
        exact = (self.forward(shortlist) @ x[:, :, None])[:, :, 0]
        return rough.scatter(1, shortlist, exact)


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    return torch.cat([(some @ keys).softmax(1) @ values for some in queries.split(_QUERIES)])


def _scan_step(carry: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> list[Tensor]:
    return [carry.clone(), _attend(queries, keys, values)]
