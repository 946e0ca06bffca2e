"""Tests of the base install: nothing in this folder may need PyTorch, an extra or POSIX."""

from types import SimpleNamespace

import pytest

from speechzoo.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `speechzoo` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
