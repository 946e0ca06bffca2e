"""OpenAI's own package, on the weights of a checkpoint in transformers' layout."""

import json

import torch
import whisper
from safetensors.torch import load_file
from whisper import timing
from whisper.tokenizer import get_tokenizer

NAMES = {
    "model.": "",
    ".layers.": ".blocks.",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
}


class Original:
    def __init__(self, folder, name):
        config = json.loads((folder / "config.json").read_text())
        side = config["d_model"], config["encoder_attention_heads"], config["encoder_layers"]
        self.model = whisper.Whisper(whisper.ModelDimensions(80, 1500, *side, 51865, 448, *side))
        state = load_file(folder / "model.safetensors")
        for old, new in NAMES.items():
            state = {key.replace(old, new): tensor for key, tensor in state.items()}
        self.model.load_state_dict(state)
        self.model.set_alignment_heads(whisper._ALIGNMENT_HEADS[name])

    @torch.inference_mode()
    def answers(self, samples):
        """The language, the tokens, the logits after each of them, and the words with times."""
        mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(samples))
        encoded = self.model.encoder(mel[None])
        options = whisper.DecodingOptions(without_timestamps=True, fp16=False)
        [result] = self.model.decode(encoded, options)
        tokenizer = get_tokenizer(True, language=result.language, task="transcribe")

        logits = []

        def without_encoding_again(_, tokens):
            logits.append(self.model.decoder(tokens, encoded))
            return logits[0]

        self.model.forward = without_encoding_again
        words = timing.find_alignment(
            self.model, tokenizer, result.tokens, mel, num_frames=len(samples) // 160
        )
        return result.language, result.tokens, logits[0][0].numpy(), words
