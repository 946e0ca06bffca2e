"""A checkpoint's tokens: those that write text, and the special ones that steer the decoder."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from speechzoo.errors import CheckpointError, require
from speechzoo.records import Json
from speechzoo.tasks.whisper.settings import ENGLISH, SpecialTokens
from speechzoo.tasks.whisper.vocabulary import spell
from speechzoo_conversion.pretrained import Pretrained

_SPECIAL = re.compile(r"<\|(.+)\|>")
_MULTILINGUAL_VOCABULARY = 51865  # the original's own test. The English-only models have one less


@dataclass(frozen=True)
class Tokens:
    """Ids by spelling, and by the name between `<|` and `|>`."""

    text: dict[str, int]
    special: dict[str, int]


def read_tokens(checkpoint: Pretrained) -> Tokens:
    """From `tokenizer.json`, or from the two files that came before it."""
    if tokenizer := checkpoint.read_json("tokenizer.json", required=False):
        ids = tokenizer.get("model", {}).get("vocab", {})
        added = {token["content"]: token["id"] for token in tokenizer.get("added_tokens", [])}
    else:
        ids = checkpoint.read_json("vocab.json")
        added = checkpoint.read_json("added_tokens.json", required=False)
    spelled = {spell(text.encode()): token for text, token in added.items()}
    tokens = Tokens({}, {})
    for text, token in (ids | spelled).items():
        if special := _SPECIAL.fullmatch(text):
            tokens.special[special[1]] = token
        else:
            tokens.text[text] = token
    return tokens


def special_tokens(ids: Mapping[str, int], generation: Json, vocab_size: int) -> SpecialTokens:
    """The languages are the tokens between the start and the two tasks."""
    try:
        start, translate = ids["startoftranscript"], ids["translate"]
        languages = {code: token for code, token in ids.items() if start < token < translate}
        is_multilingual = generation.get("is_multilingual", vocab_size >= _MULTILINGUAL_VOCABULARY)
        return SpecialTokens(
            start=start,
            end=ids["endoftext"],
            transcribe=ids["transcribe"],
            translate=translate,
            no_speech=ids["nocaptions"] if "nocaptions" in ids else ids["nospeech"],
            no_timestamps=ids["notimestamps"],
            languages=languages if is_multilingual else {},
            suppressed=generation.get("suppress_tokens") or [],
            suppressed_first=generation.get("begin_suppress_tokens") or [],
        )
    except KeyError as error:
        raise CheckpointError(
            f"The checkpoint's tokenizer has no <|{error.args[0]}|>. Save Whisper's processor "
            "into the model's folder with save_pretrained."
        ) from error


def fixed_language(special: SpecialTokens, generation: Json) -> str | None:
    """The language to which a fine-tune is set, whose detection its training has often spoiled."""
    if not special.languages:
        return ENGLISH
    if not (stated := generation.get("language")):
        forced = dict(generation.get("forced_decoder_ids") or []).get(1)
        return next((code for code, token in special.languages.items() if token == forced), None)
    code = str(stated).lower().strip("<|>")
    if code not in special.languages:  # It is a name, such as "hindi".
        names = require("transformers.models.whisper.tokenization_whisper", "reference")
        code = names.TO_LANGUAGE_CODE.get(code, code)
    if code not in special.languages:
        raise CheckpointError(
            f"The checkpoint is set to the language {stated!r}, which its tokenizer lacks. "
            "Correct that in generation_config.json."
        )
    return code
