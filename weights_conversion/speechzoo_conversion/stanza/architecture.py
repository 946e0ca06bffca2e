"""The networks that Stanza's trainers make with their own switches, at any size.

The blueprint holds a graph for each. A checkpoint that was trained with other switches, such as a
third layer, needs an export.
"""

from speechzoo.bundle.blueprint import OPEN
from speechzoo.records import Json
from speechzoo_conversion.base import Architecture

_CHECKED = (
    "First use checks the files' checksums and the tensors' shapes, and that answers are finite "
    "and steady. Our tests have never run a released tagger."
)


def architecture() -> Architecture:
    vectors, spelling, charlm = [OPEN, OPEN], [OPEN, 0], [OPEN, 0]  # each width, and its projection
    parts = {
        "tokenizer_plain": _tokenizer(multiword=False, context_size=0),
        "tokenizer_plain_charlm": _tokenizer(multiword=False, context_size=OPEN),
        "tokenizer_multiword": _tokenizer(multiword=True, context_size=0),
        "tokenizer_multiword_charlm": _tokenizer(multiword=True, context_size=OPEN),
        "mwt_classifier_1": _reader("cut_classifier", layers=1),
        "mwt_classifier_2": _reader("cut_classifier", layers=2),
        "mwt_encoder": _reader("encoder", layers=1, tags=0, context_size=0, edits=0),
        "mwt_decoder": _decoder(beams=5, tagged=False, copy=False, allow_unknown=False),
        "mwt_decoder_copy": _decoder(beams=5, tagged=False, copy=True, allow_unknown=False),
        "vectors": {"kind": "vectors", "words": OPEN, "size": OPEN},
        "charlm": _reader("charlm", layers=1),
        "spelling": _reader("spelling", layers=1, bidirectional=False, output_size=OPEN),
        "tagger_spelling": _tagger(spelling),
        "tagger_charlm": _tagger(charlm, charlm),
        "tagger_vectors_spelling": _tagger(vectors, spelling),
        "tagger_vectors_charlm": _tagger(vectors, charlm, charlm),
        "tag_heads_plain": _heads(xpos_slots=1),
        "tag_heads_composite": _heads(xpos_slots=OPEN),
        "lemma_encoder": _reader("encoder", layers=1, tags=OPEN, context_size=0, edits=3),
        "lemma_encoder_charlm": _reader("encoder", layers=1, tags=OPEN, context_size=OPEN, edits=3),
        "lemma_decoder": _decoder(beams=1, tagged=True, copy=False, allow_unknown=True),
        "lemma_decoder_copy": _decoder(beams=1, tagged=True, copy=True, allow_unknown=True),
        "lemma_contextual": _contextual(context_size=0),
        "lemma_contextual_charlm": _contextual(context_size=OPEN),
    }
    return Architecture(
        parts=parts,
        notes={"checked": _CHECKED},
        catalogue="speechzoo_conversion.stanza.languages.Languages",
    )


def _reader(kind: str, **rest: object) -> Json:
    """A network that embeds characters, and reads them with an LSTM."""
    return {"kind": kind, "characters": OPEN, "embedding_size": OPEN, "hidden_size": OPEN, **rest}


def _tokenizer(**rest: object) -> Json:
    return _reader("tokenizer", feature_size=OPEN, layers=1, hierarchical=True, gated=True, **rest)


def _decoder(**rest: object) -> Json:
    return _reader("decoder", steps=OPEN, **rest)


def _tagger(*features: object) -> Json:
    sizes = dict.fromkeys(("words", "embedding_size", "hidden_size", "head_size", "tags"), OPEN)
    return {"kind": "tagger", **sizes, "features": list(features), "layers": 2}


def _heads(xpos_slots: object) -> Json:
    head: Json = dict.fromkeys(("hidden_size", "values", "slots", "widest"), OPEN)
    sizes = dict.fromkeys(("state_size", "tags", "tag_size"), OPEN)
    return {"kind": "tag_heads", **sizes, "xpos": head | {"slots": xpos_slots}, "feats": head}


def _contextual(context_size: object) -> Json:
    names = ("vector_size", "words", "tags", "tag_size", "hidden_size", "lemmas")
    sizes = dict.fromkeys(names, OPEN)
    return {"kind": "contextual_classifier", **sizes, "context_size": context_size}
