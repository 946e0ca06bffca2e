"""Checkpoints as people save them, against transformers."""

import json
import shutil
from unittest.mock import Mock

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from speechzoo.bundle.parity import compare
from speechzoo.errors import CheckpointError
from speechzoo.records import plain
from speechzoo.tasks.whisper.task import Whisper
from speechzoo_conversion.whisper.dimensions import Dimensions
from speechzoo_conversion.whisper.probes import probes
from speechzoo_conversion.whisper.reference import Reference
from speechzoo_models.layers.int8 import Int8
from speechzoo_models.whisper import int8
from speechzoo_models.whisper.config import Config
from speechzoo_models.whisper.fast import ShortlistEmbedding
from speechzoo_models.whisper.int8 import HalfEmbedding, Rotated
from speechzoo_models.whisper.model import TextDecoder
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.recipes import compose_jobs
from tests.wav2vec2.builders import edit_json
from tests.whisper.builders import random_checkpoint

LARGE = {"d_model": 1280, "encoder_layers": 32, "encoder_ffn_dim": 5120, "decoder_layers": 4}
MEDIUM = {"d_model": 1024, "encoder_layers": 24, "decoder_layers": 24}
MEDIUM |= {"encoder_ffn_dim": 4096, "decoder_ffn_dim": 4096}


@pytest.fixture
def copy(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "copy")


def job_for(folder):
    return compose_jobs(["model=whisper_custom", f"checkpoint={folder}"])[0]


class Eager:
    """A graph that is not exported, which saves each variant ten seconds."""

    def __init__(self, spec):
        self.spec = spec

    def run(self, **arrays):
        result = self.spec.module(*(torch.tensor(arrays[port.name]) for port in self.spec.inputs))
        return {port.name: t.numpy() for port, t in zip(self.spec.outputs, result, strict=True)}


def faults(folder, stt):
    """The gate of an export, on the PyTorch network. The vocabulary is that of `stt`."""
    job = job_for(folder)
    converted = convert(job)
    graphs = {spec.name: Eager(spec) for spec in converted.network.graphs()}
    task = Whisper(stt.bundle, graphs.__getitem__)
    task.settings = converted.conversion.settings
    assert converted.conversion.assets["vocab.json"] == stt.bundle.path("vocab.json").read_bytes()
    original = Reference(folder)
    cases = [(probe, original.observe(probe)) for probe in probes(plain(task.settings))[:2]]
    return [str(each) for each in compare(task, cases, job.tolerances("fp32")) if not each.passed]


def english_only(folder):
    generation = {"is_multilingual": False, "alignment_heads": None}
    random_checkpoint(folder, generation, num_mel_bins=128)
    stated = json.loads((folder / "generation_config.json").read_text())
    del stated["lang_to_id"], stated["task_to_id"]
    (folder / "generation_config.json").write_text(json.dumps(stated))


def set_to_german(folder):
    edit_json(folder / "generation_config.json", language="german")


def forced_to_japanese(folder):
    token = json.loads((folder / "generation_config.json").read_text())["lang_to_id"]["<|ja|>"]
    edit_json(folder / "generation_config.json", forced_decoder_ids=[[1, token]])


def distilled(folder):
    edit_json(folder / "generation_config.json", alignment_heads=[[7, 0], [1, 1]])


def in_bfloat16_shards(folder):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    (folder / "model.safetensors").unlink()
    model.to(torch.bfloat16).save_pretrained(folder, max_shard_size="30KB")


def as_saved_in_2022(folder):
    """A `.bin` file that holds the embedding twice, and none of the later files."""
    state = transformers.WhisperForConditionalGeneration.from_pretrained(folder).state_dict()
    torch.save(state, folder / "pytorch_model.bin")
    ids = json.loads((folder / "tokenizer.json").read_text("utf-8"))["model"]["vocab"]
    added = {token: i for token, i in ids.items() if i > ids["<|endoftext|>"]}
    edit_json(folder / "vocab.json", **{token: i for token, i in ids.items() if token not in added})
    edit_json(folder / "added_tokens.json", **added)
    (folder / "merges.txt").write_text("#version: 0.2\n")
    generation = json.loads((folder / "generation_config.json").read_text())
    suppressed = {key: generation[key] for key in ("suppress_tokens", "begin_suppress_tokens")}
    edit_json(folder / "config.json", **suppressed)
    for name in ("model.safetensors", "tokenizer.json", "generation_config.json"):
        (folder / name).unlink()


