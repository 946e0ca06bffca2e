"""What Stanza offers to TensorFlow."""

from collections.abc import Callable, Sequence

from speechzoo.tasks.offers import Offer, Spec, TextMethod, Values
from speechzoo.tasks.stanza.document import Document


def annotation_offer(
    annotate: Callable[[list[str]], Sequence[Document]], columns: Sequence[str]
) -> Offer:
    labels = ("text", *columns)
    results = {
        **dict.fromkeys(labels, Spec("string", (None,))),
        **dict.fromkeys(("sentence", "start_char", "end_char"), Spec("int64", (None,))),
        "conllu": Spec("string"),
    }

    def run(texts: list[str]) -> list[Values]:
        return [_unpack(document, labels) for document in annotate(texts)]

    return Offer({"annotate": TextMethod(run, results)})


def _unpack(document: Document, labels: tuple[str, ...]) -> Values:
    """A tensor cannot hold None, so a missing label is `""` and a missing offset is -1."""
    words = document.words
    return {
        **{label: [getattr(word, label) or "" for word in words] for label in labels},
        "sentence": [sentence.index for sentence in document.sentences for _ in sentence.words],
        "start_char": [-1 if word.start_char is None else word.start_char for word in words],
        "end_char": [-1 if word.end_char is None else word.end_char for word in words],
        "conllu": document.to_conllu(),
    }
