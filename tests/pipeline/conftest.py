import shutil
from types import SimpleNamespace

import pytest

from speechzoo_pipeline import cli
from tests.pipeline.builders import CONFIG_DIR, save_checkpoint


@pytest.fixture(scope="session")
def toy_checkpoint(tmp_path_factory):
    return save_checkpoint(tmp_path_factory.mktemp("toy") / "toy.pt")


@pytest.fixture(scope="session")
def toy_bundle(export, toy_checkpoint):
    return export("model=toy", f"checkpoint={toy_checkpoint}", config_dir=CONFIG_DIR)


@pytest.fixture
def bundle(toy_bundle, tmp_path):
    """A copy that a test may damage, where `run` looks for it."""
    return shutil.copytree(toy_bundle, tmp_path / "toy")


@pytest.fixture
def run(toy_checkpoint, tmp_path, capsys):
    """Call a script's entry point on the toy recipe, and give its status and output."""

    def call(step, *overrides):
        defaults = ["model=toy", f"checkpoint={toy_checkpoint}", f"output_dir={tmp_path}"]
        capsys.readouterr()
        status = 0
        try:
            getattr(cli, f"{step}_main")(["--config-dir", str(CONFIG_DIR), *defaults, *overrides])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call
