"""File layouts that must be read, and faults that must be refused."""

import gzip
import json
import os
import pickle
import re

import pytest
import torch

from speechzoo import CheckpointError, MissingExtraError
from speechzoo_conversion.stanza.reference import Reference
from speechzoo_pipeline.convert import convert
from speechzoo_pipeline.recipes import compose_jobs
from tests.stanza.builders import edit, resources
from tests.stanza.test_architectures import NONE, RANDOM, assert_same


def converted(folder, *overrides):
    return convert(compose_jobs(["model=stanza", f"checkpoint={folder}", *overrides])[0]).conversion


def assert_same_conversion(changed, unchanged):
    ours, expected = converted(changed), converted(unchanged)
    torch.testing.assert_close(ours.state_dict, expected.state_dict, rtol=0, atol=0)
    for name, content in expected.assets.items():
        parsed = [
            [json.loads(line) for line in x.splitlines()] for x in (ours.assets[name], content)
        ]
        assert parsed[0] == parsed[1], name


def by_tag(checkpoint):
    return json.loads(gzip.decompress(checkpoint["dicts"]))


def test_old_head_names(copy, random_models):
    def rename(checkpoint):
        del checkpoint["config"]["tag_columns"]
        for key in list(checkpoint["model"]):
            old = re.sub(r"^tag_(hid|clf)\.(\w+)", r"\2_\1", key).replace("feats_", "ufeats_")
            checkpoint["model"][old] = checkpoint["model"].pop(key)
        assert "ufeats_clf.0.W_bilin.weight" in checkpoint["model"]

    edit(copy, "pos", rename)
    assert_same_conversion(copy, random_models)


def test_vectors_that_bring_their_own_unknown_word(copy, eager):
    def add_unknown(checkpoint):
        vocabulary, weight = checkpoint["vocab"], checkpoint["emb"]
        vocabulary["_id2unit"].append("<UNK>")
        vocabulary["_unit2id"]["<UNK>"] = len(weight)
        checkpoint["emb"] = torch.cat([weight, -weight[1:2]])

    edit(copy, "pretrain", add_unknown)
    model = eager(f"checkpoint={copy}", "model.processors=[pos]")
    assert_same(model, Reference(copy, lang="en", processors="pos"))


def as_stanza_1_1_wrote_it(checkpoint):
    settings = checkpoint["config"]
    settings["feat_funcs"] = ["space_before", "capitalized", "all_caps", "numeric"]
    for key in ("feat_dropout", "use_dictionary", "num_dict_feat", "use_mwt"):
        del settings[key]
    for key in checkpoint.keys() - {"model", "vocab", "config"}:
        del checkpoint[key]


def test_a_tokenizer_from_stanza_1_1(eager, tmp_path):
    features = ["space_before", "capitalized", "capitalized", "numeric"]
    resources(tmp_path, **NONE | {"tokenize": RANDOM | {"feat_funcs": features}})
    todays = Reference(tmp_path, lang="en")
    edit(tmp_path, "tokenize", as_stanza_1_1_wrote_it)
    model = eager(f"checkpoint={tmp_path}")
    assert_same(model, todays)
    assert_same(model, Reference(tmp_path, lang="en"))


def test_an_early_tokenizer_of_syllables_is_refused(copy):
    edit(copy, "tokenize", as_stanza_1_1_wrote_it)
    edit(copy, "tokenize", lambda checkpoint: checkpoint["vocab"]["_id2unit"].append("không"))
    with pytest.raises(CheckpointError, match="whole syllables"):
        converted(copy)


def test_dictionary_as_a_pair(copy, random_models):
    def rewrite(checkpoint):
        tags = by_tag(checkpoint)
        words = tags.pop("*")
        pairs = {(word, tag): lemma for tag in tags for word, lemma in tags[tag].items()}
        checkpoint["dicts"] = (words, {(word, "X"): x for word, x in words.items()} | pairs)
        del checkpoint["dicts_version"]

    edit(copy, "lemma", rewrite)
    assert_same_conversion(copy, random_models)


