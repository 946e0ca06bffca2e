"""Small checkpoints with random weights, written by transformers' own classes."""

import torch
import transformers

from speechzoo.tasks.whisper.vocabulary import spell

LANGUAGES = ["en", "de", "ja"]
WORDS = [f" {consonant}{vowel}" for consonant in "bdfgklmnprst" for vowel in "aeiouäé"]
SMALL = {
    "d_model": 16,
    "encoder_layers": 1,
    "encoder_attention_heads": 2,
    "encoder_ffn_dim": 24,
    "decoder_layers": 2,
    "decoder_attention_heads": 4,
    "decoder_ffn_dim": 40,
    "max_source_positions": 400,  # 8 s
    "max_target_positions": 24,
}


def random_checkpoint(folder, generation=None, **config):
    """Multilingual, unless `generation` says otherwise."""
    names = ["endoftext", "startoftranscript", *LANGUAGES, "translate", "transcribe"]
    special = [f"<|{name}|>" for name in [*names, "startofprev", "nospeech", "notimestamps"]]
    text = [spell(word.encode()) for word in WORDS]
    ids = {token: i for i, token in enumerate([*text, *special])}
    tokenizer = transformers.WhisperTokenizer(vocab=ids, merges=[])
    tokenizer.add_special_tokens({"additional_special_tokens": special})
    extractor = transformers.WhisperFeatureExtractor(config.get("num_mel_bins", 80))
    transformers.WhisperProcessor(extractor, tokenizer).save_pretrained(folder)

    end, start = ids["<|endoftext|>"], ids["<|startoftranscript|>"]
    tokens = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], end)
    tokens["decoder_start_token_id"] = start
    size = len(ids) + SMALL["max_source_positions"] + 1  # with the timestamps
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(
        transformers.WhisperConfig(**SMALL | tokens | {"vocab_size": size} | config)
    )
    with torch.no_grad():
        for parameter in model.parameters():  # as initialised, most layers would have no effect
            spread = parameter[0].numel() ** -0.5 if parameter.ndim > 1 else 0.1
            parameter += spread * torch.randn_like(parameter)
        model.model.decoder.embed_positions.weight *= 8  # or it would repeat one token
        model.proj_out.weight[len(ids) :] /= 10
    usual = {
        "is_multilingual": True,
        "lang_to_id": {f"<|{code}|>": ids[f"<|{code}|>"] for code in LANGUAGES},
        "task_to_id": {task: ids[f"<|{task}|>"] for task in ("translate", "transcribe")},
        "no_timestamps_token_id": ids["<|notimestamps|>"],
        "suppress_tokens": [3, *range(start, len(ids))],
        "begin_suppress_tokens": [end],
        "alignment_heads": [[1, 3], [0, 1]],
    }
    model.generation_config = transformers.GenerationConfig(**tokens | usual | (generation or {}))
    model.save_pretrained(folder)
    return folder
