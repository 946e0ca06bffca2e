import os

import pytest
from filelock import FileLock

from tests.integration.bundles import RECIPES


@pytest.fixture(scope="session")
def zoo(export, tmp_path_factory):
    """`zoo(name)` gives a bundle of `bundles.RECIPES`, made once for all workers."""
    root = tmp_path_factory.getbasetemp()
    root = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "zoo"
    root.mkdir(exist_ok=True)

    def bundle(name):
        link, sources = root / name, root / f".{name}"
        with FileLock(f"{sources}.lock"):
            if not link.exists():
                sources.mkdir(exist_ok=True)
                link.symlink_to(export(*RECIPES[name](sources)))
        return link

    return bundle
