"""Which layers compute in integers at `precision=int8`: the Transformer's, but for one block.

The rest stays in float32, by what it does to the words of `wav2vec2-base-960h`:

- The convolutions. In integers they change more words than the whole Transformer does.
- The last layer's attention. Its input is four times the others' size, and it alone would cause
  a quarter of the Transformer's error.
- The projection, the positional convolution and the head, which take little time.
"""

from torch import nn

from speechzoo_models.layers.int8 import Int8
from speechzoo_models.wav2vec2.model import Attention, TransformerLayer, Wav2Vec2ForCtc

# A bound below each activation's values.
_LOWEST = {"gelu": -0.17, "gelu_new": -0.171, "gelu_pytorch_tanh": -0.171, "relu": 0.0}


def quantize(model: Wav2Vec2ForCtc) -> None:
    encoder = model.encoder
    after_activation = Int8(lowest=_LOWEST.get(model.config.hidden_act))
    previous_norm = encoder.layer_norm
    for layer in encoder.layers:
        assert isinstance(layer, TransformerLayer)
        if layer.norm_first:
            before_attention, before_feed_forward = layer.layer_norm, layer.final_layer_norm
        else:
            before_attention, before_feed_forward = previous_norm, layer.layer_norm
        if layer is not encoder.layers[-1]:
            _quantize_attention(layer.attention, before_attention)
        layer.feed_forward.intermediate_dense.int8 = Int8(norm=before_feed_forward)
        layer.feed_forward.output_dense.int8 = after_activation
        previous_norm = layer.final_layer_norm


def _quantize_attention(attention: Attention, norm: nn.LayerNorm) -> None:
    for projection in (attention.q_proj, attention.k_proj, attention.v_proj):
        projection.int8 = Int8(norm=norm)
    attention.out_proj.int8 = Int8()
