import pytest

import speechzoo
from speechzoo.audio import builtin_speech, read_audio, resample
from tests.whisper.builders import random_checkpoint


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return random_checkpoint(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="session")
def stt(export, checkpoint):
    return speechzoo.load(export("model=whisper_custom", f"checkpoint={checkpoint}"), threads=1)


@pytest.fixture(scope="session")
def speech():
    """7.6 s at 16 kHz."""
    audio = read_audio(builtin_speech())
    return resample(audio.samples, audio.sample_rate, 16000)
