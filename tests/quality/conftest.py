"""The ready models and their originals. The weights come with the originals' packages."""

import functools

import pytest

import speechzoo
from tests.quality.originals import original_of


@pytest.fixture(scope="package")
def load():
    return functools.cache(lambda name: speechzoo.load(name, threads=1))


@pytest.fixture(scope="package")
def original():
    return functools.cache(original_of)
