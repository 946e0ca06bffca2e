"""Which of a run's inputs are still to be done, given what its journal says."""

import dataclasses
import os
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from speechzoo.batch.heading import cannot_resume
from speechzoo.batch.history import History
from speechzoo.batch.journal import Mark, input_key, input_stamp
from speechzoo.tables.items import Item

_NEW, _DONE = -1, -2  # Any other step is the place of the rows that must be replaced.


class Remaining:
    """The inputs that are new, failed or changed, each with the place of any earlier rows.

    Args:
        folder: The journal's, from which its keys and file names count.
    """

    def __init__(self, history: History, items: Iterable[Item], folder: Path) -> None:
        self._history = history
        self._items = items
        self._folder = folder
        self._steps = array("q")
        if len(history):
            self._steps.extend(self._step(item, place) for item, place in self._placed())

    def __iter__(self) -> Iterator[tuple[Item, int | None]]:
        for index, item in enumerate(self._items):
            step = self._steps[index] if self._steps else _NEW
            if step != _DONE:
                yield item, None if step == _NEW else step

    @property
    def done(self) -> int:
        return self._steps.count(_DONE)

    @property
    def totals(self) -> Counter[str]:
        """The sum of the totals of the earlier inputs whose rows will stay."""
        replaced = set(self._steps)
        totals = Counter[str]()
        for place in range(len(self._history)):
            if place not in replaced:
                totals.update(self._history[place].totals)
        return totals

    def check_same_inputs(self, results: Path, *, knows_times: bool) -> None:
        """Refuse results that are of other files, or of whole files where these are stretches.

        Args:
            knows_times: Whether the journal's heading says what a list's times meant.
        """
        if self._steps and not knows_times and self._would_cut_a_finished_file():
            raise cannot_resume(
                results,
                "was begun on whole files, and a list's times now count. To go on as it began, "
                "add `no_segments`",
            )
        if self._steps and self._steps.count(_NEW) == len(self._steps):
            raise cannot_resume(results, "holds results for none of these files")

    def stamped_marks(self) -> Iterator[Mark]:
        """Format 1 has no stamps, so its rows are taken to be of the audio as it is now."""
        stamps = {place: input_stamp(item) for item, place in self._placed()}
        for place in range(len(self._history)):
            yield replace(self._history[place], stamp=stamps.get(place, ""))

    def _placed(self) -> Iterator[tuple[Item, int | None]]:
        keys = (input_key(item, self._folder) for item in self._items)
        return zip(self._items, self._history.places(keys), strict=True)

    def _step(self, item: Item, place: int | None) -> int:
        """The rows of a file that has since been removed are kept."""
        if place is None:
            return _NEW
        mark, stamp = self._history[place], input_stamp(item)
        has_changed = bool(mark.stamp and stamp) and mark.stamp != stamp
        lacks_a_file = not all(os.path.lexists(self._folder / name) for name in mark.files)
        return place if mark.failed or has_changed or (lacks_a_file and stamp) else _DONE

    def _would_cut_a_finished_file(self) -> bool:
        steps = zip(self._items, self._steps, strict=True)
        stretches = (item for item, step in steps if step == _NEW and item.part)
        wholes = (dataclasses.replace(s, start=None, end=None, channels=None) for s in stretches)
        keys = (input_key(whole, self._folder) for whole in wholes)
        return any(place is not None for place in self._history.places(keys))
