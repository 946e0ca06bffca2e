"""Exported bundles of trained checkpoints, on the whole of three treebanks' test text."""

import pytest

import speechzoo
from tests.stanza import treebanks

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(("lang", "package", "name"), treebanks.PACKAGES)
def test_bundle_reproduces_stanza(export, checkpoints, test_data, lang, package, name):
    bundle = export("model=stanza", f"model.lang={lang}", f"model.package={package}")
    model = speechzoo.load(bundle, threads=1)
    treebanks.assert_reproduces(model, checkpoints, test_data, lang, package, name)
    if lang == "sv":
        treebanks.assert_reproduces_swedish_lemmas(model, test_data)


def test_the_ready_swedish_lemmatizer_reproduces_stanza(checkpoints, test_data):
    """Raw text does not reach it, since that package has no tagger."""
    model = speechzoo.load("stanza", lang="sv", threads=1)
    treebanks.assert_reproduces_swedish_lemmas(model, test_data)


def test_fp16_changes_under_one_word_in_500(export, checkpoints, test_data):
    text = (test_data / "text" / "en.txt").read_text("utf-8")
    results = []
    for precision in ([], ["precision=fp16"]):
        bundle = export("model=stanza", "model.lang=en", "model.package=default", *precision)
        words = speechzoo.load(bundle, threads=1).annotate(text).words
        results.append({(w.start_char, w.text, w.lemma, w.upos, w.xpos, w.feats) for w in words})
    assert len(results[0] - results[1]) < len(results[0]) / 500
