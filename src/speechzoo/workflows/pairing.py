"""Which utterances of two systems are the same one."""

import dataclasses
import os
import posixpath
import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from speechzoo.tables.paths import has_audio_suffix
from speechzoo.workflows.systems import System, Utterance

_Naming = Callable[[System], list[Hashable]]


@dataclass(frozen=True)
class Pairing:
    """`pairs` have the system's utterance first, and then the baseline's."""

    pairs: list[tuple[Utterance, Utterance]]
    possible: int
    """The utterances of the smaller system."""
    unmatched: int
    """The utterances of either that have no partner."""
    basis: str

    @property
    def covers_half(self) -> bool:
        """A few names may match by chance."""
        return 2 * len(self.pairs) >= self.possible


def merge_repeats(system: System, *, by_label: bool) -> System:
    """Average the rows of each utterance, such as its ratings by several listeners."""
    groups: dict[Hashable, list[Utterance]] = defaultdict(list)
    for index, utterance in enumerate(system.utterances):
        name = utterance.label if by_label else utterance.path and (utterance.path, utterance.times)
        whole = dataclasses.replace(utterance, times=(None, None)) if by_label else utterance
        groups[name or index].append(whole)
    return dataclasses.replace(system, utterances=[_average(rows) for rows in groups.values()])


def _average(rows: list[Utterance]) -> Utterance:
    if len(rows) == 1:
        return rows[0]
    names = dict.fromkeys(name for row in rows for name in row.scores)
    means = {n: statistics.fmean(row.scores[n] for row in rows if n in row.scores) for n in names}
    return dataclasses.replace(rows[0], scores=means)


def pair(system: System, baseline: System, column: str | None) -> Pairing:
    """Match by `column`, else by the files' names, else by ids, which may only number the rows."""
    by_label = _match(system, baseline, column or "id", _labels)
    both = [*system.utterances, *baseline.utterances]
    if column is not None and any(each.label != each.path for each in both):
        return by_label
    namings = {"path": _paths, "file name": _file_names, "name": _bare_names}
    by_name = max(
        (_match(system, baseline, basis, naming) for basis, naming in namings.items()),
        key=_size,
    )
    return by_name if by_name.covers_half else max(by_name, by_label, key=_size)


def _size(pairing: Pairing) -> int:
    return len(pairing.pairs)


def _match(system: System, baseline: System, basis: str, naming: _Naming) -> Pairing:
    ours, theirs = _by_name(system, naming), _by_name(baseline, naming)
    pairs = [(utterance, theirs[name]) for name, utterance in ours.items() if name in theirs]
    sizes = len(system.utterances), len(baseline.utterances)
    return Pairing(pairs, min(sizes), sum(sizes) - 2 * len(pairs), basis)


def _by_name(system: System, naming: _Naming) -> dict[Hashable, Utterance]:
    """A name that repeats rules its naming out. `a.wav` beside `a.mp3` costs only those two."""
    named = [(n, u) for n, u in zip(naming(system), system.utterances, strict=True) if n]
    counts = Counter(name for name, _ in named)
    if len(counts) < len(named) and naming is not _paths:
        return {}
    return {name: utterance for name, utterance in named if counts[name] == 1}


def _labels(system: System) -> list[Hashable]:
    return [utterance.label for utterance in system.utterances]


def _paths(system: System) -> list[Hashable]:
    """Below the folder that holds all of them."""
    stems = _stems(system)
    shared = os.path.commonprefix([stem for stem in stems if stem])  # noqa: RUF071
    return _with_times([stem[shared.rfind("/") + 1 :] for stem in stems], system)


def _file_names(system: System) -> list[Hashable]:
    return _with_times([posixpath.basename(stem) for stem in _stems(system)], system)


def _bare_names(system: System) -> list[Hashable]:
    """Without the system's own name, as in `a_enhanced.wav` or `sys1-a.wav`."""
    own = re.escape(system.name)
    affix = re.compile(rf"^{own}[-_. ]+|[-_. ]+{own}$", re.IGNORECASE)
    return _with_times([affix.sub("", posixpath.basename(s)) for s in _stems(system)], system)


def _stems(system: System) -> list[str]:
    """Paths without their extensions, spelled alike on every operating system."""
    paths = (unicodedata.normalize("NFC", u.name.replace("\\", "/")) for u in system.utterances)
    return [posixpath.splitext(path)[0] if has_audio_suffix(path) else path for path in paths]


def _with_times(names: list[str], system: System) -> list[Hashable]:
    return [name and (name, u.times) for name, u in zip(names, system.utterances, strict=True)]
