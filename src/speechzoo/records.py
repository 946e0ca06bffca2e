"""Typed records for data from outside: manifests, reports, recipes and settings.

Each is validated once, by msgspec, where it is read. The code behind that point trusts its types.
"""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

Json = dict[str, Any]
"""A JSON object that no record describes."""

_T = TypeVar("_T")


class Record(msgspec.Struct, frozen=True):
    """An immutable record. Reading one ignores unknown keys, which a later release may add."""


class Prose(str):
    """Text that a person typed into YAML, which may have read it as a number or a list."""


def read_record(data: object, kind: type[_T], key: str = "") -> _T:
    """Validate JSON values as `kind`. `key` says where they stand in their file.

    Raises:
        msgspec.ValidationError: Names the key that is missing or has the wrong type.
    """
    try:
        return msgspec.convert(data, kind, dec_hook=lambda custom, value: custom(value))
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        path = f"{key}{path.removesuffix('`')}".lstrip(".")
        raise msgspec.ValidationError(f"{problem} at `{path}`" if path else problem) from None


def to_builtins(value: object) -> Any:
    """Records as the dictionaries, lists and scalars that JSON holds."""
    return msgspec.to_builtins(value, enc_hook=_plain_text)


def plain(values: Mapping[str, object] | Record) -> Json:
    """The values as a manifest will hold them: tuples become lists, keys become text."""
    fields = to_builtins(values) if isinstance(values, Record) else dict(values)
    block: Json = json.loads(json.dumps(fields, allow_nan=False, default=to_builtins))
    return block


def _plain_text(value: object) -> str:
    if not isinstance(value, Prose):
        raise TypeError(f"JSON cannot hold {type(value).__name__}")
    return str(value)
