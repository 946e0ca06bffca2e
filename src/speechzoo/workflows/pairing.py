"""Which utterances of two systems are the same one."""

import dataclasses
import os
import posixpath
import re
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from speechzoo.tables.paths import has_audio_suffix
from speechzoo.workflows.systems import System, Utterance

_Names = dict[Hashable, Utterance]


@dataclass(frozen=True)
class Pairing:
    """`pairs` have the system's utterance first, and then the baseline's."""

    pairs: list[tuple[Utterance, Utterance]]
    unmatched: int
    """The utterances of either that have no partner."""
    basis: str


def merge_repeats(system: System, *, by_label: bool) -> System:
    """Average the rows of each utterance, such as its ratings by several listeners."""
    groups: dict[Hashable, list[Utterance]] = defaultdict(list)
    for index, utterance in enumerate(system.utterances):
        name = utterance.label if by_label else utterance.path and (utterance.path, utterance.times)
        groups[name or index].append(utterance)
    return dataclasses.replace(system, utterances=[_average(rows) for rows in groups.values()])


def _average(rows: list[Utterance]) -> Utterance:
    if len(rows) == 1:
        return rows[0]
    names = dict.fromkeys(name for row in rows for name in row.scores)
    means = {n: statistics.fmean(row.scores[n] for row in rows if n in row.scores) for n in names}
    return dataclasses.replace(rows[0], scores=means)


def pair(system: System, baseline: System, column: str | None) -> Pairing:
    """Match by `column` or else by the first way of naming that matches most, without ambiguity."""
    namings: dict[str, Callable[[System], list[Hashable]]] = {column or "id": _labels}
    if column is None:
        namings = {"path": _paths, "file name": _file_names, "name": _bare_names, "id": _labels}
    best = Pairing([], len(system.utterances) + len(baseline.utterances), "")
    for basis, naming in namings.items():
        ours, theirs = _by_name(system, naming), _by_name(baseline, naming)
        pairs = [(utterance, theirs[name]) for name, utterance in ours.items() if name in theirs]
        if len(pairs) > len(best.pairs):
            unmatched = len(system.utterances) + len(baseline.utterances) - 2 * len(pairs)
            best = Pairing(pairs, unmatched, basis)
    return best


def _by_name(system: System, naming: Callable[[System], list[Hashable]]) -> _Names:
    named = [(n, u) for n, u in zip(naming(system), system.utterances, strict=True) if n]
    utterances = dict(named)
    return utterances if len(utterances) == len(named) else {}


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
    paths = (unicodedata.normalize("NFC", u.path.replace("\\", "/")) for u in system.utterances)
    return [posixpath.splitext(path)[0] if has_audio_suffix(path) else path for path in paths]


def _with_times(names: list[str], system: System) -> list[Hashable]:
    return [name and (name, u.times) for name, u in zip(names, system.utterances, strict=True)]
