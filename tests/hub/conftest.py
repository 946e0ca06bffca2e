import functools
import shutil
import time
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from speechzoo.cli import main
from tests.hub.builders import REPO, contents
from tests.hub.server import READ_TOKEN, SIGNATURE, TOKEN, Hub


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """Points the client, here and in subprocesses, at a fresh server and an empty cache."""
    server, home = Hub(), tmp_path / "hf"
    shared = {
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_TOKEN_PATH": str(home / "token"),
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_OFFLINE": False,
    }
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    inside = {"ENDPOINT": server.url, "HUGGINGFACE_CO_URL_TEMPLATE": template}
    outside = {"HF_ENDPOINT": server.url, "HF_HOME": home, "HF_TOKEN": TOKEN, "no_proxy": "*"}
    for key, value in (shared | inside).items():
        monkeypatch.setattr(constants, key, value)
    for key, value in (shared | outside).items():
        monkeypatch.setenv(key, str(value))
    for key in ("HUGGING_FACE_HUB_TOKEN", "HUGGINGFACE_CO_STAGING", "HF_OIDC_RESOURCE"):
        monkeypatch.delenv(key, raising=False)
    monkeypatch.chdir(tmp_path)
    yield server
    server.close()


@pytest.fixture
def pauses(monkeypatch):
    """Retries wait for no time, and leave here how long they would have."""
    waited = []
    monkeypatch.setattr(time, "sleep", waited.append)
    return waited


@pytest.fixture(scope="session")
def toy(export, tmp_path_factory):
    """`toy(seed, *overrides)` is an exported bundle. Do not change it."""
    from tests.pipeline.builders import CONFIG_DIR, save_checkpoint  # `hub` needs no PyTorch

    folder = tmp_path_factory.mktemp("toys")

    @functools.cache
    def make(seed=0, *overrides):
        path = folder / f"toy{seed}.pt"
        if not path.exists():
            save_checkpoint(path, seed)
        return export("model=toy", f"checkpoint={path}", *overrides, config_dir=CONFIG_DIR)

    return make


@pytest.fixture
def bundle(toy, tmp_path):
    """A copy that a test may damage, in ./onnx_exports."""
    return shutil.copytree(toy(), tmp_path / "onnx_exports" / "toy")


@pytest.fixture
def hosted(hub, toy):
    """A repository that holds the toy bundle."""
    return hub.create(REPO, contents(toy()))


@pytest.fixture
def call(capsys, caplog, pauses):
    """Run an entry point in this process. No output of any test may hold a secret."""

    def run(entry, *arguments):
        capsys.readouterr()
        status = 0
        try:
            entry([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        for secret in (TOKEN, READ_TOKEN, SIGNATURE):
            assert secret not in out + err + caplog.text
        errors = [line for line in err.splitlines() if line.startswith("error: ")]
        return SimpleNamespace(status=status, out=out, err=err, errors=errors)

    return run


@pytest.fixture
def command(call):
    return lambda *arguments: call(main, *arguments)


@pytest.fixture
def publish(call, bundle):
    from speechzoo_pipeline.cli import publish_main

    def run(*overrides, folder=bundle):
        place = [f"output_dir={folder.parent}", f"name={folder.name}"]
        return call(publish_main, *place, f"repo={REPO}", *overrides)

    return run
