import pytest


@pytest.fixture(scope="session")
def releases(released):
    """One folder for each released commit, with what that release left with its users."""
    folders = sorted(path.parent for path in released.glob("*/public_api.txt"))
    assert folders, f"{released} holds no release"
    return folders
