"""Comparing a model with Stanza's recorded output for whole treebanks."""

import gzip
import re

from speechzoo_conversion.stanza.reference import Reference

PACKAGES = [
    ("en", "default", "en.default"),
    ("en", "default_fast", "en.default_fast"),
    ("en", "default_accurate", "en.default_accurate"),
    ("en", "official_tokens", "en.official_tokens"),
    ("fr", "default", "fr.default"),
    ("sv", "default", "sv.tokens"),
]


def read(test_data, name):
    return gzip.decompress((test_data / "text" / f"{name}.gz").read_bytes()).decode()


def sentences(conllu):
    """Each sentence's lines but its ``sent_id``, without the heads that Stanza makes up."""
    conllu = re.sub(r"(?m)^(\d+(?:\t[^\t]*){5})\t\d+", r"\1\t_", conllu)
    return re.sub(r"# sent_id = .*\n", "", conllu).strip().split("\n\n")


def assert_reproduces(model, checkpoints, test_data, lang, package, name):
    text = (test_data / "text" / f"{lang}.txt").read_text("utf-8")
    document = model.annotate(text)
    pairs = zip(
        sentences(document.to_conllu()), sentences(read(test_data, f"{name}.conllu")), strict=True
    )
    differing = 0
    for sentence, (ours, recorded) in zip(document.sentences, pairs, strict=True):
        if ours == recorded:
            continue
        differing += len(set(ours.splitlines()) - set(recorded.splitlines()))
        # The one excuse: Stanza read its batch's padding, and agrees on the paragraph alone.
        at = sentence.tokens[0].start_char
        paragraph = text[text.rfind("\n\n", 0, at) + 2 : text.index("\n\n", at)]
        assert len(paragraph) >= 1000
        alone = Reference(checkpoints / "stanza", lang=lang, package=package).annotate(paragraph)
        assert sentences(model.annotate(paragraph).to_conllu()) == sentences(f"{alone:C}")
    assert differing < len(document.words) / 5000


def assert_reproduces_swedish_lemmas(model, test_data):
    rows = [line.split("\t") for line in read(test_data, "sv.lemmas.tsv").splitlines()[1:]]
    forms, upos, lemmas = zip(*rows, strict=True)
    assert model.lemmatize(forms, upos) == list(lemmas)
