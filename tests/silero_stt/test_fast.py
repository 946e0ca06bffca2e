"""Moving a stride earlier changes no result."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo_models.silero_stt.fast import stride_early
from speechzoo_models.silero_stt.layers import Stack, length_mask
from speechzoo_models.silero_stt.specs import (
    ConvSpec,
    EveryNthSpec,
    ReluSpec,
    ResidualSpec,
    SqueezeExciteSpec,
)

WIDTH = 6
RELU = ReluSpec()
GATE = SqueezeExciteSpec(WIDTH, reduced=2)


def conv(kernel=1, stride=1, groups=1):
    return ConvSpec(WIDTH, WIDTH, kernel, stride, padding=kernel // 2, groups=groups)


def residual(body, shortcut=()):
    return ResidualSpec(list(body), list(shortcut))


same_rate = st.sampled_from([RELU, GATE, conv(), conv(3), conv(5, groups=WIDTH)])
blocks = st.builds(
    residual, st.lists(same_rate, min_size=1, max_size=3), st.lists(same_rate, max_size=1)
)
strided = st.builds(conv, st.sampled_from([1, 1, 3]), st.sampled_from([2, 3]))


@settings(max_examples=200)
@given(st.lists(same_rate | blocks | strided, max_size=5), strided, st.integers(1, 30))
def test_a_ragged_batch_is_unchanged(first, last, shorter):
    torch.manual_seed(0)
    plain, early = Stack([*first, last]), Stack(stride_early([*first, last]))
    for parameter in plain.parameters():
        parameter.data.normal_(0, 0.3)
    early.load_state_dict(plain.state_dict())
    x, mask = torch.randn(2, WIDTH, 1, 31), length_mask(torch.tensor([31, shorter]), 31)
    (expected, expected_mask), (found, found_mask) = plain(x, mask), early(x, mask)
    assert torch.equal(found_mask, expected_mask)
    torch.testing.assert_close(found * found_mask, expected * expected_mask)


def test_the_stride_reaches_the_block_before_it():
    block = residual([conv(5, groups=WIDTH), RELU, conv()])
    thinned = residual([conv(5, 2, WIDTH), RELU, conv()], [EveryNthSpec(2)])
    assert stride_early([block, block, RELU, conv(1, 2)]) == [block, thinned, RELU, conv()]


def test_a_mean_over_all_frames_stops_it():
    layers = [conv(3), GATE, conv(1, 2)]
    assert stride_early(layers) == layers
