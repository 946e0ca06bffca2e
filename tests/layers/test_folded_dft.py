import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from speechzoo_models.layers.folded_dft import FoldedDFT

SHAPES = [(4096, 32), (64, 32), (400, 10), (512, 16)]


@pytest.mark.parametrize(("n_fft", "radix"), SHAPES)
@given(data=st.data())
def test_equals_the_magnitude_of_the_fft(n_fft, radix, data):
    length = data.draw(st.sampled_from([2, 3, n_fft - 1, n_fft]) | st.integers(2, n_fft))
    groups = data.draw(st.just(radix) | st.integers(1, radix))
    frames = torch.randn(length, 3, generator=torch.Generator().manual_seed(0))
    frames[0] = 0
    expected = torch.fft.rfft(frames.double(), n_fft, dim=0).abs()
    dft = FoldedDFT(n_fft, radix)

    never_read = torch.full((5, 3), torch.nan)
    actual = dft(torch.cat([frames, never_read]), dft.plan(torch.tensor(length), groups))

    assert (actual - expected[dft.bins[:groups]]).abs().max() < 2e-6 * expected.max()


@pytest.mark.parametrize(("n_fft", "radix"), SHAPES)
def test_the_first_groups_count_each_of_the_lowest_bins_once(n_fft, radix):
    dft = FoldedDFT(n_fft, radix)
    for groups in (1, 2, 5, radix):
        bins = dft.bins[:groups][dft.counted[:groups]]
        assert sorted(bins.tolist()) == list(range(groups * n_fft // (2 * radix) + 1))


def test_refuses_a_size_that_does_not_fold():
    with pytest.raises(ValueError, match="n_fft=1000"):
        FoldedDFT(1000)