@pytest.mark.slow
def test_an_export_is_compared_with_the_original_and_holds_the_embedding_once(stt, checkpoint):
    report = stt.bundle.report()
    assert (report.evidence, report.passed) == ("original", True)
    assert {each.quantity for each in report.summary} >= {"logits", "attention", "tokens", "words"}
    embedding = load_file(checkpoint / "model.safetensors")["model.decoder.embed_tokens.weight"]
    stored = stt.bundle.path("decoder.onnx").read_bytes()
    layouts = (embedding, embedding.T.contiguous())
    assert sum(stored.count(each.numpy().tobytes()) for each in layouts) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "language"),
    [
        (english_only, "en"),
        (set_to_german, "de"),
        (forced_to_japanese, "ja"),
        (distilled, None),
        (in_bfloat16_shards, None),
        (as_saved_in_2022, "en"),  # by its small vocabulary
    ],
)
def test_other_checkpoints_give_the_originals_answers(stt, copy, change, language):
    change(copy)
    assert convert(job_for(copy)).conversion.settings.language == language
    assert not faults(copy, stt)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", LARGE, r"copy is too large: .* 2\.6 GB.* whisper-medium"),
        ("config.json", {"model_type": "wav2vec2"}, "is a wav2vec2 model"),
        ("config.json", {"architectures": ["WhisperForCausalLM"]}, "is a WhisperForCausalLM"),
        ("config.json", {"activation_function": "relu"}, "activation_function='relu'"),
        ("config.json", {"d_model": 0}, "is not valid.*d_model"),
        ("processor_config.json", {"feature_extractor": {"hop_length": 80}}, "hop_length=80"),
        ("generation_config.json", {"language": "hindi"}, "language 'hindi'"),
        ("tokenizer.json", {"model": {}, "added_tokens": []}, "has no <.startoftranscript.>"),
    ],
)
def test_what_cannot_be_converted_is_refused_without_its_weights(copy, file, change, message):
    (copy / "model.safetensors").unlink()
    edit_json(copy / file, **change)
    with pytest.raises(CheckpointError, match=message):
        convert(job_for(copy))


def test_a_projection_of_its_own_is_refused(copy):
    state = load_file(copy / "model.safetensors")
    state["proj_out.weight"] = state["model.decoder.embed_tokens.weight"] + 1
    save_file(state, copy / "model.safetensors")
    with pytest.raises(CheckpointError, match="proj_out"):
        convert(job_for(copy))


def test_the_size_that_is_foretold_is_that_of_the_larger_graph():
    heads = {"encoder_attention_heads": 16, "decoder_attention_heads": 16}
    with torch.device("meta"):
        decoder = TextDecoder(Config(**MEDIUM, **heads)).named_parameters()
    projections = ("encoder_attn.k_proj", "encoder_attn.v_proj")
    size = sum(p.nbytes for name, p in decoder if not any(part in name for part in projections))
    size += 51865 * MEDIUM["d_model"]  # the embedding again, in int8
    assert Dimensions(**MEDIUM).largest_graph_bytes == pytest.approx(size, rel=0.005)
    assert size < 2**31


@pytest.mark.parametrize("kind", [ShortlistEmbedding, HalfEmbedding])
def test_the_likeliest_and_the_wanted_tokens_get_their_float32_logits(kind):
    torch.manual_seed(0)
    table, x = torch.randn(500, 64).half().float(), 10 * torch.randn(3, 64)
    exact, wanted = x @ table.T, torch.arange(0, 500, 50)
    is_off = (kind.from_pretrained(table).project(x, wanted) - exact).abs() > 1e-3
    assert not is_off[:, wanted].any() and not is_off.gather(1, exact.topk(32).indices).any()


@pytest.mark.parametrize(("two_planes", "share"), [(False, 0.6), (True, 0.3)])
def test_a_large_channel_costs_a_rotated_product_less_than_a_plain_one(two_planes, share):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(2, 9, 96), torch.randn(40, 96), torch.randn(40)
    x[..., 5] *= 30
    weight[:, 5] /= 30
    exact = x @ weight.T + bias
    plain, rotated = (
        kind(x, weight, bias) - exact for kind in (Int8(), Rotated(two_planes=two_planes))
    )
    assert rotated.norm() < share * plain.norm()


@pytest.mark.parametrize("two_planes", [False, True])
def test_a_rotated_product_cannot_saturate_without_vnni(monkeypatch, two_planes):
    """There, each two products of a level and a weight are added in 16 bits."""
    product = Mock(wraps=int8.integer_product)
    monkeypatch.setattr(int8, "integer_product", product)
    torch.manual_seed(0)
    Rotated(two_planes=two_planes)(torch.randn(200, 96), torch.randn(40, 96))
    rows, scale, zero_point, weights = product.call_args.args
    levels = (rows / scale).round() + zero_point
    assert levels.min() >= 0 and 2 * levels.max() * weights.float().abs().max() < 2**15
