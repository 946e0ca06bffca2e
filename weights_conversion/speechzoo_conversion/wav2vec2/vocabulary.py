"""A checkpoint's labels, and what its tokenizer writes for each."""

import msgspec

from speechzoo.errors import CheckpointError
from speechzoo.records import Json, Record, read_record
from speechzoo_conversion.pretrained import Pretrained

_PHONEMES = "Wav2Vec2PhonemeCTCTokenizer"


class AddedToken(Record, frozen=True):
    """A token with options that only concern encoding."""

    content: str

    def __str__(self) -> str:
        return self.content


class Tokenizer(Record, frozen=True):
    """The settings that decide the text, with transformers' defaults.

    Padding is CTC's blank, but a checkpoint from fairseq uses `<s>`. No special token is text.
    """

    tokenizer_class: str | None = None
    pad_token: str | AddedToken = "<pad>"
    bos_token: str | AddedToken | None = "<s>"
    eos_token: str | AddedToken | None = "</s>"
    unk_token: str | AddedToken | None = "<unk>"
    word_delimiter_token: str | AddedToken | None = "|"
    replace_word_delimiter_char: str = " "
    do_lower_case: bool = False
    target_lang: str | None = None
    added_tokens_decoder: dict[str, AddedToken] | None = None

    def spell(self, label: str) -> str:
        is_delimiter = label == str(self.word_delimiter_token)
        others = [] if is_delimiter else [self.bos_token, self.eos_token, self.unk_token]
        if label in map(str, [self.pad_token, *others]):
            return ""
        if self.tokenizer_class == _PHONEMES:  # which writes phonemes apart, and no words
            return "" if is_delimiter else f"{label} "
        if is_delimiter:
            return self.replace_word_delimiter_char
        return label.lower() if self.do_lower_case else label


def read_vocabulary(checkpoint: Pretrained, size: int) -> tuple[list[str], Tokenizer]:
    """A label for each of the network's `size` outputs, which need not all have a token."""
    vocabulary = checkpoint.read_json("vocab.json")
    stated = checkpoint.read_json("tokenizer_config.json", required=False)
    added: Json = {}
    if "added_tokens_decoder" not in stated:  # before transformers 4.34, two more files said this
        stated |= checkpoint.read_json("special_tokens_map.json", required=False)
        added = checkpoint.read_json("added_tokens.json", required=False)
    try:
        tokenizer = read_record(stated, Tokenizer)
        vocabulary = vocabulary.get(tokenizer.target_lang or "", vocabulary)
        indices = read_record(added | vocabulary, dict[str, int], "vocab.json")
    except msgspec.ValidationError as error:
        raise CheckpointError(
            "The tokenizer of {path} cannot be read: {cause}. Save it again with "
            "save_pretrained; one that has several languages needs its target_lang.",
            path=checkpoint.name,
            cause=error,
        ) from error

    tokens = {index: str(token) for index, token in (tokenizer.added_tokens_decoder or {}).items()}
    tokens |= {str(index): token for token, index in indices.items()}
    labels = [tokens.get(str(index), str(tokenizer.unk_token)) for index in range(size)]
    if str(tokenizer.pad_token) not in labels:
        raise CheckpointError(
            "The blank of {path} is {blank!r}, which is none of its "
            "{size} labels. Set pad_token in tokenizer_config.json to the blank in vocab.json.",
            path=checkpoint.name,
            blank=str(tokenizer.pad_token),
            size=size,
        )
    return labels, tokenizer
