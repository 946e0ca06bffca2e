import pytest

import speechzoo
from speechzoo_conversion.silero_vad.probes import speech_at


@pytest.fixture(scope="package")
def vad():
    return speechzoo.load("silero_vad", threads=1)


@pytest.fixture(scope="package")
def sentence():
    """4 s at 16 kHz, with no silence at either end."""
    return speech_at(16_000)[5000:69000]
