"""Collecting the networks and data files of a package, and those that its processors share."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speechzoo.bundle.session import Array
from speechzoo.records import Record, to_builtins
from speechzoo.tasks.stanza.lookups import Lookup, dump_json
from speechzoo.tasks.stanza.settings import Column, LanguageModelSettings, Processor
from speechzoo_conversion.mapping import Drop, Rename, remap
from speechzoo_conversion.stanza.checkpoints import Checkpoint, alphabet, packed_lstm_rules, reading
from speechzoo_conversion.stanza.package import Package

State = dict[str, Array]

_SAMPLES = 40
_LONGEST_SAMPLE = 29
_CHARLM_RULES: list[Rename | Drop] = [
    Rename(r"char_emb\.weight"),
    Rename(r"charlstm_(._init)", r"\1"),
    Drop(r"decoder\..*", "predicts the next character, and only the states are used"),
]


class Shared(NamedTuple):
    """Word vectors or a language model: its graph, and the width of its output."""

    name: str
    size: int


class Assembly:
    """What the converters of a package's processors add to.

    Attributes:
        parts: The arguments of each network.
        files: The file that each network is from.
        columns: The CoNLL-U columns that can be predicted.
        samples: Some of each model's own words, from which probes in its language are made.
    """

    def __init__(self, package: Package) -> None:
        self.package = package
        self.parts: dict[str, dict[str, object]] = {}
        self.files: dict[str, Path] = {}
        self.state: State = {}
        self.assets: dict[str, bytes] = {}
        self.columns: set[Column] = set()
        self.samples: dict[str, list[str]] = {}
        self.lemmas_need_upos = False
        self._shared: dict[Path, Shared] = {}

    def add_part(
        self, name: str, origin: Checkpoint, state: State, kind: str, **arguments: object
    ) -> None:
        """Add a network, with the arguments of its kind's class in `graphs.KINDS`."""
        self.parts[name] = {"kind": kind, **arguments}
        self.files[name] = origin.path
        self.state |= {f"{name}.{key}": tensor for key, tensor in state.items()}

    def add_settings(self, name: str, settings: Record) -> None:
        self.assets[f"{name}.json"] = dump_json(to_builtins(settings))

    def add_lookup(self, name: str, entries: Mapping[str, object]) -> None:
        self.assets[f"{name}.jsonl"] = Lookup.dump(entries)

    def add_samples(self, processor: str, units: Iterable[str]) -> None:
        """Vocabularies start with their most frequent entries."""
        usable = [unit for unit in units if 0 < len(unit) <= _LONGEST_SAMPLE and unit.isprintable()]
        usable = [unit for unit in usable if " " not in unit and not unit.startswith("<")]
        self.samples[processor] = usable[:_SAMPLES]

    def vectors(self, processor: Processor) -> Shared:
        """The word vectors that a processor reads."""
        return self._share(processor, "pretrain", "vectors", self._add_vectors)

    def charlms(self, processor: Processor, directions: Sequence[str]) -> list[Shared]:
        """The language models that a processor reads."""
        kinds = [f"{direction}_charlm" for direction in directions]
        return [self._share(processor, kind, kind, self._add_charlm) for kind in kinds]

    def _share(
        self, processor: Processor, kind: str, name: str, add: Callable[[str, Checkpoint], int]
    ) -> Shared:
        """Add a file the first time that a processor asks for it."""
        path = self.package.dependency(processor, kind)
        identity = path.resolve()
        if identity not in self._shared:
            if name in self.parts:
                name = f"{name}_{len(self._shared) + 1}"
            with reading(path, kind) as checkpoint:
                self._shared[identity] = Shared(name, add(name, checkpoint))
        return self._shared[identity]

    def _add_vectors(self, name: str, checkpoint: Checkpoint) -> int:
        weight = checkpoint.data["emb"]
        if not isinstance(weight, np.ndarray):
            checkpoint.refuse("a pickled array (load and save it with Stanza 1.12.1)")
        words, size = weight.shape
        rows = checkpoint.data["vocab"]["_unit2id"]
        if max(rows.values()) >= words:
            raise ValueError(f"its vocabulary is larger than its {words} vectors")
        self.add_part(name, checkpoint, {"weight": weight}, "vectors", words=words, size=size)
        self.add_lookup(name, rows)
        return int(size)

    def _add_charlm(self, name: str, checkpoint: Checkpoint) -> int:
        data = checkpoint.data if "state_dict" in checkpoint.data else checkpoint.data["model"]
        size: int = data["args"]["char_hidden_dim"]
        layers: int = data["args"]["char_num_layers"]
        rules = [*_CHARLM_RULES, *packed_lstm_rules("charlstm", "lstm", 1, layers)]
        self.add_part(
            name,
            checkpoint,
            remap(data["state_dict"], rules, str(checkpoint.path)),
            "charlm",
            characters=len(data["vocab"]["_id2unit"]),
            embedding_size=data["args"]["char_emb_dim"],
            hidden_size=size,
            layers=layers,
        )
        forward, characters = bool(data["is_forward_lm"]), alphabet(data["vocab"])
        self.add_settings(name, LanguageModelSettings(forward, size, layers, characters))
        return size


def remap_into_parts(checkpoint: Checkpoint, rules: Sequence[Rename | Drop]) -> dict[str, State]:
    """Divide a file's tensors among several networks, by rules whose targets are `PART/KEY`."""
    parts: dict[str, State] = defaultdict(dict)
    for target, tensor in remap(checkpoint.data["model"], rules, str(checkpoint.path)).items():
        part, _, key = target.partition("/")
        parts[part][key] = tensor
    return parts
