"""Writing small inputs, and listing them as a run does."""

import io
import tarfile
from pathlib import Path

import numpy as np

from speechzoo.audio import read_audio
from speechzoo.notices import collect_warnings
from speechzoo.tables.inputs import Inputs
from speechzoo.tables.lists import ListOptions
from tests.audio.builders import encoded

RATE = 8000


def pcm(seed, seconds=1.0, channels=1):
    """Noise as `[frames, channels]` of int16, different for each seed."""
    shape = (round(seconds * RATE), channels)
    return np.random.default_rng(seed).integers(-9000, 9000, shape, dtype=np.int16)


def clip(seed, format="WAV", **options):
    return encoded(pcm(seed, **options), RATE, format)


def write(path, content=b""):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def archive(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return buffer.getvalue()


def write_parquet(path, **columns):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(columns), path, row_group_size=6)
    return path


def listing(*arguments, **options):
    """The items of these arguments, and the warnings that came with them."""
    with collect_warnings() as messages, Inputs() as inputs:
        inputs.add_arguments([str(argument) for argument in arguments], ListOptions(**options))
        return list(inputs), messages


def items(*arguments, **options):
    """The items of arguments that should give no warning."""
    found, messages = listing(*arguments, **options)
    assert messages == []
    return found


def assert_holds(item, expected):
    """The item's audio is exactly this int16 signal."""
    assert item.error is None
    np.testing.assert_array_equal(read_audio(item.audio).samples * 32768, np.ravel(expected))
