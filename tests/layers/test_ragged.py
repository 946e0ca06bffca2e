import torch
from hypothesis import given
from hypothesis import strategies as st

from speechzoo_models.layers.ragged import mean_by_clip, parts_of


@given(counts=st.lists(st.integers(1, 9), min_size=1, max_size=6))
def test_each_clip_gets_its_own_parts_and_their_mean(counts):
    parts = parts_of(torch.tensor(counts))
    expected = [(clip, number) for clip, count in enumerate(counts) for number in range(count)]
    assert list(zip(parts.clip.tolist(), parts.number.tolist(), strict=True)) == expected

    values = torch.where(parts.clip == 0, torch.nan, parts.number)[:, None]
    first, *others = mean_by_clip(values, parts.clip, len(counts))
    assert first.isnan()
    assert others == [(count - 1) / 2 for count in counts[1:]]
