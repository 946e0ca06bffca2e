"""Which utterances of two systems are the same one. A doubtful pair is not made."""

import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from speechzoo.workflows.systems import System
from speechzoo.workflows.utterances import Utterance, folded

_Parts = tuple[str, ...]
_BETWEEN_WORDS = re.compile(r"[-_. ]+|(?<=\d)(?=[^\W\d_])")
_NUMBER = re.compile(r"\d+")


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


class _Naming(NamedTuple):
    """One way to name a system's utterances. Those whose names repeat are left out."""

    utterances: dict[Hashable, Utterance]
    prefix: str = ""
    """The word that was dropped from before each file's name, unless it is the system's own."""


def pair(system: System, baseline: System, column: str | None) -> Pairing:
    """Match by `column`, else by the files' names, else by their ids."""
    ours, theirs = _Names(system), _Names(baseline)
    sizes = len(system.utterances), len(baseline.utterances)

    def pairing(pairs: list[tuple[Utterance, Utterance]], basis: str) -> Pairing:
        return Pairing(pairs, min(sizes), sum(sizes) - 2 * len(pairs), basis)

    by_label = pairing(_common(ours.by_label(), theirs.by_label()), column or "id")
    if column is not None and not (system.labels_are_paths and baseline.labels_are_paths):
        return by_label
    by_name = pairing([], "path")
    for basis, one, other in _namings(ours, theirs):
        pairs = _common(one, other)
        if column is None and len(pairs) > len(by_name.pairs):
            pairs = [] if _are_of_one_series(one.prefix, other.prefix) else pairs
            pairs = [both for both in pairs if _folders_agree(*both, ours, theirs)]
        if len(pairs) > len(by_name.pairs):
            by_name = pairing(pairs, basis)
        if len(by_name.pairs) == by_name.possible:
            break
    if by_name.covers_half or ours.ids_number_the_rows() or theirs.ids_number_the_rows():
        return by_name
    return max(by_name, by_label, key=lambda each: len(each.pairs))


class _Names:
    """The names of one system's utterances, and what they have in common."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._named = [each for each in system.utterances if each.name]
        self._words = [tuple(_BETWEEN_WORDS.split(each.name[-1])) for each in self._named]
        self._stretches = Counter((each.path, each.channel) for each in self._named)
        self.depth = max((len(each.name) for each in self._named), default=0)
        self.shared_folders = _shared([each.name[:-1] for each in self._named])
        self.file_names = Counter(name[-1] for name in {each.name for each in self._named})

    def by_label(self) -> _Naming:
        return _unique([(each.label, each) for each in self._system.utterances if each.label])

    def ids_number_the_rows(self) -> bool:
        """Beside paths, 0, 1, 2 and so on say only where a row is in its table."""
        labels = {each.label for each in self._named}
        counts = ({str(first + n) for n in range(len(labels))} for first in (0, 1))
        return bool(labels) and labels in counts

    def by_path(self, depth: int | None, before: int = 0, after: int = 0) -> _Naming:
        """By the last `depth` parts of each path, or else by all below the system's folder.

        Args:
            before: How many words to drop from the start of each file's name.
            after: The same from its end.
        """
        first = self.shared_folders if depth is None else -depth
        named = []
        for utterance, words in zip(self._named, self._words, strict=True):
            name = utterance.name[first:-1], words[before : len(words) - after]
            named.append(((name, self._part(utterance)), utterance))
        prefix = self._words[0][before - 1] if before else ""
        return _unique(named, "" if folded(prefix) in folded(self._system.name) else prefix)

    def affixes(self) -> Iterator[tuple[int, int]]:
        """How many words could be dropped from each end of all the files' names."""
        if len(self.file_names) < 2:
            yield 0, 0
            return
        before, after = _shared(self._words), _shared([words[::-1] for words in self._words])
        yield from itertools.product(range(before + 1), range(after + 1))

    def _part(self, utterance: Utterance) -> Hashable:
        """Which part of its file it is. The ends of two systems' files need not agree."""
        start, end = (round(seconds, 3) for seconds in utterance.times)
        is_one_of_several = self._stretches[utterance.path, utterance.channel] > 1
        return utterance.channel, start, end if is_one_of_several else None


def _namings(ours: _Names, theirs: _Names) -> Iterator[tuple[str, _Naming, _Naming]]:
    """The surest first: whole names before shortened ones, and long paths before short ones."""
    depths = [None, *range(min(ours.depth, theirs.depth), 0, -1)]
    for depth in depths:
        yield "file name" if depth == 1 else "path", ours.by_path(depth), theirs.by_path(depth)
    for depth in depths:
        shortened = (
            [names.by_path(depth, *n) for n in names.affixes()] for names in (ours, theirs)
        )
        for one, other in itertools.product(*shortened):
            yield "name without its prefix or suffix", one, other


def _folders_agree(one: Utterance, other: Utterance, ours: _Names, theirs: _Names) -> bool:
    """Whether two paths differ only in their systems' folders, and not in a speaker's too."""
    folders = one.name[:-1], other.name[:-1]
    same_start, same_end = _shared(folders), _shared([each[::-1] for each in folders])
    ends = [len(each) - same_end for each in folders]  # Of the folders that differ.
    if min(ends) - same_start <= 1:
        return True
    shared = ours.shared_folders, theirs.shared_folders
    has_subfolders = len(folders[0]) > shared[0] or len(folders[1]) > shared[1]
    if has_subfolders and ends[0] <= shared[0] and ends[1] <= shared[1]:
        return True  # The folders that tell a system's files apart are the same in both.
    # `p225_001` says whose it is, in whichever folder. Any speaker may have a `001`.
    is_unique = ours.file_names[one.name[-1]] == theirs.file_names[other.name[-1]] == 1
    return is_unique and all(len(_NUMBER.findall(each.name[-1])) > 1 for each in (one, other))


def _are_of_one_series(one: str, other: str) -> bool:
    """As `p225` and `p226` are, which makes them two speakers or chapters."""
    return one != other and _NUMBER.sub("0", one) == _NUMBER.sub("0", other)


def _shared(names: Sequence[_Parts]) -> int:
    """How many parts they all start with."""
    alike = (len(set(parts)) == 1 for parts in zip(*names, strict=False))
    return sum(itertools.takewhile(bool, alike))


def _unique(named: Sequence[tuple[Hashable, Utterance]], prefix: str = "") -> _Naming:
    counts = Counter(name for name, _ in named)
    return _Naming({name: each for name, each in named if counts[name] == 1}, prefix)


def _common(ours: _Naming, theirs: _Naming) -> list[tuple[Utterance, Utterance]]:
    partners = theirs.utterances
    return [(each, partners[name]) for name, each in ours.utterances.items() if name in partners]
