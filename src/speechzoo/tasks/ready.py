"""Ready models: a blueprint, filled with the authors' weights on first use, checked and cached."""

import hashlib
import logging
import platform
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speechzoo._version import __version__
from speechzoo.batch.steps import without_waiting
from speechzoo.bundle.blueprint import Blueprint, Choice, ready_names
from speechzoo.bundle.describe import UNCOMPARED, UNSEEN_WEIGHTS, license_terms
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.location import READY, Location, Outline
from speechzoo.bundle.manifest import LICENSE, MANIFEST, PROBES, REPORT, to_json
from speechzoo.bundle.parity import Observable, compare, judged_cases, worst
from speechzoo.bundle.recipe import UNKNOWN_LICENSE
from speechzoo.bundle.report import Report
from speechzoo.bundle.session import OnnxBackend
from speechzoo.errors import BundleError, SpeechZooError, UsageError, VerificationError, first_line
from speechzoo.originals.cache import building, cache_folder, ready_folder
from speechzoo.probes import Case, save_cases
from speechzoo.tasks.catalogues import catalogue_of, package_files, total_size
from speechzoo.tasks.registry import task_class

logger = logging.getLogger(__name__)

# A warning is the lowest level that Python shows to a program that has not set up logging.
_NOTICE = {"notice": True}


@dataclass(frozen=True)
class ReadyModel(Location):
    """A shipped blueprint. A machine that does not see `folder` prepares its own copy."""

    name: str
    key: str
    folder: Path
    planned: Outline
    choice: Choice | None = None

    @property
    def source(self) -> str:
        if self.choice is None:
            return READY + self.name
        path = [self.name, self.choice.lang, self.choice.package]
        if self.choice.processors:
            path.append(",".join(self.choice.processors))
        return READY + "/".join(path)

    @property
    def outline(self) -> Outline:
        return self.planned

    @property
    def is_on_disk(self) -> bool:
        return _whole(self.folder) is not None

    def bundle(self, only: Collection[str] | None = None) -> Bundle:
        if bundle := _whole(self.folder):
            return bundle
        options = self.choice.options if self.choice else {}
        blueprint = choose_blueprint(self.name, **options) if self.name in ready_names() else None
        if blueprint is None or blueprint.key != self.key:
            raise BundleError(
                f"The speechzoo here ({__version__}, on {platform.node()}) does not have the same "
                f"{self.name} as the one that sent the work. Install the same version everywhere."
            )
        return prepare(blueprint)


def choose_blueprint(
    name: str,
    lang: str | None = None,
    package: str | None = None,
    processors: str | Sequence[str] | None = None,
) -> Blueprint:
    """A ready model's blueprint. One in several languages reads its catalogue, to pin the files."""
    blueprint = Blueprint.named(name)
    if catalogue := catalogue_of(blueprint):
        return Blueprint(blueprint.folder, catalogue.choose(lang, package, processors))
    for option, value in {"lang": lang, "package": package, "processors": processors}.items():
        if value is not None:
            raise UsageError(
                "{name} has no `lang`, `package` or `processors` to choose. Leave them out.",
                name=name,
                option=option,
            )
    return blueprint


def find_ready(
    name: str,
    lang: str | None = None,
    package: str | None = None,
    processors: str | Sequence[str] | None = None,
) -> Location:
    """A ready model, known by its name and its authors' weights: its graphs may be rebuilt."""
    blueprint = choose_blueprint(name, lang, package, processors)
    recipe, choice = blueprint.recipe, blueprint.choice
    checksums = choice.checksums if choice else recipe.source.checksums
    identity = hashlib.sha256(" ".join([name, *checksums]).encode()).hexdigest()
    outline = Outline(name, recipe.task, blueprint.plan.settings, identity, recipe.languages)
    return ReadyModel(name, blueprint.key, cached_folder(blueprint), outline, choice)


def prepare(blueprint: Blueprint, *, repair: bool = False) -> Bundle:
    """The blueprint's bundle in the cache, made now if it is not there.

    Args:
        repair: Compare the cached files' SHA-256, not only their sizes, before keeping them.
    """
    if bundle := cached(blueprint, repair=repair):
        return bundle
    folder = cached_folder(blueprint)
    try:
        with building(folder) as scratch, without_waiting():
            if bundle := cached(blueprint, repair=repair):  # made while this process waited
                return bundle
            _announce_download(blueprint)
            filled = fill(blueprint, None, scratch / "new")
            folder.parent.mkdir(exist_ok=True)
            if folder.exists():
                folder.rename(scratch / "damaged")
            filled.folder.rename(folder)
    except OSError as error:
        if error.errno is None:  # one of ours, which already says what to do
            raise
        raise BundleError(
            f"Could not prepare {blueprint.name} in {cache_folder()}: {error.strerror}. "
            "Set SPEECHZOO_CACHE to a folder that you can write to, and that has room."
        ) from error
    bundle = Bundle(folder, filled.manifest)
    _announce(blueprint, bundle)
    return bundle


def cached_folder(blueprint: Blueprint) -> Path:
    return ready_folder() / blueprint.key


def cached(blueprint: Blueprint, *, repair: bool = False) -> Bundle | None:
    """The bundle, if the cache holds it whole. Nothing is written: it may be read-only."""
    return _whole(cached_folder(blueprint), repair=repair)


