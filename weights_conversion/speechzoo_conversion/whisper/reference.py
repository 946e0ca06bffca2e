"""The original, as transformers runs a checkpoint in its layout: one clip at a time."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from speechzoo.audio import read_audio
from speechzoo.bundle.session import Array
from speechzoo.errors import CheckpointError, first_line, require
from speechzoo.probes import Observation, Probe
from speechzoo_conversion.silero_vad import reference as silero_vad

__all__ = ["Reference"]

_FRAMES_A_SECOND = 50
_MULTILINGUAL_VOCABULARY = 51865


class Reference:
    packages = ("transformers", "silero-vad")

    def __init__(self, original: Path) -> None:
        transformers = require("transformers", "reference")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.model = transformers.WhisperForConditionalGeneration.from_pretrained(
                original, dtype=torch.float32, attn_implementation="eager"
            ).eval()
            self.tokenizer = transformers.WhisperTokenizer.from_pretrained(original)
        except (OSError, ValueError, TypeError) as error:
            raise CheckpointError(
                f"transformers cannot load {original}: {first_line(error)}. Save it again."
            ) from error
        config = self.model.config
        self.extractor = transformers.WhisperFeatureExtractor(
            config.num_mel_bins, chunk_length=config.max_source_positions // _FRAMES_A_SECOND
        )
        self._describe_prompts()

    def observe(self, probe: Probe) -> Observation:
        inputs = probe.inputs
        if probe.call == "vad":
            return {"vad": silero_vad.Reference().observe(probe)["probabilities"]}
        if probe.call == "graphs":
            items = zip(inputs["waveform"], inputs["lengths"], inputs["tokens"], strict=True)
            steps = [self.step(row[:length], tokens) for row, length, tokens in items]
            logits, attention = map(np.stack, zip(*steps, strict=True))
            return {
                "logits": logits[:, :: inputs["every"]],
                "attention": attention[:, :, : inputs["frames"]],
            }
        languages, tokens = zip(*map(self.decode, inputs["audio"]), strict=True)
        words = [word for each in tokens for word in self.text(each).split()]
        return {"tokens": list(tokens), "language": list(languages), "words": words}

    @torch.inference_mode()
    def step(self, audio: ArrayLike, tokens: ArrayLike) -> tuple[Array, Array]:
        """The logits after these tokens, and the alignment heads' attention at the last."""
        ids = torch.tensor(np.asarray(tokens))[None]
        result = self.model(self._features(audio), decoder_input_ids=ids, output_attentions=True)
        layers = torch.stack(result.cross_attentions)[:, 0, :, -1]  # [layers, heads, frames]
        heads = getattr(self.model.generation_config, "alignment_heads", None)
        if heads and max(layer for layer, _ in heads) < len(layers):
            attention = torch.stack([layers[layer, head] for layer, head in sorted(heads)])
        else:
            attention = layers[len(layers) // 2 :].flatten(0, 1)
        return result.logits[0, -1].numpy(), attention.numpy()

    @torch.inference_mode()
    def decode(self, audio: ArrayLike) -> tuple[str, list[int]]:
        """A clip's language, and its greedy tokens without the prompt and the end."""
        generation = self.model.generation_config
        task = {"task": "transcribe"} if generation.is_multilingual else {}
        result = self.model.generate(
            self._features(audio),
            **task,
            num_beams=1,
            do_sample=False,
            return_timestamps=False,
            force_unique_generate_call=True,
        )
        written = result[0].tolist()[: self.model.config.max_target_positions - 1]
        prompt = written.index(generation.no_timestamps_token_id) + 1
        language = self.tokenizer.convert_ids_to_tokens(written[1]).strip("<|>") if task else "en"
        return language, [t for t in written[prompt:] if t != self.tokenizer.eos_token_id]

    def text(self, tokens: list[int]) -> str:
        """Without special tokens, or bytes that make no character."""
        text = self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
        return re.sub(r"<\|.+?\|>|\ufffd", "", text)

    def _features(self, audio: ArrayLike) -> Any:
        rate = self.extractor.sampling_rate
        samples = read_audio(audio, rate).samples
        return self.extractor(samples, sampling_rate=rate, return_tensors="pt").input_features

    def _describe_prompts(self) -> None:
        """Tell `generate` what an older fine-tune states only in its tokenizer."""
        config, generation = self.model.config, self.model.generation_config
        generation.max_length = config.max_target_positions
        ids = self.tokenizer.get_vocab()
        if not hasattr(generation, "is_multilingual"):
            generation.is_multilingual = config.vocab_size >= _MULTILINGUAL_VOCABULARY
            generation.no_timestamps_token_id = ids["<|notimestamps|>"]
        if not generation.is_multilingual:
            return
        if not hasattr(generation, "lang_to_id"):
            languages = range(ids["<|startoftranscript|>"] + 1, ids["<|translate|>"])
            generation.lang_to_id = {name: i for name, i in ids.items() if i in languages}
            generation.task_to_id = {
                name: ids[f"<|{name}|>"] for name in ("transcribe", "translate")
            }
        forced = dict(getattr(generation, "forced_decoder_ids", None) or []).get(1)
        if forced in generation.lang_to_id.values() and not getattr(generation, "language", None):
            generation.language = self.tokenizer.convert_ids_to_tokens(forced)
