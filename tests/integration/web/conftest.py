import contextlib
import shutil
import time

import pytest

from tests.audio.builders import encoded, speech
from tests.integration.bundles import released
from tests.integration.web.browser import install_examples, launch, serve
from tests.integration.web.helpers import edit_manifest, write


@pytest.fixture(scope="package")
def examples(tmp_path_factory):
    return install_examples(tmp_path_factory.mktemp("examples"))


@pytest.fixture(scope="package")
def address(examples):
    with serve(examples / "web") as address:
        yield address


@pytest.fixture(scope="package")
def browsers():
    """Each kind starts once, when a test first needs it."""
    running = {}
    with contextlib.ExitStack() as stack:

        def get(kind):
            if kind not in running:
                running[kind] = stack.enter_context(launch(kind))
                running[kind].kind = kind
            return running[kind]

        yield get


@pytest.fixture
def browser(request, browsers):
    return browsers(getattr(request, "param", "chrome"))


@pytest.fixture
def step(browser, address, tmp_path):
    (tmp_path / "downloads").mkdir()
    browser("open", address, tmp_path / "downloads")
    browser("wait", "#audio")
    return browser


@pytest.fixture
def downloaded(tmp_path):
    """`downloaded(name)` waits until the browser has saved that file."""

    def wait(name):
        path, deadline = tmp_path / "downloads" / name, time.monotonic() + 60
        while list(path.parent.iterdir()) != [path] or not path.stat().st_size:
            assert time.monotonic() < deadline, list(path.parent.iterdir())
            time.sleep(0.05)
        return path

    return wait


@pytest.fixture(scope="package")
def bundle(zoo, cli, tmp_path_factory):
    """`bundle(name)`: as the docs tell people to get it, where the released weights are at hand."""
    root = tmp_path_factory.mktemp("bundles")

    def get(name):
        folder = root / name
        if not folder.exists() and released():
            assert cli("download", name, "-o", folder).returncode == 0
        elif not folder.exists():
            shutil.copytree(zoo(name), folder)
            edit_manifest(folder, lambda manifest: manifest.update(name=name))
        return folder

    return get


@pytest.fixture
def nisqa(bundle):
    return bundle("nisqa")


@pytest.fixture
def tts(bundle):
    return bundle("nisqa_tts")


@pytest.fixture
def clips(tmp_path):
    """Three files whose names, lengths and scores are each in another order."""
    seconds = {"10.wav": 0.6, "9.wav": 1.0, "b.wav": 0.8}
    files = {name: encoded(speech(16000, length), 16000) for name, length in seconds.items()}
    return write(tmp_path / "clips", files)
