"""Stanza's tokenizer, multi-word expander, tagger and lemmatizer.

Qi et al., "Stanza: A Python Natural Language Processing Toolkit for Many Human Languages" (2020),
https://github.com/stanfordnlp/stanza. The code is Apache-2.0, the language packs are ODC-By, and
each treebank keeps its own terms.

Departures made for export:

- Padded batches with true lengths replace packed sequences, and ids replace strings.
- Word vectors and character language models are graphs of their own, so a bundle holds each once
  however many processors read it. The tagger's character LSTM is one too, because it needs to see
  each distinct word only once.
- The bilinear XPOS and feature heads are stored as one matrix for each UPOS.
- An encoder-decoder is two graphs, so that only the words that need it are decoded. The search
  is inside the decoder, and unseen characters are numbered per word instead of per batch.
"""

from collections.abc import Mapping
from typing import Any

from torch import nn

from speechzoo_models.graph import GraphSpec, Network
from speechzoo_models.stanza.classifiers import ContextualClassifier, CutClassifier
from speechzoo_models.stanza.decoder import Decoder
from speechzoo_models.stanza.embeddings import CharacterLanguageModel, Spelling, Vectors
from speechzoo_models.stanza.encoder import Encoder
from speechzoo_models.stanza.part import Part
from speechzoo_models.stanza.tagger import Tagger, TagHeads
from speechzoo_models.stanza.tokenizer import Tokenizer

__all__ = ["Stanza", "build_part"]

_KINDS: dict[str, type[Part]] = {
    "tokenizer": Tokenizer,
    "cut_classifier": CutClassifier,
    "vectors": Vectors,
    "charlm": CharacterLanguageModel,
    "spelling": Spelling,
    "tagger": Tagger,
    "tag_heads": TagHeads,
    "encoder": Encoder,
    "decoder": Decoder,
    "contextual_classifier": ContextualClassifier,
}


def build_part(kind: str, **arguments: Any) -> nn.Module:
    """One of the networks, by the name of its kind."""
    return _KINDS[kind](**arguments)


class Stanza(Network):
    """The networks of one package.

    Args:
        parts: For each graph, by name: its ``kind`` and the arguments of that kind's class.
    """

    def __init__(self, parts: Mapping[str, Mapping[str, Any]]) -> None:
        super().__init__()
        for name, arguments in parts.items():
            self.add_module(name, build_part(**arguments))

    def graphs(self) -> list[GraphSpec]:
        return [part.graph(name) for name, part in self.named_children() if isinstance(part, Part)]
