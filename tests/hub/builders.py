"""Changed copies of bundles, and ways to run what a card shows."""

import contextlib
import io
import json
import re

from speechzoo.bundle.manifest import FileInfo
from speechzoo.records import to_builtins

REPO = "someone/toy"


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@contextlib.contextmanager
def editing(folder, name="manifest.json"):
    """Change a JSON file of a bundle. The manifest gets the new hash of any other."""
    path = folder / name
    data = json.loads(path.read_bytes())
    yield data
    path.write_text(json.dumps(data), "utf-8")
    if name != "manifest.json":
        relist(folder, name)


def relist(folder, name):
    with editing(folder) as manifest:
        manifest["files"][name] = to_builtins(FileInfo.of(folder / name))


def run_snippets(card):
    """Each Python block's variables, with what it printed under `stdout`."""
    results = []
    for code in re.findall(r"^```python\n(.*?)^```$", card, re.DOTALL | re.MULTILINE):
        names = {}
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        results.append(names | {"stdout": printed.getvalue()})
    return results