def cached_languages(name: str) -> list[str]:
    """Those in which this release has prepared a model. No catalogue is read."""
    bundles = filter(None, map(_whole, ready_folder().glob(f"{Blueprint.named(name).key}-*")))
    return sorted({code for each in bundles for code in each.manifest.recipe.languages})


def _whole(folder: Path, *, repair: bool = False) -> Bundle | None:
    try:
        bundle = Bundle.open(folder)
        if repair:
            bundle.check()
        files = bundle.manifest.files.items()
        whole = all(bundle.path(name).stat().st_size == file.size for name, file in files)
    except (BundleError, OSError):
        return None
    return bundle if whole else None


def fill(blueprint: Blueprint, checkpoint: Path | None, folder: Path) -> Bundle:
    """Make a bundle in a folder, and run its probes.

    `checkpoint` is as in an export: other weights of the same shapes, or None for the released
    ones. The manifest is written last, so a folder in which this failed is not a bundle.
    """
    from speechzoo_conversion.filling import probe_cases, write_unverified  # for first use only

    bundle = write_unverified(blueprint, checkpoint, folder)
    manifest, plan = bundle.manifest, blueprint.plan
    tolerances = manifest.recipe.tolerances_at(manifest.precision) or {}
    kind = task_class(manifest.task)
    task = kind(bundle, OnnxBackend(bundle, threads=1, tune=kind.tune_session))
    cases = probe_cases(blueprint, manifest)

    is_recorded = plan.evidence == "recorded" and manifest.source.released
    if is_recorded:
        shutil.copyfile(blueprint.path(PROBES), folder / PROBES)
    else:
        # With no answers of the original, a second run shows only that ours are finite and
        # steady. `speechzoo check` can then compare another runtime or provider with this one.
        cases = judged_cases(_own_answers(task, cases), manifest.recipe, manifest.precision)
        save_cases(folder / PROBES, cases)
    deviations = compare(task, cases, tolerances)
    if faults := [str(deviation) for deviation in worst(deviations) if not deviation.passed]:
        raise _failure(plan.name, "; ".join(faults))

    bundle = bundle.listing(PROBES)
    report = Report(
        passed=True,
        evidence=plan.evidence if manifest.source.released else "architecture",
        absence="A ready model is made without the original. Install it",
        diagnosis=None,
        released=manifest.source.released,
        notes=manifest.notes,
        tolerances=tolerances,
        summary=worst(deviations) if is_recorded else [],
        deviations=deviations if is_recorded else [],
        versions=_versions(),
        reference_versions=plan.reference_versions if is_recorded else {},
        fingerprint=bundle.manifest.fingerprint,
        files=bundle.manifest.verified_files,
    )
    (folder / REPORT).write_bytes(to_json(report).encode())
    bundle = bundle.listing(REPORT)
    (folder / MANIFEST).write_bytes(bundle.manifest.to_json().encode())
    return bundle


def _own_answers(task: Observable, cases: list[Case]) -> list[Case]:
    try:
        return [(probe, task.observe(probe)) for probe, _ in cases]
    except SpeechZooError as error:
        raise _failure(task.bundle.manifest.name, first_line(error)) from error


def _versions() -> dict[str, str]:
    import onnxruntime

    return {
        "python": platform.python_version(),
        "speechzoo": __version__,
        "numpy": np.__version__,
        "onnxruntime": onnxruntime.__version__,
    }


def _failure(name: str, faults: str) -> VerificationError:
    return VerificationError(
        f"{name} failed its check on onnxruntime {_versions()['onnxruntime']}, and was not "
        f"kept: {faults}. Upgrade onnxruntime and speechzoo, or export it with speechzoo-export."
    )


def _announce_download(blueprint: Blueprint) -> None:
    """A package's size is known to nobody beforehand, so say it while there is time to stop."""
    if absent := [file for file in package_files(blueprint) if not file.is_on_disk]:
        terms = blueprint.plan.license
        logger.warning(
            f"Downloading {blueprint.title}: {total_size(absent)}, under the {terms.name}.",
            extra=_NOTICE,
        )


def _announce(blueprint: Blueprint, bundle: Bundle) -> None:
    """What a user must know of weights that they did not fetch themselves. It is said once."""
    terms, text = bundle.manifest.license, bundle.path(LICENSE)
    sentences = [f"{blueprint.title} is ready."]
    if terms.id != UNKNOWN_LICENSE:
        sentences.append(f"Its weights are under the {terms.name} ({terms.id}).")
    sentences += [license_terms(terms), terms.note or "", f"The text is in {text}"]
    logger.warning(" ".join(filter(None, sentences)), extra=_NOTICE)
    if bundle.report().evidence == "architecture":
        logger.warning(
            f"Its evidence is 'architecture'. {UNSEEN_WEIGHTS} An export does that: "
            f"{blueprint.export_command}",
            extra=_NOTICE,
        )
    elif bundle.report().evidence == "authors":
        logger.warning(f"Its evidence is 'authors'. {UNCOMPARED['authors']}", extra=_NOTICE)
    if checked := blueprint.plan.notes.get("checked"):
        logger.warning(checked, extra=_NOTICE)
