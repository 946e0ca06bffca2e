"""The stretch that each row of a list stands for: read with certainty, or the run stops."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from speechzoo.errors import InputError
from speechzoo.messages import Message
from speechzoo.tables.cells import cell_text
from speechzoo.tables.delimited import find_column, key
from speechzoo.tables.extent import Extents
from speechzoo.tables.formulas import are_results
from speechzoo.tables.items import Item, Row
from speechzoo.tables.lists import ListOptions
from speechzoo.tables.times import (
    TimeColumn,
    TimePair,
    are_times_of_a_spreadsheet,
    find_pairs,
    may_be_time,
    time_column,
    unit_of,
    words_of,
)
from speechzoo.tables.unnamed_times import find_unnamed_times

_SAME_SECONDS = 0.1
"""Lists round their times, and codecs pad their clips."""
_PER_SECOND = (1000, 8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000)
_RATE_COLUMNS = ("sample_rate", "sampling_rate", "samplerate", "sr", "fs")


class _Span(NamedTuple):
    start: float | None
    end: float | None

    @property
    def bounds(self) -> tuple[float, float]:
        return self.start or 0.0, math.inf if self.end is None else self.end

    @property
    def seconds(self) -> float:
        return self.bounds[1] - self.bounds[0]

    def is_near(self, other: "_Span") -> bool:
        pairs = zip(self.bounds, other.bounds, strict=True)
        return all(math.isclose(a, b, abs_tol=_SAME_SECONDS) for a, b in pairs)


class _UncertainTimesError(InputError):
    """The list is at fault, and not one row."""


class ListTimes:
    """Limits one list's items to the times in their cells.

    Args:
        first: The list's first items, by which its columns are judged.
        used: Gains the pairs of columns that cut an item, as `start,end`.
        path_column: The name of the column that gave the items' paths.
    """

    def __init__(
        self,
        name: str,
        first: Sequence[Item],
        options: ListOptions,
        extents: Extents,
        used: set[str],
        path_column: str = "",
    ) -> None:
        self._used = used
        self._name = name
        self._first = first
        self._options = options
        self._extents = extents
        self._path_column = path_column
        self._columns = dict.fromkeys(column for item in first for column in item.cells)
        self._is_results = are_results(self._columns)
        self._pairs: list[TimePair] = []
        self._per_second: dict[TimePair, float | None] = {}
        if first:
            self._judge(first)

    def apply(self, item: Item) -> Item:
        if item.error:
            return item
        if new := [column for column in item.cells if column not in self._columns]:
            self._columns |= dict.fromkeys(new)  # In JSON, any row may bring further columns.
            self._judge([*self._first, item])
        try:
            return self._cut(item)
        except _UncertainTimesError:
            raise
        except InputError as error:
            place = item.path if item.line is None else f"{self._name}, line {item.line}"
            problem = Message("{place}: {why}", place=place, why=error.message, path=item.path)
            return dataclasses.replace(item, error=problem)

    def _judge(self, items: Sequence[Item]) -> None:
        """Find the pairs of columns, and the unit of each."""
        named = [column for name in self._columns if (column := time_column(name))]
        if self._options.times is not None:
            self._pairs = [self._named_pair(*self._options.times)]
        elif self._options.segments and self._path_column and not named:
            raise InputError(
                "`segments` needs the columns start and end, or offset and duration, and {path} "
                "has neither. Name its columns of times with `times`.",
                path=self._name,
                option="times",
            )
        else:
            columns = [column for column in named if _holds_times(column, items)]
            own_words = words_of(self._path_column)
            if self._is_results and "start" in self._columns:  # It displaced the input's own.
                own_words |= {"input"}
            self._pairs = find_pairs(columns, own_words)
            if not self._pairs:
                self._check_no_times(find_pairs(named, own_words), items)
        if self._is_results:  # Our own times come last, and lie within those of the input.
            places = list(self._columns)
            self._pairs.sort(key=lambda pair: places.index(pair.columns[0].name), reverse=True)
        for pair in self._pairs:
            if pair not in self._per_second:
                self._per_second[pair] = self._implied_unit(pair, named, items)
                self._check_unit(pair, items)

    def _check_no_times(self, by_name: Sequence[TimePair], items: Sequence[Item]) -> None:
        """Before whole files are taken, rule out times that cannot be read."""
        for pair in by_name:
            if are_times_of_a_spreadsheet([item.cells.get(pair.names[0]) for item in items]):
                reason = "as times of day, which a spreadsheet makes of them. Give them in seconds"
                raise self._uncertain(pair.names, reason)
        if unnamed := find_unnamed_times(items, self._extents):
            raise self._uncertain(unnamed, "no start or end is named there")

    def _named_pair(self, start_name: str, end_name: str) -> TimePair:
        start, end = (find_column(self._columns, n, self._name) for n in (start_name, end_name))
        if start is None or end is None:
            raise InputError(
                "{path} has no column {missing!r}, which `times` names. It has: {columns}.",
                path=self._name,
                missing=end_name if start else start_name,
                columns=", ".join(filter(None, [self._path_column, *self._columns])),
                option="times",
            )
        first, last = time_column(start), time_column(end)
        is_duration = last is not None and last.role == "duration"
        return TimePair(
            TimeColumn(start, "start", first.word if first else "", unit_of(start)),
            TimeColumn(end, "duration" if is_duration else "end", unit=unit_of(end)),
        )

    def _implied_unit(
        self, pair: TimePair, named: Sequence[TimeColumn], items: Sequence[Item]
    ) -> float | None:
        """A duration in seconds beside a start and an end shows how many of them make a second."""
        if pair.start is None or pair.end is None or pair.end.role != "end":
            return None
        for duration in (column for column in named if column.role == "duration"):
            unit = duration.unit if isinstance(duration.unit, float) else 1.0
            try:
                counts = [_Span(*pair.read(item.cells, 1, 1)).seconds for item in items]
                lengths = [duration.seconds(item.cells, unit) for item in items]
            except InputError:
                continue
            rows = zip(counts, lengths, strict=True)
            known = [(count, seconds) for count, seconds in rows if seconds and count < math.inf]
            for rate in _PER_SECOND if known else ():
                if all(math.isclose(n / rate, s, rel_tol=0.02, abs_tol=0.006) for n, s in known):
                    return rate
        return None

    def _check_unit(self, pair: TimePair, items: Sequence[Item]) -> None:
        """Whole numbers with no unit that lie far beyond their recordings are not seconds."""
        if self._per_second[pair] or all(column.unit for column in pair.columns):
            return
        stated = [item for item in items if self._states(pair, item.cells)]
        cells = (cell_text(item.cells.get(c.name)) for item in stated for c in pair.columns)
        if not all(cell.removesuffix(".0").isdecimal() for cell in cells if cell):
            return
        beyond = sum(self._is_far_beyond(pair, item) for item in stated)
        if not beyond or 2 * beyond < len(stated):
            return
        if str(pair) == "start,stop" and "ID" in self._columns:  # SpeechBrain's own columns.
            start, stop = (dataclasses.replace(column, unit="samples") for column in pair.columns)
            in_samples = self._pairs[self._pairs.index(pair)] = TimePair(start, stop)
            self._per_second[in_samples] = None
            return
        raise self._uncertain(
            pair.names,
            "as seconds they lie far beyond their recordings. If they are samples or "
            "milliseconds, end their names in _sample or _ms",
        )

    def _is_far_beyond(self, pair: TimePair, item: Item) -> bool:
        try:
            span = self._span(pair, item)
        except InputError:
            return False
        last = span.end or span.start or 0.0
        extent = self._extents.of(item, span.seconds if span.end else 0)
        return (
            extent is not None
            and last > 10 * extent.seconds
            and not self._is_cut_already(item, span)
        )

    def _cut(self, item: Item) -> Item:
        pairs = [pair for pair in self._pairs if self._states(pair, item.cells)]
        if not pairs:
            return item
        pair, span = pairs[0], self._span(pairs[0], item)
        if span.seconds <= 0:
            raise InputError(
                "the end ({end:g} s) is not after the start ({start:g} s).",
                start=span.bounds[0],
                end=span.end,
            )
        for other in () if self._is_results else pairs[1:]:
            other_span = self._span(other, item)
            is_settled = self._is_cut_already(item, other_span) and self._is_cut_already(item, span)
            if not (is_settled or other_span.is_near(span)):
                raise self._uncertain(pair.names, f"{other} give another stretch")
        if span == (0, None) or self._is_cut_already(item, span):
            return item
        if not (pair.is_certain or self._options.segments or self._is_nemo_offset(pair)):
            if len(pair.columns) == 1:
                raise self._uncertain(pair.names, "a stretch needs both a start and an end")
            raise self._uncertain(pair.names, "their names do not say that they are the row's own")
        self._check_start(item, span)
        self._used.add(str(pair))
        return dataclasses.replace(item, start=span.start, end=span.end)

    def _states(self, pair: TimePair, row: Row) -> bool:
        """Whether a row gives this pair's times. A duration alone only describes a recording."""
        if any(cell_text(row.get(c.name)) for c in pair.columns if c.role != "duration"):
            return True
        cells = [row.get(column.name) for column in pair.columns]
        return len(self._pairs) == 1 and cells[0] == "" and bool(cells[-1])

    def _span(self, pair: TimePair, item: Item) -> _Span:
        units = [self._unit(pair, column, item) for column in pair.columns]
        return _Span(*pair.read(item.cells, units[0], units[-1]))

    def _unit(self, pair: TimePair, column: TimeColumn, item: Item) -> float:
        if isinstance(column.unit, float):
            return column.unit
        if (implied := self._per_second[pair]) or column.unit is None:
            return implied or 1.0
        if column.unit == "frames":
            raise self._uncertain(pair.names, "frames have no fixed length. Give them in seconds")
        for name, cell in item.cells.items():
            if key(name) in _RATE_COLUMNS and cell_text(cell).isdecimal() and int(cell):
                return int(cell)
        if extent := self._extents.of(item):
            return extent.sample_rate
        raise InputError(
            "its times count samples, and {path} is missing or cannot be read.", path=item.path
        )

    def _is_cut_already(self, item: Item, span: _Span) -> bool:
        """Whether the file is the stretch itself: as long as it, and too short to hold it."""
        if span.end is None or not span.start:
            return False
        extent = self._extents.of(item, span.seconds)
        if extent is None:
            return False
        units = (1, 1000, extent.sample_rate)
        mismatch = min(abs(span.seconds / unit - extent.seconds) for unit in units)
        return mismatch <= _SAME_SECONDS and mismatch < span.end - extent.seconds

    def _check_start(self, item: Item, span: _Span) -> None:
        extent = self._extents.of(item, span.seconds if span.end else 0) if span.start else None
        if extent is not None and span.bounds[0] >= extent.seconds:
            raise InputError(
                "the start is at {start:,.2f} s, but {path} lasts {seconds:,.2f} s. If the list's "
                "times are those of a longer recording, take whole files with `no_segments`.",
                start=span.start,
                path=item.path,
                seconds=extent.seconds,
            )

    def _is_nemo_offset(self, pair: TimePair) -> bool:
        return (self._path_column, str(pair)) == ("audio_filepath", "offset")

    def _uncertain(self, columns: Sequence[str], reason: str) -> InputError:
        return _UncertainTimesError(
            "{path} seems to have times in {columns}, but {reason}. Name the columns of the start "
            "and the end with `times`, or take whole files with `no_segments`.",
            path=self._name,
            columns=" and ".join(columns),
            reason=reason,
            option="times",
        )


def _holds_times(column: TimeColumn, items: Sequence[Item]) -> bool:
    cells = [cell for item in items if cell_text(cell := item.cells.get(column.name))]
    return not cells or any(map(may_be_time, cells))
