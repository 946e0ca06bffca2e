"""The ready model against Stanza, on random weights of the sizes in which languages differ."""

import onnx
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import speechzoo
from speechzoo.bundle.blueprint import Blueprint
from speechzoo.tasks.ready import fill
from speechzoo_conversion.open_sizes import fit
from speechzoo_conversion.stanza.reference import Reference
from tests.stanza import builders, corpus
from tests.stanza.test_architectures import CHINESE, CONTEXTUAL, LEXICON, RANDOM, assert_same

pytestmark = pytest.mark.slow

SEQ2SEQ = {"force_exact_pieces": False}
EVERY_KIND = [
    {
        "tokenize": RANDOM | {"charlm": True},
        "mwt": SEQ2SEQ | {"steps": 80},
        "pos": {"charlm": True, "xpos_separator": "-"},
        "lemma": {"charlm": True, "contextual": CONTEXTUAL[:1]},
    },
    {
        "tokenize": RANDOM,
        "mwt": SEQ2SEQ | {"copy": False},
        "pos": {"pretrain": False},
        "lemma": {"copy": False, "contextual": [{"words": ["the"]}]},
    },
    {"tokenize": RANDOM | {"use_mwt": False, "lexicon": LEXICON, "lang": "ja"}, "mwt": None},
    {
        "tokenize": RANDOM | {"use_mwt": False, "charlm": True},
        "mwt": None,
        "pos": {"pretrain": False, "charlm": True},
        "lemma": "identity",
    },
    {"tokenize": RANDOM, "mwt": RANDOM | {"num_layers": 1}, "pos": None, "lemma": None},
    {"tokenize": RANDOM, "mwt": RANDOM | {"num_layers": 2}, "pos": None, "lemma": None},
]


def assert_ready_equals_stanza(root, **options):
    folder = builders.resources(root / "stanza", **options)
    bundle = fill(Blueprint.named("stanza"), folder, root / "bundle")
    assert_same(speechzoo.load(bundle.folder, threads=1), Reference(folder, lang="en"))
    return bundle.manifest.recipe.network["parts"].values()


def test_every_graph_of_the_blueprint_equals_stanza(tmp_path_factory):
    text, unused = corpus.prose(60) + CHINESE, dict(Blueprint.named("stanza").plan.parts)
    for package in EVERY_KIND:
        for found in assert_ready_equals_stanza(tmp_path_factory.mktemp("s"), text=text, **package):
            unused = {name: part for name, part in unused.items() if not fit(part, found)}
    assert list(unused) == []


# The traced sizes are primes from 101, and a real size may be one of those or their multiples.
SIZES = st.integers(6, 20) | st.sampled_from([101, 103, 107, 214])


def sizes(*names):
    return st.fixed_dictionaries(dict.fromkeys(names, SIZES))


@settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(
    sentences=st.integers(20, 120),
    letters=st.integers(0, 300),
    vector_size=st.sampled_from([100, 300]),
    features=st.integers(1, 22),
    separator=st.sampled_from([None, "", "-"]),
    charlm=st.booleans(),
    tokenizer=sizes("emb_dim", "hidden_dim"),
    sharpness=st.sampled_from([0.5, 2.0]),
    tagger=sizes(
        *("hidden_dim", "char_hidden_dim", "word_emb_dim", "tag_emb_dim", "transformed_dim"),
        *("deep_biaff_hidden_dim", "composite_deep_biaff_hidden_dim"),
    ),
    embedding=SIZES,
    half=SIZES,
    steps=st.integers(5, 60),
)
def test_sizes_that_differ_between_languages(
    tmp_path_factory,
    sentences,
    letters,
    vector_size,
    features,
    separator,
    charlm,
    tokenizer,
    sharpness,
    tagger,
    embedding,
    half,
    steps,
):
    alphabet = " ".join(chr(0x4E00 + number) for number in range(letters))
    seq2seq = RANDOM | {"emb_dim": embedding, "hidden_dim": 2 * half, "max_dec_len": steps}
    assert_ready_equals_stanza(
        tmp_path_factory.mktemp("s"),
        text=f"{corpus.prose(sentences)} The {alphabet}.\n",
        vector_size=vector_size,
        features=features,
        tokenize=tokenizer | {"hier_invtemp": sharpness, "steps": 30},
        mwt=seq2seq,
        pos=tagger | {"charlm": charlm, "xpos_separator": separator},
        lemma=seq2seq | {"pos_dim": embedding},
    )


def test_the_graphs_declare_what_the_exported_ones_do(random_models, bundle, model, tmp_path):
    ready = fill(Blueprint.named("stanza"), random_models, tmp_path / "ready")
    exported = model.bundle.manifest
    assert (ready.manifest.graphs, ready.manifest.license) == (exported.graphs, exported.license)
    for name in exported.runtime_files:
        if not name.endswith(".onnx"):
            assert ready.manifest.files[name] == exported.files[name]
            continue
        ours, theirs = onnx.load(ready.path(name)), onnx.load(bundle / name)
        onnx.checker.check_model(ours, full_check=True)
        assert ours.metadata_props == theirs.metadata_props
        assert (ours.graph.input, ours.graph.output) == (theirs.graph.input, theirs.graph.output)
