"""Trained checkpoints on real text. The integration tests repeat this on exported graphs."""

import pytest

from speechzoo import CheckpointError
from tests.stanza import treebanks


@pytest.mark.slow
@pytest.mark.parametrize(("lang", "package", "name"), treebanks.PACKAGES[2:])
def test_networks_reproduce_stanza(eager, checkpoints, test_data, lang, package, name):
    model = eager(
        f"checkpoint={checkpoints}/stanza", f"model.lang={lang}", f"model.package={package}"
    )
    treebanks.assert_reproduces(model, checkpoints, test_data, lang, package, name)
    if lang == "sv":
        treebanks.assert_reproduces_swedish_lemmas(model, test_data)


def test_the_released_expander_that_stanza_misreads_is_refused(eager, checkpoints):
    overrides = (f"checkpoint={checkpoints}/stanza", "model.package=old_mwt")
    with pytest.raises(CheckpointError, match=r"mwt/combined\.pt .* force_exact_pieces"):
        eager(*overrides)
    assert eager(*overrides, "model.processors=[tokenize]").processors == ("tokenize",)
