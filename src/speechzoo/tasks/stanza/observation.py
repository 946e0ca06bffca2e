"""A document as the quantities that are compared with the original's."""

from collections.abc import Mapping, Sequence

from speechzoo.probes import Observation
from speechzoo.tasks.stanza.document import Document, feats_column


def columns_of(document: Document) -> Observation:
    tokens = [token for sentence in document.sentences for token in sentence.tokens]
    words = document.words
    return {
        "tokens": [[t.text, t.start_char, t.end_char, t.words[0].id == 1] for t in tokens],
        "words": [[word.text, word.start_char, word.end_char] for word in words],
        "tags": [[word.upos, word.xpos, word.feats] for word in words],
        "lemmas": [word.lemma for word in words],
    }


def accuracies(document: Document, gold: Mapping[str, Sequence[str]]) -> Observation:
    """For each column of a treebank, the percentage of words that have its value."""
    found = {}
    for column, expected in gold.items():
        values = [word.to_dict()[column] or "_" for word in document.words]
        if column == "feats":
            values = [feats_column(value) for value in values]
            expected = [feats_column(value) for value in expected]
        correct = sum(value == right for value, right in zip(values, expected, strict=True))
        found[f"{column}_accuracy"] = 100 * correct / len(expected)
    return found
