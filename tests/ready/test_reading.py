"""The reader of checkpoints that needs no torch, against files that torch writes."""

import io
import pickle
import warnings
import zipfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

from speechzoo import CheckpointError
from speechzoo.originals import checkpoints as reading
from speechzoo.originals import unpickling
from speechzoo.originals.checkpoints import read_tensors

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
DTYPES = [*FLOATS, torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
both_layouts = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("reading") / "weights.pt"


def save(contents, path, zipped=True, **options):
    torch.save(contents, path, _use_new_zipfile_serialization=zipped, **options)
    return path


def assert_same(read, state):
    assert list(read) == list(state)
    for key, tensor in state.items():
        expected = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
        np.testing.assert_array_equal(read[key], expected.detach().numpy(), strict=True)


@st.composite
def states(draw):
    """Views of a few storages: any offset and strides, overlapping, repeated, empty or scalar."""
    state = {}
    for index, dtype in enumerate(draw(st.lists(st.sampled_from(DTYPES), min_size=1, max_size=3))):
        generator = torch.Generator().manual_seed(index)
        storage = (100 * torch.rand(200, generator=generator)).to(dtype)
        for view in range(draw(st.integers(1, 3))):
            axes = draw(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 12)), max_size=4))
            shape, strides = [size for size, _ in axes], [stride for _, stride in axes]
            tensor = storage.as_strided(shape, strides, draw(st.integers(0, 50)))
            is_parameter = dtype in FLOATS and draw(st.booleans())
            state[f"{index}.{view}"] = torch.nn.Parameter(tensor) if is_parameter else tensor
    return state


@both_layouts
@settings(max_examples=100)
@given(state=states(), protocol=st.sampled_from([2, 3, 4, 5]))
def test_any_view_reads_as_torch_wrote_it(path, zipped, state, protocol):
    save({"epoch": 3, "model": state}, path, zipped, pickle_protocol=protocol)
    assert_same(read_tensors(path, "model"), state)


@both_layouts
@settings(max_examples=150)
@given(data=st.data())
def test_damage_gives_tensors_or_one_clear_error(path, zipped, data):
    content = bytearray(save(torch.nn.BatchNorm1d(2).state_dict(), path, zipped).read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(content)
    try:
        read = read_tensors(path)
    except CheckpointError as error:
        assert str(path) in str(error)
    else:
        assert all(isinstance(tensor, np.ndarray) for tensor in read.values())


@both_layouts
@given(share=st.floats(0, 0.99))
def test_a_truncated_file_is_refused(path, zipped, share):
    content = save({"w": torch.ones(300)}, path, zipped).read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(CheckpointError, match="truncated, or is not a PyTorch checkpoint"):
        read_tensors(path)


class Touch:
    """Creates a file if it is ever unpickled for real."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@both_layouts
def test_a_name_outside_the_list_is_refused_and_not_run(tmp_path, zipped):
    contents = {"w": torch.ones(1), "extra": Touch(tmp_path / "ran")}
    path = save(contents, tmp_path / "w.pt", zipped, pickle_protocol=4)
    with pytest.raises(CheckpointError, match=r"is refused: it names 'pathlib\S*Path\.touch'"):
        read_tensors(path)
    assert not (tmp_path / "ran").exists()


def forged(path, count, offset, shape, strides):
    """A file with four floats, whose pickle says what it likes about them."""
    storage = object()

    class Tensor:
        def __reduce__(self):
            return torch._utils._rebuild_tensor_v2, (storage, offset, shape, strides, False, {})

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return ("storage", torch.FloatStorage, "0", "cpu", count) if value is storage else None

    pickled = io.BytesIO()
    Pickler(pickled, 2).dump({"w": Tensor()})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("w/data.pkl", pickled.getvalue())
        archive.writestr("w/data/0", np.arange(4, dtype="<f4").tobytes())
    return path


def test_a_truthful_forgery_reads(path):
    assert read_tensors(forged(path, 4, 1, (2,), (2,)))["w"].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        ((4, 0, (5,), (1,)), "not a PyTorch checkpoint"),
        ((4, 3, (2,), (1,)), "not a PyTorch checkpoint"),
        ((4, 0, (2,), (-1,)), "outside its storage"),
        ((4, -1, (1,), (1,)), "outside its storage"),
        ((0, 0, (2,), (1,)), "outside its storage"),
        ((9, 0, (9,), (1,)), "cut short"),
        ((2**40, 0, (1,), (1,)), "its tensors take over 8 GB"),
        ((4, 0, (2**20, 2**20), (0, 0)), "a tensor of over 8 GB"),
    ],
)
def test_a_tensor_cannot_reach_outside_its_file(path, claims, message):
    with pytest.raises(CheckpointError, match=message):
        read_tensors(forged(path, *claims))


def test_a_pickle_cannot_ask_for_a_large_table(path):
    path.write_bytes(b"\x80\x02N" + pickle.LONG_BINPUT + (10**6).to_bytes(4, "little") + b".")
    with pytest.raises(CheckpointError, match="an index lies outside the pickle"):
        read_tensors(path)


def test_the_pickle_has_a_size_limit(path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_PICKLE_BYTES", 10**6)
    with pytest.raises(CheckpointError, match="over 1 MB that are not tensors"):
        read_tensors(save({"log": "x" * 10**6}, path))


def test_the_limit_on_tensors_counts_all_storages(path, monkeypatch):
    monkeypatch.setattr(unpickling, "MAX_TENSOR_BYTES", 1000)
    assert read_tensors(save({"a": torch.ones(200)}, path))
    with pytest.raises(CheckpointError, match="its tensors take over"):
        read_tensors(save({"a": torch.ones(200), "b": torch.ones(200)}, path))


@pytest.mark.parametrize(("contents", "key"), [([1], None), ({"a": 1}, None), ({}, "model")])
def test_a_file_without_a_state_dict_says_so(path, contents, key):
    with pytest.raises(CheckpointError, match="holds no state dict"):
        read_tensors(save(contents, path), key)


class Stateful(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(2, 3, False), torch.nn.BatchNorm1d(3))
        self.memory = torch.ones(3)  # neither a parameter nor a buffer
        self.sizes = [1, 2]

    def forward(self, features):
        return self.layers(features) + self.memory * self.sizes[0]


def test_torchscript_gives_its_state_dict(path):
    with warnings.catch_warnings(action="ignore"):
        script = torch.jit.script(Stateful())
        script.save(path)
        silero = Path(str(files("silero_vad.data") / "silero_vad.jit"))
        assert_same(read_tensors(path), script.state_dict())
        assert_same(read_tensors(silero), torch.jit.load(silero).state_dict())


def test_safetensors_whole_and_cut(tmp_path):
    state, path = {"w": torch.rand(3, 5).half()}, tmp_path / "model.safetensors"
    save_file(state, path)
    assert_same(read_tensors(path), state)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(CheckpointError, match="Download or copy it again"):
        read_tensors(path)


def test_released_nisqa_reads_as_torch_reads_it(checkpoints):
    from speechzoo_conversion.torch_files import read_torch_file

    paths = sorted(checkpoints.glob("nisqa/*.tar"))
    assert len(paths) == 3
    for path in paths:
        state = read_torch_file(path)["model_state_dict"]
        assert_same(read_tensors(path, "model_state_dict"), state)
