import argparse
import collections
import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from speechzoo import CheckpointError
from speechzoo.originals.unpickling import Foreign
from speechzoo_conversion.mapping import Drop, Rename, load_strictly, remap
from speechzoo_conversion.torch_files import read_torch_file


class Options(dict):
    pass


class Touch:
    """Creates a file if it is ever unpickled for real."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("zipped", [True, False])
def test_a_trainers_file_is_read_without_running_it(tmp_path, zipped, protocol):
    weight = torch.arange(24.0).reshape(4, 6)
    state = collections.OrderedDict(
        whole=weight,
        view=weight.T[1:3],
        half=weight.bfloat16(),
        count=torch.tensor(7),
        parameter=torch.nn.Parameter(weight + 1),
        empty=torch.zeros(0, 3),
    )
    contents = {
        "state": state,
        "args": {"rate": np.float64(0.5), "size": np.int32(3), "bytes": b"\xff\x00"},
        "now": datetime.datetime(2020, 1, 1),
        "results": pd.DataFrame({"db": ["a"], "r": [0.9]}),
        "options": [Options(a=1), argparse.Namespace(a=1), collections.deque([1])],
        "groups": collections.defaultdict(list, a=[1]),
        "side effect": Touch(tmp_path / "ran"),
    }
    path = tmp_path / "trained.tar"
    torch.save(contents, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)

    read = read_torch_file(path)
    widened = dict(state, half=state["half"].float())  # numpy has no bfloat16
    torch.testing.assert_close(dict(read["state"]), widened, rtol=0, atol=0)
    assert (read["args"], read["groups"]) == (contents["args"], {"a": [1]})
    assert isinstance(read["results"], Foreign)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("zipped", [True, False])
@given(share=st.floats(0, 0.99))
def test_a_truncated_file_is_one_clear_error(tmp_path_factory, zipped, share):
    path = tmp_path_factory.getbasetemp() / "cut.pt"
    contents = {"now": datetime.date(2020, 1, 1), "w": torch.ones(300)}
    torch.save(contents, path, _use_new_zipfile_serialization=zipped)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(CheckpointError, match="truncated, or is not a PyTorch checkpoint"):
        read_torch_file(path)


def test_a_web_page_is_not_a_checkpoint(tmp_path):
    (tmp_path / "page.tar").write_text("<!DOCTYPE html><html></html>")
    with pytest.raises(CheckpointError, match="not a PyTorch checkpoint"):
        read_torch_file(tmp_path / "page.tar")


def test_every_tensor_is_used_or_dropped():
    state = {"old.0.w": torch.ones(2), "steps": torch.ones(1)}
    rules = [Rename(r"old\.(\d)\.w", r"new.\1", torch.neg), Drop("steps", "a counter")]
    assert {key: value.tolist() for key, value in remap(state, rules).items()} == {
        "new.0": [-1, -1]
    }
    with pytest.raises(CheckpointError, match="does not know: steps"):
        remap(state, rules[:1])
    with pytest.raises(CheckpointError, match="holds same twice"):
        remap(state, [Rename(".*", "same")])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bias": None}, "lacks bias"),
        ({"gain": torch.ones(1)}, "gain"),
        ({"bias": torch.ones(5)}, r"bias \(\[5\], expected \[3\]\)"),
        ({"bias": torch.full((3,), torch.nan)}, "NaN or infinity in bias"),
    ],
)
def test_loading_is_strict_and_names_the_key(change, message):
    layer = torch.nn.Linear(2, 3)
    state = {
        key: value for key, value in (layer.state_dict() | change).items() if value is not None
    }
    with pytest.raises(CheckpointError, match=message):
        load_strictly(layer, state)
