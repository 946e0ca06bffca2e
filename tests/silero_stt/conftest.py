import pytest

import speechzoo
from speechzoo_conversion.silero_stt.probes import noisy_speech
from tests.silero_stt.builders import random_checkpoint


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return random_checkpoint(tmp_path_factory.mktemp("silero_stt") / "a.jit")


@pytest.fixture(scope="session")
def stt(export, checkpoint):
    return speechzoo.load(export("model=silero_stt", f"checkpoint={checkpoint}"), threads=1)


@pytest.fixture(scope="session")
def speech():
    """7.6 s at 16 kHz."""
    return noisy_speech(16000).astype("float32")
