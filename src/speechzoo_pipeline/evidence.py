"""Where the expected answers come from: the original, a recording of it, or our own network."""

import json
import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from importlib.resources import files
from pathlib import Path

import msgspec
import numpy as np

from speechzoo.bundle.report import Evidence
from speechzoo.bundle.session import Array
from speechzoo.errors import MissingExtraError, RecipeError
from speechzoo.probes import Case, Observation, Probe
from speechzoo.records import Record, plain
from speechzoo.tasks import Task
from speechzoo_pipeline.convert import Converted, convert
from speechzoo_pipeline.recipes import CONFIGS, Job


@dataclass(frozen=True)
class ExpectedAnswers:
    """The answers that a bundle must give.

    Attributes:
        evidence: Where they come from.
        versions: The packages that made up the original.
        absence: Why the original did not run, if it did not.
    """

    evidence: Evidence
    cases: list[Case]
    versions: dict[str, str]
    absence: str | None = None


class RecordedOutputs(Record, frozen=True):
    """The original's answers by probe, for the files that have these checksums."""

    checksums: list[str]
    versions: dict[str, str]
    outputs: dict[str, Observation]

    def covers(self, probes: Sequence[Probe]) -> bool:
        return all(probe.name in self.outputs for probe in probes)


def gather(job: Job, converted: Converted, network: Callable[[], Task]) -> ExpectedAnswers:
    """The strongest evidence that this installation can give."""
    probes = make_probes(job, converted.conversion.settings)
    try:
        return _from_original(job, converted, probes)
    except MissingExtraError as error:
        absence = str(error)
    recording = read_recording(job)
    if recording and recording.checksums == converted.checksums and recording.covers(probes):
        cases = [(probe, recording.outputs[probe.name]) for probe in probes]
        return ExpectedAnswers("recorded", cases, recording.versions, absence)
    task = network()
    return ExpectedAnswers(
        "network", [(probe, task.observe(probe)) for probe in probes], {}, absence
    )


def record(job: Job) -> Path:
    """Store the original's answers with the recipe, for users who cannot install it."""
    converted = convert(job)
    if not converted.released:
        raise RecipeError("Only released weights are recorded. Leave checkpoint= out.")
    expected = _from_original(job, converted, make_probes(job, converted.conversion.settings))
    rows = ",\n".join(
        f"  {json.dumps(probe.name)}: {json.dumps(answer, default=_shortest, allow_nan=False)}"
        for probe, answer in expected.cases
    )
    path = _recording_path(job)
    path.write_text(
        f'{{"checksums": {json.dumps(converted.checksums)},\n'
        f' "versions": {json.dumps(expected.versions)},\n'
        f' "outputs": {{\n{rows}\n}}}}\n',
        "utf-8",
    )
    return path


def versions(packages: Iterable[str]) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in packages:
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return found


def read_recording(job: Job) -> RecordedOutputs | None:
    path = _recording_path(job)
    return msgspec.json.decode(path.read_bytes(), type=RecordedOutputs) if path.is_file() else None


def make_probes(job: Job, settings: Mapping[str, object] | Record) -> list[Probe]:
    probes = list(job.part("probes")(plain(settings)))
    if len({probe.name for probe in probes}) != len(probes):
        raise RecipeError(f"Two probes of {job.recipe.name} share a name. Rename one.")
    return probes


def _from_original(job: Job, converted: Converted, probes: Sequence[Probe]) -> ExpectedAnswers:
    if not job.recipe.reference:
        raise MissingExtraError("The recipe names no reference. Add one: see docs/recipes.md.")
    reference = job.part("reference")(converted.conversion.original)
    cases = [(probe, reference.observe(probe)) for probe in probes]
    return ExpectedAnswers("original", cases, versions(getattr(reference, "packages", ())))


def _recording_path(job: Job) -> Path:
    return Path(str(files(CONFIGS))) / "recorded" / f"{job.recipe.name}.json"


def _shortest(array: Array) -> object:
    """An array as lists, with no more digits than its type holds."""
    if array.dtype.kind == "f":
        return np.asarray(array).astype(str).astype(np.float64).tolist()
    return array.tolist()
