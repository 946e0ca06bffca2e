"""The converter's refusals, and the one layer that is written differently for speed."""

import pytest
import torch
from torch import nn

from speechzoo import CheckpointError
from speechzoo_conversion.silero_vad import read_vad
from speechzoo_models.silero_vad import ShortConv
from tests.silero_stt.builders import save


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("steps", [1, 2, 3, 4, 5])
def test_products_over_steps_equal_the_convolution(steps, stride):
    torch.manual_seed(0)
    conv, x = ShortConv(5, 7, stride), torch.randn(3, 5, steps)
    torch.testing.assert_close(torch.stack(conv.over_steps(list(x.unbind(2))), 2), conv(x))


def test_another_torchscript_model_is_refused(tmp_path):
    with pytest.raises(CheckpointError, match=r"not Silero VAD 5 or 6 \(its class is Linear\)"):
        read_vad(save(nn.Linear(2, 2), tmp_path / "other.jit"))


def test_a_state_dictionary_is_refused(tmp_path):
    torch.save(nn.Linear(2, 2).state_dict(), tmp_path / "other.pt")
    with pytest.raises(CheckpointError, match="not a TorchScript file"):
        read_vad(tmp_path / "other.pt")
