"""Other Python and Node environments, installed once and driven as subprocesses.

They are kept under ``$SPEECHZOO_TEST_ENVS`` (``build/envs`` by default), one folder for each set
of requirements. Delete a folder to pick up newer releases.
"""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RUNTIME = [ROOT / "src", ROOT / "weights_conversion"]  # first use runs the converters
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def run(*command, check=True, timeout=900, env=None, **options):
    """Run a command with `env` added to our variables. A failure shows what it printed."""
    # Packages are installed without bytecode. Unless it is kept, TensorFlow takes 20 s to import.
    ours_alone = ("PYTHONPATH", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE")
    variables = {k: v for k, v in os.environ.items() if k not in ours_alone}
    result = subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        env=variables | {"ORT_DISABLE_TELEMETRY": "1"} | (env or {}),
        **options,
    )
    if check and result.returncode:
        pytest.fail(
            f"{' '.join(result.args)[:500]} exited with {result.returncode}:\n"
            f"{result.stdout[-8000:]}\n{result.stderr[-8000:]}",
            pytrace=False,
        )
    return result


def program(*names):
    """The first of these programs on the PATH. A missing one fails the test: none is skipped."""
    for name in names:
        if path := shutil.which(name):
            return path
    pytest.fail(f"This test needs {names[0]} on the PATH.", pytrace=False)


@dataclass(frozen=True)
class Python:
    """A virtual environment. Its methods take the options of `run`."""

    folder: Path
    variables: dict = field(default_factory=dict)

    def command(self, name, *arguments, env=None, **options):
        """Run one of its installed commands."""
        variables = self.variables | (env or {})
        return run(self.folder / "bin" / name, *arguments, env=variables, **options)

    def python(self, *arguments, **options):
        return self.command("python", *arguments, **options)


def python_environment(*requirements, source=False, interpreter=sys.executable):
    """A virtual environment after `pip install *requirements`.

    A requirement that names a file, such as `dist/x.whl[export]`, is known by its contents.
    With `source`, the environment also has speechzoo's base dependencies and imports the runtime
    package from this checkout.
    """
    wanted = [*map(str, requirements), *(PROJECT["dependencies"] if source else [])]
    version = run(interpreter, "-c", "import sys; print(sys.version, sys.base_prefix)").stdout

    def install(folder):
        run(interpreter, "-m", "venv", folder)
        if wanted:
            quick = ["--quiet", "--no-compile", "--disable-pip-version-check"]
            Python(folder).python("-m", "pip", "install", *quick, *wanted, timeout=1800)

    folder = _cached("python", [version, *map(_identity, wanted)], install)
    return Python(folder, {"PYTHONPATH": os.pathsep.join(map(str, RUNTIME))} if source else {})


def node_environment(packages):
    """A folder whose `node_modules` holds `packages`, a mapping from names to versions."""

    def install(folder):
        folder.mkdir()
        (folder / "package.json").write_text(json.dumps({"dependencies": packages}))
        quiet = ["--no-audit", "--no-fund", "--no-package-lock", "--no-update-notifier"]
        run(program("npm"), "install", "--ignore-scripts", *quiet, cwd=folder)

    return _cached("node", sorted(packages.items()), install)


def _identity(requirement):
    name, _, extras = requirement.partition("[")
    path = Path(name)
    if not path.is_file():
        return requirement
    return [path.name, extras, hashlib.sha256(path.read_bytes()).hexdigest()]


def _cached(kind, key, install):
    """The folder for `key`. An install that was interrupted starts again."""
    cache = Path(os.environ.get("SPEECHZOO_TEST_ENVS") or ROOT / "build" / "envs").resolve()
    cache.mkdir(parents=True, exist_ok=True)
    text = json.dumps(key, indent=2)
    folder = cache / f"{kind}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    finished = folder / "installed.json"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            finished.write_text(text)
    return folder
