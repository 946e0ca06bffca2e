"""The blueprints, against all that is known of released files that no test has opened."""

from collections import OrderedDict

import numpy as np
import pytest
import torch

from speechzoo.bundle.blueprint import Blueprint
from speechzoo.records import plain
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.recipes import compose_jobs
from tests.vocos.builders import CONFIGS, codes, fill_blueprint, random_state, snr, write_checkpoint

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("recipe", CONFIGS)
def test_a_blueprint_is_what_the_converter_finds_in_the_published_configuration(recipe, tmp_path):
    checkpoint = write_checkpoint(tmp_path, CONFIGS[recipe]())
    [job] = compose_jobs([f"model={recipe}", f"checkpoint={checkpoint}"])
    assert job.recipe.blueprint["config"] == CONFIGS[recipe]()

    conversion, plan = convert(job).conversion, Blueprint.named(recipe).plan
    assert job.part("blueprint")().hyperparameters == conversion.hyperparameters
    assert plan.settings == plain(conversion.settings)
    shapes = {key: list(tensor.shape) for key, tensor in conversion.state_dict.items()}
    assert {key: slot.shape for key, slot in plan.slots.items()} == shapes


def test_the_tensors_add_up_to_the_size_of_the_released_file():
    """What is left is the zip's own headers: too little to hide even one more layer."""
    slots = Blueprint.named("vocos").plan.slots.values()
    assert {slot.dtype for slot in slots} == {"float32"}
    headers = 54_365_991 - 4 * sum(np.prod(slot.shape) for slot in slots)
    assert 250 < headers / len(slots) < 400


def test_a_state_dict_saved_from_a_gpu_with_the_encoder_left_in(codec, tmp_path, monkeypatch):
    """The original loads such a file too, so the released one may be like it."""
    state = OrderedDict(random_state(CONFIGS["vocos_encodec"]()))
    state._metadata = codec.original.model.state_dict()._metadata
    state["feature_extractor.encodec.quantizer.vq.layers.0._codebook.inited"] = torch.ones(1)
    state["backbone.norm.scale.weight"] = torch.nn.Parameter(state["backbone.norm.scale.weight"])
    state["head.out.weight"] = state["head.out.weight"].T.contiguous().T
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
        torch.save(state, tmp_path / "pytorch_model.bin")

    model = fill_blueprint("vocos_encodec", tmp_path / "pytorch_model.bin", tmp_path / "bundle")
    assert model.bundle.report().evidence == "architecture"
    assert snr(model.decode_codes(codes(20)), codec.original.decode(codes(20), 2)) >= 90
