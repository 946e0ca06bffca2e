"""Stanza's files, and the trainers' arguments that shape their networks.

An argument has a default here where older releases did not write it.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

from speechzoo.errors import CheckpointError, SpeechZooError, first_line
from speechzoo.originals.checkpoints import read_contents
from speechzoo.originals.unpickling import Reader
from speechzoo.records import Json, Record, read_record
from speechzoo_conversion.mapping import Rename

_Config = TypeVar("_Config", bound=Record)

Switch = bool | None


class TokenizerConfig(Record, frozen=True):
    shorthand: str | None
    feat_funcs: list[str]
    emb_dim: int
    hidden_dim: int
    rnn_layers: int
    hierarchical: bool
    hier_invtemp: float
    use_mwt: Switch = None
    skip_newline: Switch = None
    use_dictionary: Switch = None
    num_dict_feat: int | None = None
    conv_res: str | None = None
    charlm_forward_file: str | None = None


class Seq2SeqConfig(Record, frozen=True):
    """Of an expander or a lemmatizer, with or without a network."""

    dict_only: bool
    emb_dim: int
    hidden_dim: int
    num_layers: int
    attn_type: str
    max_dec_len: int
    beam_size: int
    ensemble_dict: Switch = None
    copy: Switch = None
    force_exact_pieces: Switch = None
    pos: Switch = None
    pos_vocab_size: int = 0
    edit: Switch = None
    num_edit: int = 0
    caseless: Switch = None
    charlm: Switch = None
    charlm_forward_file: str | None = None
    charlm_backward_file: str | None = None


class TaggerConfig(Record, frozen=True):
    word_emb_dim: int
    pretrain: bool
    transformed_dim: int
    char: bool
    char_emb_dim: int
    char_hidden_dim: int
    char_num_layers: int
    hidden_dim: int
    num_layers: int
    deep_biaff_hidden_dim: int
    composite_deep_biaff_hidden_dim: int
    share_hid: bool
    char_bidirectional: Switch = None
    charlm: Switch = None
    charlm_transform_dim: int | None = None
    bert_model: str | None = None
    tag_column_link: str = "tag_emb"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    data: Json

    def config(self, kind: type[_Config]) -> _Config:
        return read_record(self.data["config"], kind, "config")

    def refuse(self, feature: str) -> NoReturn:
        raise CheckpointError(
            "{path} uses {feature}, which speechzoo does not support. Choose another `package`, "
            "or leave this one out of `processors`.",
            path=self.path,
            feature=feature,
            option="package",
        )


@contextmanager
def reading(path: Path, kind: str) -> Iterator[Checkpoint]:
    """Whatever a file lacks or has in the wrong form becomes one error that names the file."""
    try:
        yield Checkpoint(path, read_contents(path, Reader(tolerant=True)))
    except SpeechZooError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise CheckpointError(
            "{path} is not a Stanza {kind} file that speechzoo can read: {cause}. Check that it "
            "is the right file, and whole.",
            path=path,
            kind=kind,
            cause=cause,
        ) from error


def packed_lstm_rules(source: str, target: str, directions: int, layers: int) -> list[Rename]:
    """Stanza's LSTM wrapper holds an `nn.LSTM`, or with recurrent dropout a list of cells."""
    rules = []
    for layer in range(layers):
        for direction, suffix in enumerate(("", "_reverse")[:directions]):
            cell = layer * directions + direction
            pattern = rf"{source}\.lstm\.cells\.{cell}\.(\w+)"
            rules.append(Rename(pattern, rf"{target}.\1_l{layer}{suffix}"))
    return [*rules, Rename(rf"{source}\.lstm\.(\w+)", rf"{target}.\1")]


def under_todays_names(features: Iterable[str]) -> list[str]:
    """Tokenizers before Stanza 1.3 have `all_caps`, which for one character is `capitalized`."""
    return ["capitalized" if name == "all_caps" else name for name in features]


def alphabet(vocabulary: Json) -> dict[str, int]:
    """The id of each character that has one, with any case folding already applied."""
    ids = vocabulary["_unit2id"]
    if not vocabulary.get("lower"):
        return {unit: index for unit, index in ids.items() if len(unit) == 1}
    every = map(chr, range(sys.maxunicode + 1))
    return {character: ids[character.lower()] for character in every if character.lower() in ids}
