"""The rows of a list in JSON: an object on each line, an array, or an object with ids for keys."""

import json
import re
from collections.abc import Callable, Iterable, Iterator

from speechzoo.errors import InputError
from speechzoo.messages import Message
from speechzoo.tables.cells import Line, at_line, clean
from speechzoo.tables.header import Expected, is_remark
from speechzoo.tables.items import Row

JsonRows = Iterator[tuple[int, Row | Message]]
"""Each row, or why it cannot be read, after its number."""

_JSON_START = re.compile(r'\{\s*("|$)|\[\s*(\{|"|\]?$)')
_KEYED_OBJECT = re.compile(r'\{\s*"([^"]*)"\s*:\s*\{')


def is_json_document(sample: list[Line], expected: Expected) -> bool:
    """Whether the file is one array, one indented row, or one object with a row under each id."""
    texts = _texts(sample)
    if texts and texts[0].startswith("["):
        return _JSON_START.match(texts[0]) is not None
    start = _KEYED_OBJECT.match(" ".join(text[:1000] for text in texts[:4]))
    if start is None:
        return texts[:1] == ["{"]
    if expected.is_heading(start[1]):
        return False
    try:
        first_line = json.loads(texts[0])
    except (ValueError, RecursionError):
        return True
    return len(texts) == 1 and all(isinstance(row, dict) for row in first_line.values())


def is_json_lines(sample: list[Line], name: str) -> bool:
    """The first line decides, unless the file is named as JSON: then that line may be damaged."""
    is_named_so = re.search(r"\.(nd)?jsonl?(\.gz)?$", name.lower())
    texts = _texts(sample)
    return any(_JSON_START.match(text) for text in (texts if is_named_so else texts[:1]))


def document_rows(lines: Iterable[Line], name: str) -> JsonRows:
    text = "".join("\n" if is_remark(line.text) else line.text for line in lines)
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(at_line(name, getattr(error, "lineno", 1), _not_json(error))) from None
    if isinstance(values, dict) and not any(isinstance(row, dict) for row in values.values()):
        values = [values]
    elif isinstance(values, dict):  # as in SpeechBrain
        values = [
            {"id": key} | row if isinstance(row, dict) else None for key, row in values.items()
        ]
    for number, value in enumerate(values, 1):
        yield number, _row({"path": value} if isinstance(value, str) else value, name, number)


def line_rows(lines: Iterable[Line], name: str, skip: Callable[[int, str, str], None]) -> JsonRows:
    """`skip` is told the number and the text of each comment, and the reason."""
    for line in lines:
        if line.problem:
            yield line.number, at_line(name, line.number, line.problem)
        elif not is_remark(line.text):
            try:
                yield line.number, _row(json.loads(clean(line.text)), name, line.number)
            except (ValueError, RecursionError) as error:
                problem = f"{_not_json(error)}. JSON Lines needs one whole object on each line"
                yield line.number, at_line(name, line.number, problem)
        elif clean(line.text):
            skip(line.number, line.text, "is taken for a comment")


def _texts(sample: list[Line]) -> list[str]:
    return [clean(line.text) for line in sample if not is_remark(line.text)]


def _row(value: object, name: str, number: int) -> Row | Message:
    if not isinstance(value, dict):
        return Message(
            "{path}, entry {number} is not a JSON object. Make it one.", path=name, number=number
        )
    return {clean(column): cell for column, cell in value.items()}


def _not_json(error: Exception) -> str:
    reason = getattr(error, "msg", "too deep or too long")
    return f"is not valid JSON ({reason})"
