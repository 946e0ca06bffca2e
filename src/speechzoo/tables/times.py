"""The columns of a list that choose a stretch of each recording."""

import dataclasses
import functools
import re
from dataclasses import dataclass

from speechzoo.errors import InputError
from speechzoo.notices import warn
from speechzoo.tables.cells import clean
from speechzoo.tables.delimited import key
from speechzoo.tables.items import Item, Row

_COLUMN = re.compile(
    r"(?P<role>start|begin|onset|offset|end|stop|duration|dur)_?(?:time)?"
    r"_?[(\[]?(?P<unit>s|secs?|seconds|ms)?[)\]]?"
)
_SECONDS = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+[.,]?\d*(?:e[+-]?\d\d?)?|[.,]\d+) ?s?", re.ASCII)


@dataclass(frozen=True)
class TimeColumns:
    """The names of a row's columns of times. Any may be missing."""

    start: str | None
    end: str | None
    duration: str | None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.start, self.end or self.duration) if name is not None]

    def read(self, row: Row) -> tuple[float | None, float | None]:
        """The start and the end in seconds. An empty cell leaves that side open.

        Raises:
            InputError: A cell is no time, or the end is not after the start.
        """
        start, end = _seconds(row, self.start), _seconds(row, self.end)
        if self.end is None and (duration := _seconds(row, self.duration)) is not None:
            end = round((start or 0.0) + duration, 9)
        if end is not None and end <= (start or 0.0):
            raise InputError(f"the end ({end:g} s) is not after the start ({start or 0:g} s).")
        return start, end


class Segmenter:
    """Limits one list's items to the times in their cells, or says once that it does not."""

    def __init__(self, name: str, *, enabled: bool) -> None:
        self._name = name
        self._enabled = enabled
        self._has_warned = False

    def apply(self, item: Item, where: str) -> Item:
        columns = time_columns(tuple(item.cells))
        if self._enabled:
            try:
                start, end = columns.read(item.cells)
            except InputError as error:
                return dataclasses.replace(item, error=f"{where}: {error}")
            return dataclasses.replace(item, start=start, end=end)
        if (columns.start or columns.end) and not self._has_warned:
            self._has_warned = True
            warn(
                f"{self._name} has times ({' and '.join(columns.names)}), which are ignored "
                "without `segments`: each row's result is for its whole file."
            )
        return item


@functools.lru_cache(maxsize=64)
def time_columns(columns: tuple[str, ...]) -> TimeColumns:
    named = {match["role"]: c for c in reversed(columns) if (match := _COLUMN.fullmatch(key(c)))}
    if "onset" in named and "offset" in named:  # As phoneticians call a start and an end.
        named.setdefault("end", named.pop("offset"))

    def first(*roles: str) -> str | None:
        return next((named[role] for role in roles if role in named), None)

    start = first("start", "begin", "onset", "offset")
    return TimeColumns(start, first("end", "stop"), first("duration", "dur"))


def _seconds(row: Row, column: str | None) -> float | None:
    """Seconds as a number or as `h:mm:ss.s`; milliseconds if the column's name says so."""
    cell = None if column is None else row[column]
    text = "" if cell is None else clean(str(cell)).lower()
    if column is None or not text:
        return None
    match = _SECONDS.fullmatch(text[:40])
    if match is None:
        raise InputError(f"{column} is {text[:40]!r}. Write seconds, as in 61.5 or 1:01.5.")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    if re.search(r"ms[)\]]?$", key(column)):
        seconds /= 1000
    return round(3600 * hours + 60 * minutes + seconds, 9)
