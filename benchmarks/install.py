"""The size of the base install, beside that of PyTorch alone."""

import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness import Bench, Result


def _megabytes(folder: Path) -> float:
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return sum(path.stat().st_size for path in files) / 1e6


def run(bench: Bench) -> Iterator[Result]:
    folder = bench.scratch / "venv"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    project = Path(__file__).parent.parent
    subprocess.run([folder / "bin/pip", "install", "--quiet", project], check=True)
    torch = find_spec("torch")
    assert torch is not None and torch.origin is not None
    yield Result(
        section="other",
        work="Install size: a new virtual environment after `pip install .`",
        ours=_megabytes(folder),
        peer="the torch package alone",
        theirs=_megabytes(Path(torch.origin).parent),
        unit="MB",
        at_most=300,
    )
