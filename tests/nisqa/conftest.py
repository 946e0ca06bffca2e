import pytest

import speechzoo
from tests.nisqa import builders


@pytest.fixture(scope="package")
def random_checkpoint(tmp_path_factory):
    """The released five-score architecture, in the file that the original's trainer writes."""
    return builders.checkpoint(tmp_path_factory.mktemp("nisqa") / "mine.tar", from_trainer=True)


@pytest.fixture(scope="package")
def bundle(export, random_checkpoint):
    return export("model=nisqa_custom", f"checkpoint={random_checkpoint}")


@pytest.fixture(scope="package")
def model(bundle):
    return speechzoo.load(bundle, threads=1)
