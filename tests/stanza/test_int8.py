"""Language models in 8-bit integers, and the gate on treebank accuracy."""

import onnx
import pytest
import torch

import speechzoo
from speechzoo import RecipeError
from speechzoo.bundle.parity import compare
from speechzoo.probes import load_cases
from speechzoo_conversion.stanza.probes import probes
from speechzoo_models.layers import int8
from speechzoo_models.stanza.embeddings import CharacterLanguageModel
from speechzoo_models.stanza.int8 import Int8LanguageModel
from speechzoo_pipeline.recipes import compose_jobs
from tests.stanza import builders, corpus, treebanks


@pytest.mark.parametrize(("characters", "layers"), [(20, 1), (90, 2)], ids=["table", "product"])
def test_the_written_out_cell_follows_the_plain_model(characters, layers):
    torch.manual_seed(0)
    plain = CharacterLanguageModel(characters, 8, 64, layers).requires_grad_(False)
    plain.h_init.uniform_(-1, 1), plain.c_init.normal_()
    text, lengths = torch.randint(characters, (3, 30)), torch.full([3], 30)
    state = [torch.ones(layers, 3, 64)] * 2
    expected, *_ = plain(text, lengths, torch.tensor(0), *state)
    for step in range(30):
        resume = torch.tensor(min(step, 1))
        actual, *state = Int8LanguageModel(plain)(text[:, [step]], lengths, resume, *state)
        assert 0 < (actual[:, 0] - expected[:, step]).abs().max() < 0.01


@pytest.fixture(scope="module")
def treebank(test_data, tmp_path_factory):
    path = tmp_path_factory.mktemp("treebank") / "test.conllu"
    path.write_text(treebanks.read(test_data, "en.gold.conllu"), "utf-8")
    return path


@pytest.mark.slow
def test_the_trained_tagger_keeps_its_accuracy_and_coarser_weights_fail_the_gate(
    export, eager, checkpoints, treebank, monkeypatch
):
    options = ("model.processors=[pos]", "precision=int8", f"model.treebank={treebank}")
    model = speechzoo.load(export("model=stanza", *options), threads=1)
    falls = {item.quantity: item.value for item in model.bundle.report().summary}
    assert all(falls[f"{column}_accuracy"] <= 0.1 for column in ("upos", "xpos", "feats"))
    graph = onnx.load(model.bundle.path("forward_charlm.onnx")).graph
    assert {"LSTM", "MatMulInteger"} & {node.op_type for node in graph.node} == {"MatMulInteger"}

    sentences = [line.split() for line in corpus.paragraphs(corpus.prose(60))]
    alone = [word.feats for words in sentences for word in model.tag([words]).words]
    assert [word.feats for word in model.tag(sentences).words] == alone

    monkeypatch.setattr(int8, "WEIGHT_LEVELS", 1)
    cases = load_cases(model.bundle.path("probes.npz"))
    [job] = compose_jobs(["model=stanza"])
    cases = [(probe, expected) for probe, expected in cases if probe.call == "accuracy"]
    deviations = compare(eager(*options), cases, job.tolerances("int8"))
    assert not any(deviation.passed for deviation in deviations)


def test_accuracy_is_counted_as_the_original_counts_it(eager, random_models, original, tmp_path):
    (tmp_path / "gold.conllu").write_text(corpus.treebank(corpus.prose(30, seed=1)))
    model = eager(f"checkpoint={random_models}")
    *_, probe = probes(model.bundle.manifest.settings, tmp_path / "gold.conllu")
    accuracies = model.observe(probe)
    assert accuracies == original.observe(probe)
    assert len(accuracies) == 4 and 50 < accuracies["lemma_accuracy"] < 100


def test_a_treebank_needs_tags_and_a_tagger(eager, random_models, tmp_path):
    (tmp_path / "bare.conllu").write_text("1\tword" + "\t_" * 8 + "\n")
    for processors, message in (("pos", "has no tags"), ("lemma", "none is exported")):
        model = eager(f"checkpoint={random_models}", f"model.processors={processors}")
        with pytest.raises(RecipeError, match=message):
            probes(model.bundle.manifest.settings, tmp_path / "bare.conllu")


def test_a_package_without_language_models_is_refused(eager, tmp_path):
    folder = builders.resources(tmp_path, mwt=None, pos=None, lemma=None)
    with pytest.raises(RecipeError, match="int8: this package has no character language models"):
        eager(f"checkpoint={folder}", "precision=int8")
