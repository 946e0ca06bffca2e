"""A bundle's data files, and the vectors and language models that its processors share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.session import Graph
from speechzoo.records import Record
from speechzoo.tasks.stanza.batching import Floats
from speechzoo.tasks.stanza.charlm import CharlmRunner
from speechzoo.tasks.stanza.lookups import UNKNOWN, Lookup
from speechzoo.tasks.stanza.settings import LanguageModelSettings

_Settings = TypeVar("_Settings", bound=Record)


class Resources:
    def __init__(self, bundle: Bundle, graph: Callable[[str], Graph]) -> None:
        self.graph = graph
        self._bundle = bundle
        self._lookups: dict[str, Lookup[Any]] = {}

    def settings(self, name: str, kind: type[_Settings]) -> _Settings:
        return self._bundle.read_json(f"{name}.json", kind)

    def lookup(self, name: str) -> Lookup[Any]:
        """Its values are JSON that is parsed on demand, so the caller states their type."""
        if name not in self._lookups:
            self._lookups[name] = Lookup(self._bundle.path(f"{name}.jsonl").read_bytes())
        return self._lookups[name]

    def charlms(self, names: Sequence[str]) -> list[CharlmRunner]:
        return [self._charlm(name) for name in names]

    def vectors(self, name: str, words: Sequence[str]) -> Floats:
        """`[words, size]`. The vocabulary is in lower case and has no plain spaces."""
        vocabulary: Lookup[int] = self.lookup(name)
        unknown = vocabulary.get("<UNK>", UNKNOWN)  # vectors may bring their own, in any row
        rows = [vocabulary.get(word.lower().replace(" ", "\xa0"), unknown) for word in words]
        return self.graph(name).run(words=np.array(rows))["vectors"]

    def _charlm(self, name: str) -> CharlmRunner:
        settings, graph = self.settings(name, LanguageModelSettings), self.graph(name)
        characters = self._bundle.manifest.graphs[name].inputs[0]
        return CharlmRunner(settings, graph, single_steps=characters.axes[-1] == 1)
