"""Every kind of network that Stanza's packages use, against Stanza on random weights."""

import json

import numpy as np
import pytest
from stanza.models.pos.tag_columns import build_tag_columns

import speechzoo
from speechzoo.probes import Probe
from speechzoo.tasks.stanza.patterns import SPAN_FLAGS
from speechzoo_conversion.stanza.probes import probes
from speechzoo_conversion.stanza.reference import Reference
from tests.stanza import builders, corpus

NONE = dict.fromkeys(("tokenize", "mwt", "pos", "lemma"))
RANDOM = {"steps": 0}
CHINESE = "今天天气很好，我们去\n公园。北京 大学的\n 学生在公园\n\n读书。 Ab aB AB 天气\n"
LEXICON = ["今天", "天气", "我们", "公园", "北京大学", "大学", "学生", "ab", "the", "house", "e c"]
CONTEXTUAL = [
    {"words": ["'s", "the"], "use_charlm": True},
    {"words": ["her", "the"], "reserved": [], "upos_emb_dim": 0},
]
VARIANTS = {
    "span features": {"tokenize": RANDOM | {"feat_funcs": [*SPAN_FLAGS, *builders.FLAGS[::-1]]}},
    "lexicon, Chinese": {
        "tokenize": RANDOM
        | {"lexicon": LEXICON, "skip_newline": True, "shorthand": "zh-hans_gsd", "lang": "zh-hans"}
    },
    "lexicon, Japanese": {
        "tokenize": RANDOM | {"lexicon": LEXICON, "lang": "ja", "use_mwt": False}
    },
    "Latin sentence marks": {"tokenize": RANDOM | {"shorthand": "la_ittb"}},
    "flat tokenizer": {"tokenize": RANDOM | {"hierarchical": False, "rnn_layers": 2}},
    "ungated tokenizer": {"tokenize": RANDOM | {"hier_invtemp": 0.0, "charlm": True}},
    "classifier alone": {
        "tokenize": RANDOM,
        "mwt": RANDOM | {"ensemble_dict": False, "num_layers": 2},
    },
    "expander of tokens with spaces": {
        "tokenize": RANDOM,
        "mwt": RANDOM | {"force_exact_pieces": False, "max_dec_len": 1},
    },
    "expander without copy": {
        "tokenize": RANDOM,
        "mwt": {"force_exact_pieces": False, "copy": False},
    },
    "expander dictionary": {"tokenize": {}, "mwt": {"dict_only": True}},
    "no vectors": {"pos": {"pretrain": False}},
    "no characters": {"pos": {"char": False, "pretrain": False}},
    "no word embedding": {
        "pos": {"word_emb_dim": 0, "char_bidirectional": True, "char_num_layers": 2}
    },
    "projected charlms": {"pos": {"charlm": True, "charlm_transform_dim": 5, "pretrain": False}},
    "positional XPOS": {"pos": {"xpos_separator": ""}},
    "extra column": {"pos": {"tag_columns": build_tag_columns("gloss")}},
    "shared head": {"pos": {"share_hid": True, "xpos_separator": "-"}},
    "recurrent dropout": {"pos": {"rec_dropout": 0.1, "char_rec_dropout": 0.1, "num_layers": 1}},
    "identity lemmas": {"pos": {}, "lemma": "identity"},
    "lemma dictionary": {"lemma": {"dict_only": True, "caseless": True}},
    "caseless": {"lemma": {"caseless": True}},
    "random decoder": {"lemma": RANDOM | {"ensemble_dict": False, "edit": False, "max_dec_len": 9}},
    "beam search": {"lemma": {"beam_size": 3, "edit": False, "steps": 15}},
    "no copy": {"lemma": {"copy": False, "num_layers": 2}},
    "no UPOS": {"tokenize": RANDOM, "lemma": {"pos": False, "charlm": True}},
}


def assert_same(model, original):
    extra = [Probe("more", "annotate", {"text": CHINESE + corpus.prose(12, seed=1)})]
    for probe in probes(model.bundle.manifest.settings) + extra * ("tokenize" in model.processors):
        ours, theirs = model.observe(probe), original.observe(probe)
        assert ours.keys() == theirs.keys()
        for quantity, expected in theirs.items():
            if quantity == "upos_scores":
                np.testing.assert_allclose(ours[quantity], expected, atol=1e-4)
            else:
                assert ours[quantity] == expected, f"{quantity} on {probe.name}"


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_gives_the_originals_answers(variant, eager, tmp_path):
    text = corpus.prose(60) + CHINESE
    builders.resources(tmp_path, text=text, **NONE | VARIANTS[variant])
    assert_same(eager(f"checkpoint={tmp_path}"), Reference(tmp_path, lang="en"))


@pytest.mark.slow
def test_plain_package_exports(bundle, model, original):
    assert json.loads((bundle / "report.json").read_text())["evidence"] == "original"
    assert_same(model, original)


@pytest.mark.slow
def test_probes_reach_every_graph(bundle):
    model = speechzoo.load(bundle, threads=1)
    for probe in probes(model.bundle.manifest.settings):
        model.observe(probe)
    assert model._graphs.keys() == model.bundle.manifest.graphs.keys()


@pytest.mark.slow
def test_package_with_everything_exports(export, tmp_path):
    builders.resources(
        tmp_path,
        tokenize={"charlm": True},
        mwt={"force_exact_pieces": False, "steps": 80},
        pos={"charlm": True, "xpos_separator": "-"},
        lemma={"charlm": True, "contextual": CONTEXTUAL},
    )
    bundle = export("model=stanza", f"checkpoint={tmp_path}")
    model = speechzoo.load(bundle, threads=1)
    assert_same(model, Reference(tmp_path, lang="en"))

    assert len(list(bundle.glob("*charlm*.onnx"))) == 2, "what processors share is stored once"
    document = model.annotate(corpus.prose(60, seed=2))
    assert len({word.lemma for word in document.words if word.text == "the"}) > 1
    assert any(word.lemma.startswith("her-") for word in document.words)
    assert any(word.start_char is None for word in document.words), "the decoder ran"


def test_random_models_are_lively_enough_to_judge_by(original):
    words = list(original.annotate(corpus.prose(40, seed=3)).iter_words())
    assert len({word.upos for word in words}) > 5
    assert len({word.xpos for word in words}) > 10
    assert len({word.feats for word in words}) > 10
    assert sum(word.lemma not in (word.text, word.text.lower()) for word in words) > 10