def test_dictionary_as_a_gzipped_pickle(copy, random_models):
    edit(
        copy,
        "lemma",
        lambda c: c.update(dicts=gzip.compress(pickle.dumps(by_tag(c))), dicts_version=2),
    )
    assert_same_conversion(copy, random_models)
    with pytest.raises(MissingExtraError, match=re.escape("stanza==1.14")):
        Reference(copy, lang="en")


def test_a_pickled_dictionary_runs_nothing(copy, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    stored = gzip.compress(pickle.dumps(MakesAFolder()))
    edit(copy, "lemma", lambda checkpoint: checkpoint.update(dicts=stored, dicts_version=2))
    with pytest.raises(CheckpointError, match=r"random\.pt .*mkdir, and only plain data"):
        converted(copy)
    assert not (tmp_path / "made").exists()


def test_files_saved_from_a_gpu(copy, random_models, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
        for kind in ("tokenize", "mwt", "pos", "lemma", "pretrain"):
            assert b"cuda:0" in edit(copy, kind, lambda _: None).read_bytes()
    assert_same_conversion(copy, random_models)


def tensors(**changes):
    return lambda checkpoint: checkpoint["model"].update(changes)


def without(key):
    return lambda checkpoint: checkpoint["model"].pop(key)


def config(**changes):
    return lambda checkpoint: checkpoint["config"].update(changes)


@pytest.mark.parametrize(
    ("processor", "change", "cause"),
    [
        ("tokenize", without("rnn2.bias_ih_l0"), "lacks rnn2.bias_ih_l0"),
        ("tokenize", without("sent_clf.bias"), "lacks 'sent_clf.bias'"),
        ("tokenize", config(use_mwt=False), "mwt_clf.weight"),
        ("tokenize", config(hidden_dim=13), "wrong shape for rnn.weight_ih_l0"),
        ("tokenize", config(feat_funcs=["emoji"]), "feature emoji"),
        ("tokenize", config(conv_res="1,9"), "convolutions"),
        ("mwt", tensors(**{"dec2vocab.weight": torch.zeros(1)}), "force_exact_pieces calls for"),
        ("mwt", without("output_layer.2.weight"), "lacks output_layer.2.weight"),
        ("pos", without("tag_clf.feats.1.W_bilin.weight"), "values of feats.1"),
        ("pos", tensors(stray=torch.zeros(1)), "stray"),
        ("pos", tensors(**{"tag_hid.other.bias": torch.zeros(1)}), "tag_hid.other.bias"),
        ("pos", config(charlm=True), "needs a forward_charlm"),
        ("pos", config(tag_column_link="hidden"), "more than the UPOS tag"),
        ("pos", lambda c: c["model"]["upos_clf.bias"].fill_(torch.nan), "NaN"),
        ("lemma", config(copy=False), "copy_gate.weight"),
        ("lemma", config(attn_type="mlp"), "mlp attention"),
        ("lemma", lambda c: c.update(dicts=c["dicts"][:30]), "dictionary cannot be read"),
        ("lemma", lambda c: c.update(dicts_version=4), "dictionary format 4"),
        ("pretrain", lambda c: c.update(emb=c["emb"][:5]), "larger than its 5 vectors"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_by_name(copy, processor, change, cause):
    edit(copy, processor, change)
    with pytest.raises(CheckpointError, match=re.escape(cause)) as error:
        converted(copy)
    assert f"en/{processor}/random.pt" in str(error.value)


def test_a_transformer_is_refused_with_a_way_out(copy):
    edit(copy, "pos", config(bert_model="google/electra-large-discriminator"))
    with pytest.raises(CheckpointError, match="Keep only tokenize, mwt, lemma in `processors`"):
        converted(copy)
    assert (
        "tagger"
        not in converted(copy, "model.processors=[tokenize,mwt,lemma]").hyperparameters["parts"]
    )
