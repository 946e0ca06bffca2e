"""What a Stanza bundle says of its processors: in its manifest, and in a JSON file for each."""

from typing import Literal

from msgspec import field

from speechzoo.records import Record

Processor = Literal["tokenize", "mwt", "pos", "lemma"]
Column = Literal["lemma", "upos", "xpos", "feats"]

IDENTITY = "identity"
"""In place of a lemmatizer's name: each word is its own lemma."""


class StanzaSettings(Record, frozen=True):
    """The manifest's part.

    Attributes:
        processors: The name of each one's model.
        columns: Those of CoNLL-U that can be predicted.
        samples: Some of each model's own words, from which probes in its language are made.
    """

    lang: str
    package: str
    processors: dict[Processor, str]
    columns: list[Column]
    lemmas_need_upos: bool
    samples: dict[str, list[str]]


class LanguageModelSettings(Record, frozen=True):
    """`forward_charlm.json` and its like."""

    forward: bool
    size: int
    layers: int
    characters: dict[str, int]


class TokenizerSettings(Record, frozen=True):
    """`tokenize.json`.

    Attributes:
        flags: The names of the character features, in the network's order.
        lexicon_reach: How far a lexicon word may extend from a character; 0 without a lexicon.
        sentence_marks: Characters that end a sentence, whatever the network says.
    """

    characters: dict[str, int]
    flags: list[str]
    lexicon_reach: int
    charlms: list[str]
    skip_newlines: bool
    sentence_marks: str


class WordModelSettings(Record, frozen=True):
    """`mwt.json`: what rewrites a word that the dictionary lacks.

    Attributes:
        symbols: The text of each id that a decoder can give.
        steps: The most that it gives for one word.
    """

    kind: Literal["dictionary", "classifier", "seq2seq"]
    characters: dict[str, int] = field(default_factory=dict)
    symbols: list[str] = field(default_factory=list)
    charlms: list[str] = field(default_factory=list)
    steps: int = 0


class ColumnSettings(Record, frozen=True):
    """XPOS or features: for each slot, the text that each id adds to the tag."""

    separator: str
    slots: list[list[str | None]]


class TaggerSettings(Record, frozen=True):
    """`pos.json`. `characters` are those of the spelling model, if there is one."""

    lowercase: bool
    characters: dict[str, int] | None
    vectors: str | None
    charlms: list[str]
    upos: list[str | None]
    xpos: ColumnSettings
    feats: ColumnSettings


class ContextualSettings(Record, frozen=True):
    """A classifier that chooses among `lemmas` for the target words, by their sentence."""

    name: str
    target_words: list[str]
    target_upos: list[str]
    lemmas: list[str]
    vectors: str
    charlms: list[str]
    tags: dict[str, int]
    unknown_word: int
    unknown_tag: int


class LemmatizerSettings(WordModelSettings, frozen=True, kw_only=True):
    """`lemma.json`. `tags` are the ids of UPOS, if the encoder takes them."""

    caseless: bool
    contextual: list[ContextualSettings]
    tags: dict[str, int] | None = None
