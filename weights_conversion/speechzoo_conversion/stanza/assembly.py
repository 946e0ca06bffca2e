"""Collecting the networks and data files of a package, and those that its processors share."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from torch import Tensor

from speechzoo.errors import CheckpointError, SpeechZooError, first_line
from speechzoo.tasks.stanza.tables import Table, dump_json
from speechzoo_conversion.mapping import Drop, Rename, load_strictly, remap
from speechzoo_conversion.stanza.catalogue import Package
from speechzoo_conversion.torch_files import read_torch_file
from speechzoo_models.stanza import build_part

_SAMPLES = 40
_CHARLM_RULES: list[Rename | Drop] = [
    Rename(r"char_emb\.weight"),
    Rename(r"charlstm_(._init)", r"\1"),
    Drop(r"decoder\..*", "predicts the next character, and only the states are used"),
]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    data: Mapping[str, Any]

    def refuse(self, feature: str) -> NoReturn:
        raise CheckpointError(
            f"{self.path} uses {feature}, which speechzoo does not export. Choose another "
            "model.package=, or leave this processor out with model.processors=."
        )


@contextmanager
def reading(path: Path) -> Iterator[Checkpoint]:
    """Whatever a file lacks or has in the wrong form becomes one error that names the file."""
    try:
        yield Checkpoint(path, read_torch_file(path))
    except SpeechZooError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise CheckpointError(
            f"{path} is not a Stanza {path.parent.name} file that speechzoo can read: {cause}. "
            "Download it again, or choose another model.package=."
        ) from error


def packed_lstm_rules(source: str, target: str, directions: int, layers: int) -> list[Rename]:
    """Stanza's LSTM wrapper holds an ``nn.LSTM``, or with recurrent dropout a list of cells."""
    cells = [
        Rename(
            rf"{source}\.lstm\.cells\.{layer * directions + direction}\.(\w+)",
            rf"{target}.\1_l{layer}{'_reverse' * direction}",
        )
        for layer in range(layers)
        for direction in range(directions)
    ]
    return [*cells, Rename(rf"{source}\.lstm\.(\w+)", rf"{target}.\1")]


def alphabet(vocabulary: Mapping[str, Any]) -> dict[str, int]:
    """The id of each character that has one, with any case folding already applied."""
    ids = vocabulary["_unit2id"]
    if not vocabulary.get("lower"):
        return {unit: index for unit, index in ids.items() if len(unit) == 1}
    every = map(chr, range(sys.maxunicode + 1))
    return {character: ids[character.lower()] for character in every if character.lower() in ids}


class Assembly:
    """What the converters of a package's processors add to.

    Attributes:
        columns: The CoNLL-U columns that can be predicted.
        samples: Some of each model's own words, from which probes in its language are made.
    """

    def __init__(self, package: Package) -> None:
        self.package = package
        self.parts: dict[str, dict[str, Any]] = {}
        self.state: dict[str, Tensor] = {}
        self.assets: dict[str, bytes] = {}
        self.columns: set[str] = set()
        self.samples: dict[str, list[str]] = {}
        self.lemmas_need_upos = False
        self._shared: dict[Path, tuple[str, int]] = {}

    def add_part(
        self, name: str, origin: Path, state: Mapping[str, Tensor], **arguments: Any
    ) -> None:
        """Add a network, once it is certain that the tensors fit it exactly."""
        load_strictly(build_part(**arguments), state, str(origin))
        self.parts[name] = arguments
        self.state |= {f"{name}.{key}": tensor for key, tensor in state.items()}

    def add_config(self, name: str, **values: Any) -> None:
        self.assets[f"{name}.json"] = dump_json(values)

    def add_table(self, name: str, entries: Mapping[str, Any]) -> None:
        self.assets[f"{name}.jsonl"] = Table.dump(entries)

    def add_samples(self, processor: str, units: Iterable[str]) -> None:
        """Vocabularies start with their most frequent entries."""
        usable = [unit for unit in units if 0 < len(unit) < 30 and unit.isprintable()]
        usable = [unit for unit in usable if " " not in unit and not unit.startswith("<")]
        self.samples[processor] = usable[:_SAMPLES]

    def vectors(self, processor: str) -> tuple[str, int]:
        """The name and width of the word vectors that a processor reads."""
        path = self.package.dependency(processor, "pretrain")
        if path not in self._shared:
            name = self._free_name("vectors")
            with reading(path) as checkpoint:
                weight = checkpoint.data["emb"]
                if not isinstance(weight, Tensor):
                    checkpoint.refuse("a pickled array (load and save it with Stanza 1.12.1)")
                words, size = weight.shape
                rows = checkpoint.data["vocab"]["_unit2id"]
                if max(rows.values()) >= words:
                    raise ValueError(f"its vocabulary is larger than its {words} vectors")
                state = {"weight": weight.float()}
                self.add_part(name, path, state, kind="vectors", words=words, size=size)
                self.add_table(name, rows)
            self._shared[path] = name, size
        return self._shared[path]

    def charlms(self, processor: str, directions: Sequence[str]) -> dict[str, int]:
        """The names and widths of the language models that a processor reads."""
        paths = [self.package.dependency(processor, f"{way}_charlm") for way in directions]
        for path in paths:
            if path not in self._shared:
                with reading(path) as checkpoint:
                    self._shared[path] = self._add_charlm(checkpoint)
        return dict(self._shared[path] for path in paths)

    def _add_charlm(self, checkpoint: Checkpoint) -> tuple[str, int]:
        path, data = checkpoint.path, checkpoint.data
        data = data if "state_dict" in data else data["model"]
        name = self._free_name(path.parent.name)
        size, layers = data["args"]["char_hidden_dim"], data["args"]["char_num_layers"]
        rules = [*_CHARLM_RULES, *packed_lstm_rules("charlstm", "lstm", 1, layers)]
        self.add_part(
            name,
            path,
            remap(data["state_dict"], rules, str(path)),
            kind="charlm",
            characters=len(data["vocab"]["_id2unit"]),
            embedding_size=data["args"]["char_emb_dim"],
            hidden_size=size,
            layers=layers,
        )
        forward, characters = bool(data["is_forward_lm"]), alphabet(data["vocab"])
        self.add_config(name, forward=forward, size=size, layers=layers, characters=characters)
        return name, size

    def _free_name(self, name: str) -> str:
        return f"{name}_{len(self._shared) + 1}" if name in self.parts else name
