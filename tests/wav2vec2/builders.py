"""Small checkpoints with random weights, written by transformers' own classes."""

import json
import string

import torch
import transformers

LABELS = ["<pad>", "<s>", "</s>", "<unk>", "|", *string.ascii_uppercase, "'"]
SMALL = {
    "conv_dim": (16,) * 7,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 2,
}
XLSR = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
# As the fine-tuning tutorial makes them: the blank comes last, and "<s>" and "</s>" are added.
XLSR_LABELS = [*"abcdé", "|", *"ñøßşž", "[UNK]", "[PAD]"]
XLSR_TOKENS = {"pad_token": "[PAD]", "unk_token": "[UNK]"}


def random_checkpoint(folder, labels=LABELS, tokens=None, audio=None, **config):
    """BASE's layout, unless `config` says otherwise. `tokens` and `audio` go to the processor."""
    folder.mkdir(parents=True, exist_ok=True)
    vocabulary = folder / "vocab.json"
    vocabulary.write_text(json.dumps({label: i for i, label in enumerate(labels)}), "utf-8")
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(vocabulary), **tokens or {})
    extractor = transformers.Wav2Vec2FeatureExtractor(**audio or {})
    transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(folder)

    sizes = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    torch.manual_seed(0)
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**SMALL | sizes | config))
    with torch.no_grad():
        for parameter in model.parameters():  # as initialised, most layers would have no effect
            spread = parameter[0].numel() ** -0.5 if parameter.ndim > 1 else 0.1
            parameter += spread * torch.randn_like(parameter)
        model.lm_head.weight *= 2
        model.lm_head.bias[[tokenizer.pad_token_id, tokenizer.word_delimiter_token_id]] += 2
    model.save_pretrained(folder)
    return folder


def xlsr_checkpoint(folder):
    """The other norm and encoder layout, another vocabulary, and the files of 2021."""
    return as_saved_in_2021(random_checkpoint(folder, XLSR_LABELS, XLSR_TOKENS, **XLSR))


def as_saved_in_2021(folder):
    """A `.bin` file, the old names of the weight norm, and one file for each of the processor's."""
    state = transformers.Wav2Vec2ForCTC.from_pretrained(folder).state_dict()
    for new, old in (("original0", "weight_g"), ("original1", "weight_v")):
        prefix = "wav2vec2.encoder.pos_conv_embed.conv."
        state[prefix + old] = state.pop(f"{prefix}parametrizations.weight.{new}")
    torch.save(state, folder / "pytorch_model.bin")

    extractor = transformers.Wav2Vec2FeatureExtractor.from_pretrained(folder)
    tokenizer = transformers.Wav2Vec2CTCTokenizer.from_pretrained(folder)
    for name in ("model.safetensors", "processor_config.json", "tokenizer_config.json"):
        (folder / name).unlink(missing_ok=True)
    added = {token: i for token, i in tokenizer.get_vocab().items() if i >= tokenizer.vocab_size}
    special = {"pad_token": tokenizer.pad_token, "unk_token": tokenizer.unk_token}
    edit_json(folder / "preprocessor_config.json", **extractor.to_dict())
    edit_json(folder / "added_tokens.json", **added)
    edit_json(folder / "special_tokens_map.json", **special)
    edit_json(folder / "tokenizer_config.json", do_lower_case=False)
    return folder


def edit_json(path, **changes):
    content = json.loads(path.read_text("utf-8")) if path.exists() else {}
    path.write_text(json.dumps(content | changes), "utf-8")
