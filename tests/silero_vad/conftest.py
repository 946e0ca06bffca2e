import numpy as np
import pytest
import torch

import speechzoo
from speechzoo_conversion.silero_vad.probes import speech_at


@pytest.fixture(scope="package")
def vad():
    """The ready model, filled from the file in the installed `silero-vad` package."""
    return speechzoo.load("silero_vad", threads=1)


@pytest.fixture(scope="package")
def speech():
    """23 s at 16 kHz."""
    return np.tile(speech_at(16_000), 3)


@pytest.fixture(scope="session")
def package():
    """The original's package, whose import sets torch to one thread."""
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)
    return silero_vad
