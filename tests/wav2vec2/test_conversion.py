"""Each kind of checkpoint against transformers, in PyTorch. `test_task.py` exports one."""

import shutil

import numpy as np
import pytest
import torch
import transformers

from speechzoo import CheckpointError, RecipeError
from speechzoo.tasks.wav2vec2.greedy import decode
from speechzoo_conversion.mapping import load_strictly
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.wav2vec2.converter import convert
from speechzoo_conversion.wav2vec2.probes import probes
from speechzoo_conversion.wav2vec2.reference import Reference
from speechzoo_models.wav2vec2.config import Config
from speechzoo_models.wav2vec2.graphs import Wav2Vec2
from speechzoo_models.wav2vec2.model import Wav2Vec2ForCtc
from tests.wav2vec2.builders import XLSR, edit_json, random_checkpoint

LENGTHS = [9000, 400, 4321]


def converted(folder):
    return convert(Sources("wav2vec2", checkpoint=folder))


def fast_and_plain(conversion):
    fast = Wav2Vec2(**conversion.hyperparameters)
    plain = Wav2Vec2ForCtc(Config(**conversion.hyperparameters["config"]))
    state = conversion.state_dict
    without_vad = {name: state[name] for name in state if not name.startswith("vad.")}
    load_strictly(fast.eval().requires_grad_(False), state)
    load_strictly(plain.eval().requires_grad_(False), without_vad)
    return fast, plain


def padded(speech):
    batch = np.full((len(LENGTHS), max(LENGTHS) + 700), np.nan, np.float32)
    for row, length in enumerate(LENGTHS):
        batch[row, :length] = speech[9000 * (row + 1) :][:length]
    return batch


def assert_like_the_original(folder, speech):
    """The fast and the plain network on a padded batch, and the original on each item alone."""
    batch, original = padded(speech), Reference(folder)
    alone = [original.probabilities(row[:n]) for row, n in zip(batch, LENGTHS, strict=True)]
    for network in fast_and_plain(converted(folder)):
        probabilities, frames = network(torch.from_numpy(batch), torch.tensor(LENGTHS))
        assert frames.tolist() == [len(expected) for expected in alone]
        for ours, expected in zip(probabilities, alone, strict=True):
            np.testing.assert_allclose(ours[: len(expected)], expected, 0, 1e-4)
            assert not ours[len(expected) :].any()


@pytest.mark.parametrize(
    "variant",
    [
        {},
        XLSR,
        {"feat_extract_norm": "layer"},
        {"do_stable_layer_norm": True, "conv_bias": True, "layer_norm_eps": 1e-2},
        {"audio": {"do_normalize": False, "sampling_rate": 8000}, "num_conv_pos_embeddings": 7},
        {"conv_dim": (8, 12, 16), "conv_kernel": (16, 5, 4), "conv_stride": (8, 5, 3)},
        {"hidden_act": "gelu_new", "feat_extract_activation": "relu"},
        {"hidden_act": "swish", "mask_time_prob": 0.0},
    ],
    ids=str,
)
def test_each_architecture_gives_the_originals_answers(tmp_path, speech, variant):
    assert_like_the_original(random_checkpoint(tmp_path, **variant), speech)


def test_the_files_of_2021(xlsr, speech):
    assert_like_the_original(xlsr, speech)


def test_float16_shards(base, tmp_path, speech):
    shutil.copytree(base, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("model.*"))
    model = transformers.Wav2Vec2ForCTC.from_pretrained(base).half()
    model.save_pretrained(tmp_path, max_shard_size="30KB")
    assert (tmp_path / "model.safetensors.index.json").exists()
    assert_like_the_original(tmp_path, speech)


@pytest.mark.parametrize("checkpoint", ["base", "xlsr"])
def test_int8_is_close_to_float32(request, checkpoint, speech):
    fast, plain = fast_and_plain(converted(request.getfixturevalue(checkpoint)))
    fast.use_int8()
    inputs = torch.from_numpy(padded(speech)), torch.tensor(LENGTHS)
    assert 1e-3 < (fast(*inputs)[0] - plain(*inputs)[0]).abs().max() < 0.1


