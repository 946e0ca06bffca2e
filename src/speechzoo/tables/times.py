"""Which columns of a list hold times, judged by their names, and the seconds in their cells."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from speechzoo.errors import InputError
from speechzoo.tables.cells import cell_text
from speechzoo.tables.items import Row

Times = tuple[float | None, float | None]
Role = Literal["start", "end", "duration"]
Unit = float | Literal["samples", "frames"]
"""How many of a column's numbers make a second, or what they count."""

_STARTS = ("start", "begin", "beg", "onset", "tmin", "xmin", "stime", "from", "t0", "offset")
_ENDS = ("end", "stop", "finish", "tmax", "xmax", "etime", "to", "until", "t1")
_DURATIONS = ("duration", "dur", "length", "len")
_MOMENTS = ("time", "timestamp", "position", "pos", "seek")  # Beside a duration, perhaps a start.
_BY_WEIGHT = (*_STARTS[:-1], *_ENDS, "offset", *_DURATIONS, *_MOMENTS)  # `end_offset` is an end.
_VAGUE = {"from", "to", "until", "t0", "t1", *_MOMENTS}
_UNITS: dict[str, Unit] = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1000.0),
    **dict.fromkeys(("minute", "minutes"), 1 / 60),
    **dict.fromkeys(("sample", "samples"), "samples"),
    **dict.fromkeys(("frame", "frames"), "frames"),
}
_FILLERS = {"time", "timestamp", "ts", "t", "in", "at"}
_OF_THE_ROW = {"seg", "segment", "utt", "utterance", "clip", "chunk", "audio", "window", "turn"}
_OF_SOMETHING_ELSE = {
    *("source", "src", "orig", "original", "input", "date", "day", "year", "utc", "dc", "freq"),
    *("hz", "char", "chars", "character", "text", "token", "byte", "line", "page", "answer"),
}
_GLUED = re.compile(r"\bt?(start|begin|beg|end|stop|dur)(time|sec|ms|)\b")
_TIME = re.compile(
    r"(?:(?:(?P<hours>\d+):)?(?P<minutes>\d+):)?"
    r"(?P<number>\d+[.,]?\d*(?:e[+-]?\d\d?)?|[.,]\d+) ?(?P<unit>ms|s|secs?|seconds)?",
    re.ASCII,
)
_DATE = re.compile(
    r"\d+[-/]\d+[-/]\d+|\d\d?\.\d\d?\.\d{4}|^\d{10}|[ap]m$"  # Ten digits count from 1970.
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
)


@dataclass(frozen=True)
class TimeColumn:
    """What a name such as `seg_start_ms` says: its role, its unit, and whose time it is."""

    name: str
    role: Role
    word: str = ""
    """The word that gives the role."""
    unit: Unit | None = None
    owner: frozenset[str] = frozenset()
    """The name's other words."""

    def seconds(self, row: Row, per_second: float) -> float | None:
        """A number of units, or `h:mm:ss.s`. None for an empty cell."""
        text = cell_text(row.get(self.name)).lower()[:40]
        if not text or (self.role == "end" and re.fullmatch(r"-1([.,]0+)?", text)):
            return None
        time = _TIME.fullmatch(text)
        if time and (time["minutes"] or time["unit"]):
            per_second = 1000 if time["unit"] == "ms" else 1
        if time is None or (per_second > 1 and re.search(r",\d{3}$", text)):
            raise InputError(
                "{column} is {text!r}. Write a plain number, or a time such as 1:01.5.",
                column=self.name,
                text=text,
            )
        minutes = 60 * int(time["hours"] or 0) + int(time["minutes"] or 0)
        return round(60 * minutes + float(time["number"].replace(",", ".")) / per_second, 9)


@dataclass(frozen=True)
class TimePair:
    """The columns that give one stretch. `end` may be a duration, and either may be missing."""

    start: TimeColumn | None
    end: TimeColumn | None
    is_certain: bool = True
    """Whether their names leave no doubt that they choose the row's audio."""

    @property
    def columns(self) -> list[TimeColumn]:
        return [column for column in (self.start, self.end) if column is not None]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def read(self, row: Row, start_unit: float, end_unit: float) -> Times:
        """The start and the end in seconds. An empty cell leaves that side open."""
        start = self.start.seconds(row, start_unit) if self.start else None
        end = self.end.seconds(row, end_unit) if self.end else None
        if self.start and self.end and self.end.role == "duration" and end is not None:
            is_open = end == 0 and self.start.word == "offset"  # NeMo's way to say "to the end".
            end = None if is_open else round((start or 0.0) + end, 9)
        return start, end

    def __str__(self) -> str:
        return ",".join(self.names)


@functools.lru_cache(maxsize=1024)
def time_column(name: str) -> TimeColumn | None:
    """None if the name is not one that a time would have."""
    words = words_of(name)
    word = next((w for w in _BY_WEIGHT if w in words), None)
    if word is None:
        return None
    role: Role = "end" if word in _ENDS else "duration" if word in _DURATIONS else "start"
    return TimeColumn(name, role, word, unit_of(name), words - {word, *_FILLERS, *_UNITS})


