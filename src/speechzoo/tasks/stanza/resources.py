"""A bundle's data files, and the vectors and language models that its processors share."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechzoo.bundle import Bundle
from speechzoo.bundle.session import Graph
from speechzoo.tasks.stanza.charlm import CharacterLanguageModel
from speechzoo.tasks.stanza.tables import UNKNOWN, Table


class Resources:
    def __init__(self, bundle: Bundle, graph: Callable[[str], Graph]) -> None:
        self._bundle, self.graph = bundle, graph
        self._tables: dict[str, Table] = {}

    def config(self, name: str) -> Any:
        return json.loads(self._bundle.path(f"{name}.json").read_bytes())

    def table(self, name: str) -> Table:
        if name not in self._tables:
            self._tables[name] = Table(self._bundle.path(f"{name}.jsonl").read_bytes())
        return self._tables[name]

    def charlms(self, names: Sequence[str]) -> list[CharacterLanguageModel]:
        return [CharacterLanguageModel(self.config(name), self.graph(name)) for name in names]

    def vectors(self, name: str, words: Sequence[str]) -> NDArray[np.float32]:
        """``[words, size]``. The vocabulary is in lower case and has no plain spaces."""
        table = self.table(name)
        rows = [table.get(word.lower().replace(" ", "\xa0"), UNKNOWN) for word in words]
        return self.graph(name).run(words=np.array(rows))["vectors"]