def assert_writes_the_originals_text(folder):
    settings = converted(folder).settings
    random = np.random.default_rng(0)
    common = [i for i, spelling in enumerate(settings.spellings) if not spelling.strip()]
    choices = [*range(len(settings.labels)), *common * 8]
    labels = np.repeat(random.choice(choices, 300), random.integers(1, 4, 300))
    probabilities = np.eye(len(settings.labels), dtype=np.float32)[labels]

    expected = Reference(folder).decode([probabilities])
    transcript = decode(probabilities, settings.spellings, start=0, step=0.02, limit=100)
    assert [transcript.text] == expected["text"]
    assert [word.text for word in transcript.words] == expected["words"]
    times = [(word.start, word.end) for word in transcript.words]
    np.testing.assert_allclose(times, expected["word_times"], 0, 1e-9)


@pytest.mark.parametrize(
    "vocabulary",
    [
        {},
        {"tokens": {"do_lower_case": True}},
        {"vocab_size": 40},  # outputs that have no token
        {"labels": [*"真昼間 ", "_"], "tokens": {"pad_token": "_", "word_delimiter_token": " "}},
        {"labels": ["/", "ch", "|", "a", "<pad>"], "tokens": {"word_delimiter_token": "/"}},
    ],
    ids=["english", "lower_case", "spare_outputs", "space", "slash"],
)
def test_each_vocabulary_writes_the_originals_text(tmp_path, vocabulary):
    assert_writes_the_originals_text(random_checkpoint(tmp_path, **vocabulary))


def test_the_vocabulary_of_2021(xlsr):
    assert converted(xlsr).settings.labels[-3:] == ["[PAD]", "<s>", "</s>"]
    assert_writes_the_originals_text(xlsr)


def test_phonemes_are_written_apart(tmp_path):
    folder = random_checkpoint(tmp_path, ["<pad>", "<s>", "</s>", "<unk>", "|", "aɪ", "ʃ", "t"])
    edit_json(folder / "tokenizer_config.json", tokenizer_class="Wav2Vec2PhonemeCTCTokenizer")
    assert_writes_the_originals_text(folder)


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("config.json", {"add_adapter": True}, r"adapter layers \(add_adapter"),
        ("config.json", {"adapter_attn_dim": 16}, r"adapter layers \(adapter_attn_dim"),
        ("config.json", {"model_type": "hubert"}, "is a hubert model"),
        ("config.json", {"architectures": ["Wav2Vec2ForPreTraining"]}, "writes no text"),
        ("config.json", {"hidden_act": "mish"}, "activation 'mish'"),
        ("config.json", {"hidden_size": "wide"}, "not valid.*hidden_size"),
        ("config.json", {"conv_stride": [5]}, "not valid.*one length"),
        (
            "config.json",
            {"hidden_size": 1280, "intermediate_size": 5120, "num_hidden_layers": 48},
            r"3\.8 GB of weights, and one ONNX file holds 2\.1 GB",
        ),
        ("tokenizer_config.json", {"pad_token": "[PAD]"}, r"blank of .* is '\[PAD\]'"),
        ("vocab.json", {"eng": {"a": 0}}, "target_lang"),
    ],
)
def test_what_cannot_be_converted_is_named_before_the_weights_are_read(
    base, tmp_path, file, changes, message
):
    shutil.copytree(base, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("model.*"))
    edit_json(tmp_path / file, **changes)
    with pytest.raises(CheckpointError, match=message):
        converted(tmp_path)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("vocab.json", None, "has no vocab.json. Save both"),
        ("model.safetensors", None, "neither model.safetensors nor pytorch_model.bin"),
        ("model.safetensors", b"cut short", "is damaged"),
        ("config.json", b"{", "not valid JSON"),
    ],
)
def test_a_missing_or_damaged_file(base, tmp_path, file, content, message):
    shutil.copytree(base, tmp_path, dirs_exist_ok=True)
    (tmp_path / file).unlink()
    if content:
        (tmp_path / file).write_bytes(content)
    with pytest.raises(CheckpointError, match=message):
        converted(tmp_path)


def test_a_checkpoint_is_a_folder(base):
    with pytest.raises(CheckpointError, match="whole folder"):
        converted(base / "model.safetensors")
    with pytest.raises(CheckpointError, match="does not exist"):
        converted(base / "missing")
    with pytest.raises(RecipeError, match="checkpoint=FOLDER"):
        converted(None)


def test_the_gate_takes_recordings_from_a_folder(base, tmp_path):
    with pytest.raises(RecipeError, match="holds no audio files"):
        probes(converted(base).settings, speech=str(tmp_path))
