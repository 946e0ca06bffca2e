import pytest


@pytest.fixture(scope="session")
def releases(released):
    """One folder for each released commit that left bundles and a run with its users."""
    folders = sorted(path.parent for path in released.glob("*/bundles"))
    assert folders, f"{released} holds no release"
    return folders
