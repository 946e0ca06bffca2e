"""A recipe, as its YAML states it and a manifest keeps it. `docs/recipes.md` has the keys."""

from typing import Literal, Self, get_args

from speechzoo.bundle.report import Tolerance
from speechzoo.records import Json, Prose, Record, read_record, to_builtins

Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)
UNKNOWN_LICENSE = "unknown"


class OriginalFile(Record, frozen=True):
    """One of the authors' files.

    Attributes:
        pinned: Whether its checksum was known before it was read.
        wheel: For a `package:` address, the requirement whose wheel holds the file.
    """

    sha256: str | None = None
    url: str | None = None
    pinned: bool = False
    wheel: str | None = None


class Origin(Record, frozen=True):
    """Whose model this is. `released` says that the files are its authors' own weights."""

    released: bool = False
    title: Prose | None = None
    authors: Prose | None = None
    homepage: Prose | None = None
    revision: Prose | None = None
    citation: Prose | None = None
    files: dict[str, OriginalFile] | None = None

    @property
    def checksums(self) -> list[str]:
        """What identifies an original, whatever its files are called."""
        return sorted({file.sha256 for file in (self.files or {}).values() if file.sha256})


class StatedLicense(Record, frozen=True):
    """A Hub id such as `mit`, `unknown`, or the path of a file that holds the text."""

    id: str = UNKNOWN_LICENSE
    holder: Prose | None = None
    note: Prose | None = None


class Card(Record, frozen=True):
    """What a model card says beyond what the bundle shows."""

    pipeline_tag: str | list[str] | None = None
    tags: str | list[str] | None = None
    language: str | list[str] | None = None
    datasets: str | list[str] | None = None
    base_model: str | list[str] | None = None
    description: Prose | None = None
    usage: str | dict[str, str | None] | None = None
    onnxruntime: str | dict[str, str | None] | None = None


class Recipe(Record, frozen=True):
    """The blocks that name a `_target_` stay JSON: that callable's signature describes them."""

    name: str
    family: str = ""
    task: str = ""
    summary: Prose | None = None
    source: Origin = Origin()
    license: StatedLicense = StatedLicense()
    changes: list[Prose] | None = None
    card: Card | None = None
    converter: Json | None = None
    network: Json | None = None
    reference: Json | None = None
    probes: Json | None = None
    blueprint: Json | None = None
    tolerances: dict[str, Tolerance] | None = None
    tolerances_fp16: dict[str, Tolerance] | None = None
    tolerances_int8: dict[str, Tolerance] | None = None
    variables: Json | None = None
    """The recipe's other keys, such as `lang`, to which its blocks refer."""

    @classmethod
    def read(cls, block: object, key: str) -> Self:
        """Validate a recipe in the form that YAML and a manifest give it."""
        stated = read_record(block, Json, key)
        known = set(cls.__struct_fields__) - {"variables"}
        variables = {name: value for name, value in stated.items() if name not in known}
        return read_record(stated | {"variables": variables}, cls, key)

    @property
    def languages(self) -> list[str]:
        """The codes that its card states."""
        stated = self.card.language if self.card else None
        return [stated] if isinstance(stated, str) else stated or []

    def to_block(self) -> Json:
        """The form that `read` takes."""
        block = {name: value for name, value in to_builtins(self).items() if value is not None}
        variables: Json = block.pop("variables", {})
        return block | variables

    def tolerances_at(self, precision: Precision) -> dict[str, Tolerance] | None:
        """None if the recipe does not declare this precision."""
        by_precision = {
            "fp32": self.tolerances,
            "fp16": self.tolerances_fp16,
            "int8": self.tolerances_int8,
        }
        return by_precision[precision] or None
