"""The public surface as lines of text. To record an addition:

python -m tests.surface > tests/public_api.txt
"""

import ast
import contextlib
import copy
import functools
import io
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE_ROOTS = [ROOT / name for name in ("src", "models", "weights_conversion")]
PUBLIC_MODULES = [
    "speechzoo",
    "speechzoo.audio",
    "speechzoo.probes",
    "speechzoo.records",
    "speechzoo.subtitles",
    "speechzoo.tasks",
    "speechzoo.tasks.generic",
    "speechzoo.tasks.nisqa",
    "speechzoo.tasks.silero_stt",
    "speechzoo.tasks.silero_vad",
    "speechzoo.tasks.stanza",
    "speechzoo.tasks.transcription",
    "speechzoo.tasks.vocos",
    "speechzoo.tasks.wav2vec2",
    "speechzoo.tensorflow",
    "speechzoo_conversion.base",
    "speechzoo_conversion.mapping",
    "speechzoo_conversion.sources",
    "speechzoo_conversion.torch_files",
    "speechzoo_models",
    "speechzoo_models.layers",
    "speechzoo_pipeline.graphs",
]


@functools.cache
def _parse(module):
    """Read, not imported: one of these modules needs TensorFlow."""
    stem = module.replace(".", "/")
    paths = [root / name for root in SOURCE_ROOTS for name in (f"{stem}.py", f"{stem}/__init__.py")]
    return ast.parse(next(path for path in paths if path.exists()).read_text("utf-8"))


def _definition(module, name):
    """The module that defines a name, and its definition there."""
    tree = _parse(module)
    for node in reversed(tree.body):  # the last of several overloads is the real one
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            return module, node
    for node in ast.walk(tree):
        imports_it = isinstance(node, ast.ImportFrom) and name in [a.name for a in node.names]
        if imports_it and node.module.startswith("speechzoo"):
            return _definition(node.module, name)
    return module, None


def _signature(function):
    arguments = copy.deepcopy(function.args)
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    is_property = any("property" in ast.unparse(item) for item in function.decorator_list)
    return "" if is_property else f"({ast.unparse(arguments)})"


def _members(module, node):
    """A class's methods and fields, with those that it inherits from our own classes."""
    for base in node.bases:
        base_module, definition = _definition(module, ast.unparse(base))
        if isinstance(definition, ast.ClassDef):
            yield from _members(base_module, definition)
    for item in node.body:
        if isinstance(item, ast.FunctionDef):
            yield item.name, _signature(item)
        elif isinstance(item, ast.AnnAssign):
            yield item.target.id, ""


def python_names():
    for module in PUBLIC_MODULES:
        assigned = [node for node in _parse(module).body if isinstance(node, ast.Assign)]
        [names] = [node.value for node in assigned if ast.unparse(node.targets[0]) == "__all__"]
        for name in ast.literal_eval(names):
            home, node = _definition(module, name)
            yield f"{module}.{name}{_signature(node) if isinstance(node, ast.FunctionDef) else ''}"
            if isinstance(node, ast.ClassDef) and module != "speechzoo":
                for member, rest in dict(_members(home, node)).items():
                    if not member.startswith("_") or member == "__init__":
                        yield f"{module}.{name}.{member}{rest}"


def split_signature(line):
    """`"a.b(c)"` gives `("a.b", "(c)")`."""
    name, bracket, arguments = line.partition("(")
    return name, bracket + arguments


def flags():
    from typer.main import get_command

    from speechzoo.cli import build_app

    for name, command in get_command(build_app()).commands.items():
        options = sorted(
            o for p in command.params for o in (*p.opts, *p.secondary_opts) if o[0] == "-"
        )
        yield from (f"command: speechzoo {name} {option}".strip() for option in ["", *options])


def scripts():
    """The installed commands, and the flags of those that argparse serves."""
    from speechzoo_pipeline.cli import export_main, publish_main, verify_main
    from speechzoo_pipeline.release import release_main

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    yield from (f"installed: {name}" for name in project["scripts"])
    yield from (f"extra: {name}" for name in project["optional-dependencies"] if name != "dev")
    for main in (export_main, verify_main, publish_main, release_main):
        with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
            main(["--help"])
        found = re.findall(r"(?:^  |, )(--?[a-z][a-z-]*)", text.getvalue(), re.MULTILINE)
        script = f"scripts/{main.__name__.removesuffix('_main')}.py"
        yield from (f"script: {script} {flag}" for flag in sorted(set(found)))


@functools.cache
def recipe_block(name):
    """A recipe's `model` block, as Hydra resolves it."""
    from speechzoo_pipeline.recipes import compose_jobs

    return compose_jobs([f"model={name}"])[0].config["model"]


def hydra_keys():
    from speechzoo_pipeline.recipes import compose_jobs, recipe_names

    def keys(block):
        return " ".join(sorted(key for key in block if key != "_target_"))

    yield from (f"key: {key}" for key in compose_jobs([])[0].options)
    for name in recipe_names():
        recipe = recipe_block(name)
        yield f"recipe: {name}: {keys(recipe)}"
        for part in ("converter", "network"):
            yield f"recipe: {name}.{part}: {recipe[part]['_target_']} {keys(recipe[part])}".strip()


def surface():
    return [*python_names(), *flags(), *scripts(), *hydra_keys()]


if __name__ == "__main__":
    print("\n".join(surface()))
