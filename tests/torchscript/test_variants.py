"""Any TorchScript model converts and matches, or is refused by the name of its construct."""

import numpy as np
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import speechzoo
from speechzoo import CheckpointError
from speechzoo_conversion.silero_stt.probes import noisy_speech
from speechzoo_conversion.torchscript.files import as_written, load_script
from speechzoo_conversion.torchscript.replay import Replay
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.recipes import compose_jobs
from tests.silero_stt.builders import save
from tests.torchscript.constructs import REFUSED, SUPPORTED
from tests.torchscript.models import (
    FRONT_ENDS,
    INTERFACES,
    DefaultArguments,
    PairsOfReals,
    speech_model,
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

SPEECH = torch.from_numpy(noisy_speech(16000)).float()[None]
LENGTHS = (12800, 20159, 77777)


@pytest.fixture(scope="module")
def through_the_converter(tmp_path_factory):
    path = save(speech_model([]), tmp_path_factory.mktemp("variants") / "model.jit")
    [job] = compose_jobs(["model=silero_stt", f"checkpoint={path}"])

    def run(model):
        save(model, path)
        return convert(job).network

    return run


@torch.no_grad()
def probabilities(model, length):
    """From the model as it was written in Python, which has never been TorchScript."""
    result = model(SPEECH[:, :length].clone())
    scores = result if isinstance(result, torch.Tensor) else result[0]
    return scores if scores.min() >= 0 else scores.softmax(2)


def assert_matches(network, model):
    for length in LENGTHS:
        found = network(SPEECH[:, :length])
        torch.testing.assert_close(found, probabilities(model, length), rtol=0, atol=1e-4)


@pytest.mark.parametrize("block", SUPPORTED, ids=lambda block: block.__name__)
def test_a_supported_construct_matches(through_the_converter, block):
    model = speech_model([block])
    assert_matches(through_the_converter(model), model)


@pytest.mark.parametrize("block", REFUSED, ids=lambda block: block.__name__)
def test_any_other_is_refused_by_name(through_the_converter, block):
    with pytest.raises(CheckpointError, match=f"cannot be converted: .*{REFUSED[block]}"):
        through_the_converter(speech_model([block]))


@settings(max_examples=16, phases=[Phase.generate])  # Shrinking would take minutes.
@given(
    st.lists(st.sampled_from(SUPPORTED), min_size=1, max_size=4),
    st.none() | st.sampled_from(list(REFUSED)),
    st.sampled_from(FRONT_ENDS),
    st.sampled_from(INTERFACES),
)
def test_generated_variants(through_the_converter, blocks, obstacle, front_end, interface):
    if obstacle is None:
        model = speech_model(blocks, front_end, interface)
        assert_matches(through_the_converter(model), model)
    else:
        with pytest.raises(CheckpointError, match=REFUSED[obstacle]):
            through_the_converter(speech_model([obstacle, *blocks], front_end, interface))


@pytest.mark.parametrize(("front_end", "interface"), list(zip(FRONT_ENDS, INTERFACES, strict=True)))
def test_each_front_end_and_interface(through_the_converter, front_end, interface):
    model = speech_model([], front_end, interface)
    assert_matches(through_the_converter(model), model)


def test_every_supported_construct_reaches_onnx_with_its_length_open(export, tmp_path):
    model = speech_model(SUPPORTED, PairsOfReals, DefaultArguments)
    path = save(model, tmp_path / "model.jit")
    stt = speechzoo.load(export("model=silero_stt", f"checkpoint={path}"))
    for length in LENGTHS:
        expected = probabilities(model, length)[0]
        assert expected.std(0).min() > 0.005, "the output is too flat to show a fault"
        found = stt.probabilities(SPEECH[0, :length].numpy(), 16000)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)


@torch.no_grad()
def test_a_file_by_silero_itself_replays(checkpoints):
    network = load_script(checkpoints / "silero_vad" / "silero_vad_v5.0.jit")._model
    frame, state = SPEECH[:, 9000:9576], torch.full((2, 1, 128), 0.1)
    with as_written():
        expected = network(frame, state)
    torch.testing.assert_close(Replay(network)(frame, state), expected)
