"""The original: transformers' model, feature extractor and tokenizer, on one clip at a time."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from speechzoo.audio import read_audio
from speechzoo.errors import CheckpointError, first_line, require
from speechzoo.probes import Observation, Probe
from speechzoo_conversion.silero_vad import reference as silero_vad

__all__ = ["Reference"]


class Reference:
    packages = ("transformers", "silero-vad")

    def __init__(self, original: Path) -> None:
        transformers = require("transformers", "reference")
        transformers.logging.set_verbosity_error()  # it reports a tensor that only training uses
        transformers.logging.disable_progress_bar()
        try:
            self.model = transformers.Wav2Vec2ForCTC.from_pretrained(original, dtype=torch.float32)
            self.extractor = transformers.Wav2Vec2FeatureExtractor.from_pretrained(original)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                original, do_phonemize=False, trust_remote_code=False
            )
        except (OSError, ValueError, TypeError) as error:
            raise CheckpointError(
                "transformers cannot load {path}: {cause}. Save it again.",
                path=original,
                cause=first_line(error),
            ) from error
        self.model.eval()
        # transformers 5 loads a saved word delimiter, but then decodes with the default one.
        if delimiter := self.tokenizer.special_tokens_map.get("word_delimiter_token"):
            self.tokenizer._word_delimiter_token = delimiter

    def observe(self, probe: Probe) -> Observation:
        inputs = probe.inputs
        if probe.call == "vad":
            return {"vad": silero_vad.Reference().observe(probe)["probabilities"]}
        if probe.call == "probabilities":
            return {"probabilities": self.probabilities(inputs["audio"])}
        if probe.call == "padded_batch":  # alone, since the original's answers depend on padding
            items = zip(inputs["waveform"], inputs["lengths"], strict=True)
            return {"probabilities": [self.probabilities(row[:length]) for row, length in items]}
        return self.decode([self.probabilities(clip) for clip in inputs["audio"]])

    @torch.inference_mode()
    def probabilities(self, audio: ArrayLike) -> NDArray[np.float32]:
        """`[samples]` at the model's rate -> `[frames, labels]`."""
        rate = self.extractor.sampling_rate
        samples = read_audio(audio, rate).samples
        inputs = self.extractor(samples, sampling_rate=rate, return_tensors="pt")
        probabilities: NDArray[np.float32] = self.model(**inputs).logits[0].softmax(1).numpy()
        return probabilities

    def decode(self, clips: list[NDArray[np.float32]]) -> Observation:
        """The text of each clip's probabilities, and all their words."""
        paths = [self._best_path(clip) for clip in clips]
        texts = [self.tokenizer.decode(path, clean_up_tokenization_spaces=False) for path in paths]
        return {
            "text": texts,
            "words": " ".join(texts).split(),
            "word_times": np.concatenate([self._word_times(path) for path in paths]),
        }

    def _best_path(self, probabilities: NDArray[np.float32]) -> NDArray[np.intp]:
        """Special tokens become blanks. `skip_special_tokens` would merge double letters."""
        tokenizer, labels = self.tokenizer, probabilities.argmax(1)
        special = {tokenizer.bos_token, tokenizer.eos_token, tokenizer.unk_token}
        special.discard(tokenizer.special_tokens_map.get("word_delimiter_token"))
        tokens = tokenizer.convert_ids_to_tokens(labels.tolist())
        path: NDArray[np.intp] = np.where(
            [token in special for token in tokens], tokenizer.pad_token_id, labels
        )
        return path

    def _word_times(self, labels: NDArray[np.intp]) -> NDArray[np.float64]:
        if "Phoneme" in type(self.tokenizer).__name__:  # each phoneme counts as a word
            words = self.tokenizer.decode(labels, output_char_offsets=True).char_offsets
        else:
            words = self.tokenizer.decode(labels, output_word_offsets=True).word_offsets
        frames = np.array([(word["start_offset"], word["end_offset"]) for word in words])
        step: float = self.model.config.inputs_to_logits_ratio / self.extractor.sampling_rate
        return np.asarray(frames.reshape(-1, 2) * step, np.float64)
