"""Reading PyTorch checkpoints without running the code that they name.

PyTorch's safe loader reads most files. It refuses those that trainers write, which also hold
dates, data frames or framework objects. The runtime's own reader takes those: it builds tensors
and plain containers, and puts an inert :class:`Foreign` in place of everything else.
"""

import pickle
import warnings
from pathlib import Path

import torch

from speechzoo.errors import CheckpointError
from speechzoo.originals.checkpoints import is_torchscript, parsing, read_contents
from speechzoo.originals.unpickling import Reader, Unpickled


def read_torch_file(path: Path) -> Unpickled:
    """The contents of a ``torch.save`` file, zip or legacy, on the CPU."""
    with parsing(path):
        if is_torchscript(path):
            raise CheckpointError(
                "{path} is a TorchScript program, not a file of weights. Check that model= names "
                "the checkpoint's family.",
                path=path,
            )
        try:
            with warnings.catch_warnings(action="ignore"):
                return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            return read_contents(path, Reader(wrap=torch.from_numpy, tolerant=True))
