import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from speechzoo_models.layers.attention import SelfAttention, padding_bias


@given(st.lists(st.integers(1, 8), min_size=1, max_size=3), st.sampled_from([1, 2, 3, 12]))
@torch.no_grad()
def test_a_padded_batch_equals_torch_on_each_item(lengths, heads):
    torch.manual_seed(0)
    theirs, ours = nn.MultiheadAttention(12, heads), SelfAttention(12, heads)
    theirs.in_proj_bias.normal_()
    ours.load_state_dict(theirs.state_dict())
    x = torch.randn(len(lengths), 8, 12)

    output = ours(x, padding_bias(torch.tensor(lengths), 8))

    for index, length in enumerate(lengths):
        item = x[index, :length]
        torch.testing.assert_close(output[index, :length], theirs(item, item, item)[0])


def test_heads_must_divide_the_size():
    with pytest.raises(ValueError, match="5 heads"):
        SelfAttention(12, 5)