def is_time_heading(name: str) -> bool:
    """Whether a column of this name, beside a `duration`, would be read as part of a stretch."""
    column = time_column(name)
    if column is None or column.role == "duration":
        return name.casefold() in ("duration", "dur")
    return bool(find_pairs([column, TimeColumn("", "duration", "duration")], frozenset()))


def unit_of(name: str) -> Unit | None:
    return next((unit for word, unit in _UNITS.items() if word in words_of(name)), None)


@functools.lru_cache(maxsize=1024)
def words_of(name: str) -> frozenset[str]:
    """`startTime (ms)` and `starttime_ms` both have start, time and ms."""
    name = re.sub(r"(hh:)?(mm:)?ss\.ms(ec)?$", "seconds", name)  # As ELAN heads its columns.
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).casefold()
    return frozenset(_GLUED.sub(r"\1 \2", spaced).split())


def may_be_time(cell: object) -> bool:
    """False for a date, a word or a list. A time that we cannot read is still one."""
    text = cell_text(cell).lower()
    return bool(re.match(r"(pt|[+-]?[.,]?)\d|-?(nan|inf)$", text)) and not _DATE.search(text)


def are_times_of_a_spreadsheet(cells: Iterable[object]) -> bool:
    """It turns 0:02 into 12:02:00 AM, and 0:00:02.4 into 12:00:02 AM, which cannot be undone."""
    texts = [text.lower() for text in map(cell_text, cells) if text]
    early = [text for text in texts if re.fullmatch(r"\d+:[\d:.,]+\s?am", text)]
    return any(text.startswith("12:") or len(early) == len(texts) for text in early)


def find_pairs(columns: Iterable[TimeColumn], own_words: frozenset[str]) -> list[TimePair]:
    """Match each start with its end or duration. A half that is left over is a pair only alone.

    Args:
        own_words: Words that mark a time as the row's audio's, beside the usual ones.
    """
    familiar = _OF_THE_ROW | own_words
    left = [column for column in columns if not (column.owner - own_words) & _OF_SOMETHING_ELSE]
    order = (*_STARTS, *_MOMENTS)
    starts = sorted((c for c in left if c.role == "start"), key=lambda c: order.index(c.word))
    pairs: list[TimePair] = []
    for start in starts:
        is_familiar = start.owner <= familiar and start.word not in _MOMENTS
        if start not in left:  # An offset that ends an onset.
            continue
        end = _end_of(start, left)
        if end is None and (is_familiar or not (pairs or _is_far_fetched(start))):
            end = _duration_of(start, left)
        if end is not None:
            pairs.append(TimePair(start, end, is_familiar))
            left = [c for c in left if c.name not in (start.name, end.name) or c.role == "duration"]
    halves = [c for c in left if c.owner <= familiar and c.word not in _VAGUE]
    first = next((column for column in halves if column.role == "start"), None)
    last = next((column for column in halves if column.role == "end"), None)
    return pairs or ([TimePair(first, last, is_certain=False)] if first or last else [])


def stated_times(row: Row) -> Times:
    """The last times that a row of results states, which tell it from its file's other rows."""
    columns = [c for name, cell in row.items() if (c := time_column(name)) and may_be_time(cell)]
    pairs = [pair for pair in find_pairs(columns, frozenset()) if pair.start]
    if not pairs:
        return None, None
    pair = max(pairs, key=lambda pair: columns.index(pair.columns[0]))
    units = [column.unit if isinstance(column.unit, float) else 1 for column in pair.columns]
    try:
        return pair.read(row, units[0], units[-1])
    except InputError:
        return None, None


def _is_far_fetched(start: TimeColumn) -> bool:
    """As `response_time`, `pitch_offset` and `from_user` are, for the start of a stretch."""
    return bool(start.owner) and start.word in (*_VAGUE, "offset")


def _end_of(start: TimeColumn, columns: list[TimeColumn]) -> TimeColumn | None:
    """Among several, the one that is named in the same style, and then the next to the right."""
    if start.word in _MOMENTS:
        return None
    ends = [
        TimeColumn(column.name, "end", column.word, column.unit)
        for column in columns[columns.index(start) :] + columns
        if column.owner == start.owner
        and (column.role == "end" or (start.word, column.word) == ("onset", "offset"))
    ]
    style = words_of(start.name) - {start.word}
    return min(ends, key=lambda end: words_of(end.name) - {end.word} != style, default=None)


def _duration_of(start: TimeColumn, columns: list[TimeColumn]) -> TimeColumn | None:
    durations = [c for c in columns if c.role == "duration" and c.owner <= start.owner]
    return max(durations, key=lambda c: (len(c.owner), -_DURATIONS.index(c.word)), default=None)
