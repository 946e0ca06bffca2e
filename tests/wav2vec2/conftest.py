import pytest

import speechzoo
from speechzoo.audio import builtin_speech, read_audio, resample
from tests.wav2vec2.builders import random_checkpoint, xlsr_checkpoint


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    return random_checkpoint(tmp_path_factory.mktemp("wav2vec2_base"))


@pytest.fixture(scope="session")
def xlsr(tmp_path_factory):
    return xlsr_checkpoint(tmp_path_factory.mktemp("wav2vec2_xlsr"))


@pytest.fixture(scope="session")
def stt(export, xlsr):
    return speechzoo.load(export("model=wav2vec2_custom", f"checkpoint={xlsr}"), threads=1)


@pytest.fixture(scope="session")
def speech():
    """7.6 s at 16 kHz."""
    audio = read_audio(builtin_speech())
    return resample(audio.samples, audio.sample_rate, 16000)
