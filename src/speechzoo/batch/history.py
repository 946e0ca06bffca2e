"""What a journal says about the results: which input is where."""

from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from speechzoo.batch.heading import cannot_resume
from speechzoo.batch.journal import Journal, JournalEntry, Mark


class History:
    """Each input in the results has a place, from 0, and its latest mark holds for that place.

    The marks stay on disk, so that a place costs only a few numbers in memory.
    """

    def __init__(self, journal: Journal, entries: Iterable[JournalEntry] = ()) -> None:
        self._journal = journal
        self._keys = array("Q")
        self._offsets = array("q")
        self._row_starts = array("q")
        self.length = 0
        """Of the journal, up to the end of the last input's mark."""
        self.has_superseded_rows = False
        row_start = 0
        for entry in entries:
            if not entry.mark.is_seal:
                self._add(entry, row_start)
            row_start = entry.mark.size

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, place: int) -> Mark:
        return self._journal.mark_at(self._offsets[place])

    def row_start(self, place: int) -> int:
        """Where this place's rows begin in the results. Its mark says where they end."""
        return self._row_starts[place]

    def places(self, keys: Iterable[str]) -> Iterator[int | None]:
        """The place of each key, or None. An input that is named twice needs two places."""
        known = np.array(self._keys, np.uint64)
        order = np.argsort(known, kind="stable")
        known = known[order]
        taken = np.zeros(len(known), np.int32)  # Of each run of equal keys, kept at its first.
        for text in keys:
            key = np.uint64(int(text, 16))
            first = int(known.searchsorted(key))
            index = first + int(taken[first]) if first < len(known) else first
            if index < len(known) and known[index] == key:
                taken[first] += 1
                yield int(order[index])
            else:
                yield None

    def _add(self, entry: JournalEntry, row_start: int) -> None:
        mark = entry.mark
        try:
            if mark.replaces is None:
                self._keys.append(int(mark.key, 16))
                self._offsets.append(entry.start)
                self._row_starts.append(row_start)
            else:
                self._offsets[mark.replaces] = entry.start
                self._row_starts[mark.replaces] = row_start
                self.has_superseded_rows = True
        except (ValueError, OverflowError, IndexError):
            raise cannot_resume(self._journal.path, "is damaged") from None
        self.length = entry.end
