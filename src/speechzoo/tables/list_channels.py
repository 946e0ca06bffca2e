"""The channel that each row of a list stands for, if its column `channel` is about the audio."""

import dataclasses
import re
from collections.abc import Callable, Sequence

from speechzoo.errors import InputError
from speechzoo.tables.cells import cell_text
from speechzoo.tables.delimited import key
from speechzoo.tables.extent import Extents
from speechzoo.tables.formulas import are_results
from speechzoo.tables.items import Item

_HEADING = re.compile(r"(audio_)?(channel|chan)_?(id|idx|index|no|num|number|label|tag|selector)?")
_SIDES = {"a": 0, "l": 0, "left": 0, "b": 1, "r": 1, "right": 1}
_ALL_CHANNELS = ("", "nan", "mix", "average", "both", "all", "mono", "stereo")

_Choice = tuple[int, ...] | None
_Meaning = Callable[[str, int], _Choice]
"""From a cell and its file's number of channels: one channel, none, or None if it cannot be."""


def _from_zero(cell: str, count: int) -> _Choice:
    if cell in _SIDES:
        return (_SIDES[cell],) if count == 2 else None
    return (int(cell),) if cell.isdecimal() and int(cell) < count else None


def _a_count(cell: str, count: int) -> _Choice:
    return () if cell == str(count) else None


def _from_one(cell: str, count: int) -> _Choice:
    return (int(cell) - 1,) if cell.isdecimal() and 1 <= int(cell) <= count else None


def _something_else(cell: str, count: int) -> _Choice:
    """Such as a broadcaster's name or number."""
    return () if _from_zero(cell, count) is None else None


class ListChannels:
    """Limits one list's items to the channels in their cells. A mono file is always taken whole.

    A column has the first meaning that fits all its rows. If none does, the run stops.
    """

    def __init__(self, name: str, first: Sequence[Item], extents: Extents) -> None:
        self._name = name
        self._extents = extents
        self._meanings: dict[str, list[_Meaning]] = {}
        for item in first:
            for column in _channel_columns(item):
                self._choice(item, column, commit=False)

    def apply(self, item: Item) -> Item:
        for column in _channel_columns(item):
            if channels := self._choice(item, column, commit=True):
                return dataclasses.replace(item, channels=channels)
        return item

    def _choice(self, item: Item, column: str, *, commit: bool) -> _Choice:
        cell = cell_text(item.cells[column]).lower().strip("[]").removesuffix(".0")[:40]
        cell = re.sub(r"^(ch|channel)?[ _]?0*(?=\d+$)", "", cell)
        if item.error or cell in _ALL_CHANNELS:
            return None
        meanings = self._meanings.setdefault(
            column, [_from_zero, _a_count, _from_one, _something_else]
        )
        count = 2
        if cell.isdecimal() or cell in _SIDES:
            extent = self._extents.of(item)
            if extent is None:  # Saved results tell their rows apart even without the audio.
                return meanings[0](cell, count)
            count = extent.channels
        if count == 1:
            return None
        meanings[:] = [meaning for meaning in meanings if meaning(cell, count) is not None]
        if not meanings:
            raise InputError(
                "It is ambiguous what {column} means in {path}: it is {cell!r} for {file}, unlike "
                "in the rows above. Number the channels from 0, rename the column, or choose one "
                "`channel` for all rows.",
                column=column,
                path=self._name,
                cell=cell_text(item.cells[column]),
                file=item.path,
                option="channel",
            )
        if commit:
            del meanings[1:]
        return meanings[0](cell, count)


def _channel_columns(item: Item) -> list[str]:
    """In our results, a channel that the input chose has moved to `input_channel`."""
    columns = [name for name in item.cells if "chan" in name.lower()]
    own = [name for name in columns if _HEADING.fullmatch(key(name))]
    moved = [name for name in columns if re.fullmatch(r"(input_)+channel", key(name))]
    return own + moved if are_results(item.cells) else own
