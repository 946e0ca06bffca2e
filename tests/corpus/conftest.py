from types import SimpleNamespace

import pytest

import speechzoo
from speechzoo.cli import main
from tests.corpus.builders import parse_csv


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    from tests.nisqa import builders

    return builders.checkpoint(tmp_path_factory.mktemp("checkpoint") / "mine.tar")


@pytest.fixture(scope="session")
def nisqa(export, checkpoint):
    return export("model=nisqa_custom", f"checkpoint={checkpoint}")


@pytest.fixture(scope="session")
def vad():
    return speechzoo.load("silero_vad").bundle.folder


@pytest.fixture(scope="session")
def stt(export, tmp_path_factory):
    from tests.silero_stt.builders import random_checkpoint

    return export(
        "model=silero_stt",
        f"checkpoint={random_checkpoint(tmp_path_factory.mktemp('stt') / 'a.jit')}",
    )


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in this process, from an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        return SimpleNamespace(out=out, err=err, rows=parse_csv(out))

    return run
