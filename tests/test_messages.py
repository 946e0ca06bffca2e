"""Errors are data: a user's text is never taken for an option, and only commands name flags."""

import ast
import pickle
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechzoo import AudioError, DownloadError, MissingExtraError
from speechzoo.messages import Message

ROOT = Path(__file__).parents[1]
SOURCES = sorted([*ROOT.glob("src/**/*.py"), *ROOT.glob("weights_conversion/**/*.py")])
TAKES_A_MESSAGE = re.compile(r"warn|Message|(?!Value|Type|Key|Attribute|Validation)\w+Error")
FLAGS = {"output": "--output", "channel": "--channel"}


@given(st.text("`{}[]!:.output", max_size=20) | st.just("`output`.wav"))
def test_a_path_is_never_reworded(path):
    inner = Message("{path} needs a `channel`.", path=path, option="channel")
    outer = Message("Item {index}: {cause}", index=3, cause=inner)
    assert outer == f"Item 3: {path} needs a `channel`."
    assert outer.worded(FLAGS) == f"Item 3: {path} needs a --channel."
    assert Message(path).worded(FLAGS) == path


@pytest.mark.parametrize("kind", [AudioError, DownloadError, MissingExtraError])
def test_an_error_keeps_its_fields_in_another_process(kind):
    sent = kind("{path} needs a `channel`.", path=Path("a.wav"), option="channel")
    error = pickle.loads(pickle.dumps(sent))
    assert (type(error), error.path, error.option) == (kind, "a.wav", "channel")
    assert str(error) == "a.wav needs a `channel`."
    assert error.message.worded(FLAGS) == "a.wav needs a --channel."


def faults(call):
    """What is wrong with one call that makes a message."""
    text, fields = call.args[0], {keyword.arg for keyword in call.keywords}
    parts = text.values if isinstance(text, ast.JoinedStr) else [text]
    ours = "".join(str(part.value) for part in parts if isinstance(part, ast.Constant))
    if fields and isinstance(text, ast.JoinedStr):
        yield "is a template, so it must not be an f-string"
    if not fields and re.search(r"`\w+`", ours):
        yield "names an option, so it needs fields"
    if fields and None not in fields and set(re.findall(r"(?<!\{)\{(\w+)", ours)) - fields:
        yield "lacks a field"


def test_every_message_is_final_or_a_whole_template():
    found, checked = [], 0
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            is_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args
            if is_call and TAKES_A_MESSAGE.fullmatch(node.func.id):
                checked += 1
                found += [f"{path.relative_to(ROOT)}:{node.lineno} {f}" for f in faults(node)]
    assert checked > 300
    assert found == []
