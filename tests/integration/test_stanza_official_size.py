"""A ready package with the trainers' own sizes, written by Stanza's classes."""

import pytest

import speechzoo
from speechzoo_conversion.stanza.reference import Reference
from tests.stanza import builders
from tests.stanza.test_architectures import RANDOM, assert_same

pytestmark = pytest.mark.integration


def test_a_ready_package_of_official_size_equals_stanza(tmp_path, monkeypatch):
    processors = {
        "tokenize": {"steps": 30},
        "mwt": RANDOM | {"num_layers": 2},
        "pos": {"charlm": True},
        "lemma": {"steps": 30},
    }
    folder = builders.resources(tmp_path / "stanza", official_size=True, **processors)
    monkeypatch.setenv("SPEECHZOO_CHECKPOINTS", str(tmp_path))
    monkeypatch.setenv("SPEECHZOO_CACHE", str(tmp_path / "cache"))
    model = speechzoo.load("stanza", lang="en")
    assert model.bundle.manifest.size > 150e6
    assert_same(model, Reference(folder, lang="en"))
