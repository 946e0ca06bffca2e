import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def zoo():
    """The bundles that the outer test exported, since there is no torch here."""
    return lambda name: Path(os.environ["SPEECHZOO_TEST_BUNDLES"], name)
