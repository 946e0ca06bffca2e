"""Programs keep working: every released name, argument, flag and Hydra key still resolves."""

import ast
import inspect
import pkgutil

import pytest

from tests import surface

# Only a reference module or a probes module is named by these, and `public_api.txt` omits them.
RELEASED_TARGETS = [
    *(f"probes.{family}.probes" for family in ("nisqa", "silero_vad", "silero_stt")),
    *(f"probes.{family}.probes" for family in ("vocos", "stanza")),
    *(f"reference.{family}.Reference" for family in ("nisqa", "silero_vad", "silero_stt")),
    *(f"reference.{family}.Reference" for family in ("vocos", "stanza")),
]


@pytest.fixture(scope="module")
def lines(releases):
    texts = [(release / "public_api.txt").read_text("utf-8") for release in releases]
    return sorted({line for text in texts for line in text.splitlines()})


def parameters(arguments):
    """The parameters of `"(a, b=1)"`. A default is kept as the text that spells it."""
    tree = ast.parse(f"lambda {arguments[1:-1]}: 0", mode="eval")
    declared = tree.body.args
    for defaults in (declared.defaults, declared.kw_defaults):
        defaults[:] = [value and ast.Constant(ast.unparse(value)) for value in defaults]
    function = eval(compile(ast.fix_missing_locations(tree), "<signature>", "eval"))
    return inspect.signature(function).parameters


def accepts_the_same_calls(released, current):
    """Each released parameter keeps its name, place and default; a new one is optional."""
    old, new = parameters(released), parameters(current)
    positional = [name for name, p in old.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    still_positional = [name for name, p in new.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    if still_positional[: len(positional)] != positional or not old.keys() <= new.keys():
        return False
    if any(p.default is not p.empty and p.default != new[name].default for name, p in old.items()):
        return False
    added = [p for name, p in new.items() if name not in old]
    return all(
        p.default is not p.empty or p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in added
    )


@pytest.mark.parametrize(
    ("current", "accepted"),
    [
        ("(a, b=1, *, c=None, d=2)", True),
        ("(a=0, b=1, d=2, *, c=None)", True),
        ("(b, a=1, *, c=None)", False),
        ("(a, b=2, *, c=None)", False),
        ("(a, *, b=1, c=None)", False),
        ("(a, b=1)", False),
        ("(a, b=1, *, c=None, d)", False),
    ],
)
def test_the_comparison_of_signatures(current, accepted):
    assert accepts_the_same_calls("(a, b=1, *, c=None)", current) == accepted


def resolves(name):
    try:
        pkgutil.resolve_name(name)
    except AttributeError:
        owner, _, field = name.rpartition(".")
        owner = pkgutil.resolve_name(owner)
        return any(field in getattr(base, "__annotations__", {}) for base in owner.__mro__)
    return True


def test_python_names_take_the_released_arguments(lines):
    current = dict(map(surface.split_signature, surface.python_names()))
    released = dict(surface.split_signature(line) for line in lines if ": " not in line)
    assert len(released) > 200
    assert not released.keys() - current.keys()
    for name, arguments in released.items():
        assert bool(arguments) == bool(current[name]), name
        assert not arguments or accepts_the_same_calls(arguments, current[name]), name


def test_python_names_can_be_imported(lines):
    """TensorFlow's are imported by the integration tests, which have it."""
    names = [surface.split_signature(line)[0] for line in lines if ": " not in line]
    assert [n for n in names if not n.startswith("speechzoo.tensorflow") and not resolves(n)] == []


def test_commands_flags_extras_and_keys_exist(lines):
    kinds = ("command: ", "installed: ", "extra: ", "script: ", "key: ")
    released = {line for line in lines if line.startswith(kinds)}
    assert len(released) > 200
    assert not released - {*surface.flags(), *surface.scripts(), *surface.hydra_keys()}


def test_recipes_keep_their_keys_and_targets(lines):
    for line in (line for line in lines if line.startswith("recipe: ")):
        _, place, words = line.split(": ")
        name, _, part = place.partition(".")
        block, keys = surface.recipe_block(name), words.split()
        if part:
            block, target = block[part], pkgutil.resolve_name(keys.pop(0))
            assert target is pkgutil.resolve_name(block["_target_"]), line
            inspect.signature(target).bind_partial(**dict.fromkeys(keys))
        assert set(keys) <= block.keys(), line


@pytest.mark.parametrize("target", RELEASED_TARGETS)
def test_a_released_recipe_finds_its_reference_and_probes(target):
    assert callable(pkgutil.resolve_name(f"speechzoo_conversion.{target}"))
