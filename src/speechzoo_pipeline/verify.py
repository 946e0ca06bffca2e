"""The gate: the public task class against the original, on the same raw input."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path
from typing import get_args

from speechzoo.bundle.card.render import render_card
from speechzoo.bundle.describe import EVIDENCE
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import CARD, MANIFEST, PROBES, REPORT, to_json
from speechzoo.bundle.parity import Tolerances, compare, judged_cases, worst
from speechzoo.bundle.report import Evidence, Report
from speechzoo.errors import BundleError, CheckpointError, VerificationError
from speechzoo.probes import save_cases
from speechzoo.tasks import Task
from speechzoo_pipeline.convert import Converted, convert
from speechzoo_pipeline.eager import eager_task
from speechzoo_pipeline.evidence import ExpectedAnswers, gather, versions
from speechzoo_pipeline.recipes import Job
from speechzoo_pipeline.staging import install, staging_folder

logger = logging.getLogger(__name__)

__all__ = ["verify"]

_TOOLS = ("speechzoo", "numpy", "onnx", "onnxruntime", "onnxscript", "torch")


def verify(job: Job) -> Path:
    """Verify an exported bundle again, and write the outcome into its report."""
    if not (job.folder / MANIFEST).is_file():
        raise BundleError(
            "There is no bundle in {path}. Export it first, with the same keys: speechzoo-export "
            "model={name}",
            path=job.folder,
            name=job.recipe.name,
        )
    bundle = Bundle.open(job.folder)
    bundle.check(name for name in bundle.manifest.files if name not in (CARD, REPORT, PROBES))
    converted = convert(job, bundle.manifest.precision)
    if not _has_same_weights(bundle, converted):
        raise CheckpointError(
            "{path} was exported from other files than {original}. Give the model= and "
            "checkpoint= that it was exported with.",
            path=job.folder,
            original=converted.conversion.original,
        )
    if missing := {spec.name for spec in converted.network.graphs()} - set(bundle.manifest.graphs):
        raise BundleError(
            "{path} still runs, but lacks what is verified today: the graph {missing}. Export it "
            "again, with the same keys: speechzoo-export model={recipe}",
            path=job.folder,
            missing=", ".join(sorted(missing)),
            recipe=job.recipe.name,
        )
    with staging_folder() as folder:
        shutil.copytree(job.folder, folder, dirs_exist_ok=True)
        report = verify_staged(job, converted, Bundle(folder, bundle.manifest))
        if not report.passed or not _has_stronger_report(bundle, report):
            install(folder, job.folder)
    announce_verdict(report, job.folder)
    return job.folder


def verify_staged(job: Job, converted: Converted, bundle: Bundle) -> Report:
    """Compare a staged bundle with the best evidence; add its probes, report and card."""
    tolerances = job.tolerances(bundle.manifest.precision)

    def network() -> Task:
        return eager_task(bundle, converted.network.graphs())

    expected = gather(job, converted, network)
    cases = judged_cases(expected.cases, job.recipe, bundle.manifest.precision)
    expected = replace(expected, cases=cases)
    deviations = compare(Task.load(bundle.folder), expected.cases, tolerances)
    passed = all(deviation.passed for deviation in deviations)

    save_cases(bundle.folder / PROBES, expected.cases)
    bundle = bundle.listing(PROBES)
    report = Report(
        passed=passed,
        evidence=expected.evidence,
        absence=expected.absence,
        diagnosis=None if passed else _diagnose(expected, network(), tolerances),
        released=converted.released,
        notes=bundle.manifest.notes,
        tolerances=tolerances,
        summary=worst(deviations),
        deviations=deviations,
        versions=versions(_TOOLS),
        reference_versions=expected.versions,
        fingerprint=bundle.manifest.fingerprint,
        files=bundle.manifest.verified_files,
    )
    (bundle.folder / REPORT).write_bytes(to_json(report).encode())
    (bundle.folder / CARD).write_bytes(render_card(bundle, report).encode())
    bundle = bundle.listing(REPORT, CARD)
    (bundle.folder / MANIFEST).write_bytes(bundle.manifest.to_json().encode())
    return report


def announce_verdict(report: Report, folder: Path) -> None:
    """Log the outcome. A missed tolerance is an error."""
    against = EVIDENCE[report.evidence]
    if not report.passed:
        faults = "; ".join(str(deviation) for deviation in report.summary if not deviation.passed)
        raise VerificationError(
            f"{folder.name} failed verification against {against}: {faults}. {report.diagnosis}"
        )
    logger.info(
        f"Verified {folder} against {against}, on {report.probe_count} probes. Worst deviations:"
    )
    for deviation in report.summary:
        logger.info(f"  {deviation}")
    if report.evidence == "network":
        logger.warning(
            "the original did not run, so this bundle is unproven and cannot be "
            f"published. {report.absence}"
        )


def _has_same_weights(bundle: Bundle, converted: Converted) -> bool:
    source = bundle.manifest.source
    if source.released and converted.released and converted.recipe.blueprint:
        # A ready model was made from the weights alone, without the files that go with them.
        return set(source.checksums) <= set(converted.checksums)
    return source.checksums == converted.checksums


def _diagnose(expected: ExpectedAnswers, network: Task, tolerances: Tolerances) -> str:
    if all(deviation.passed for deviation in compare(network, expected.cases, tolerances)):
        return "The PyTorch network passes, so the fault lies in the ONNX file or its export."
    return "The PyTorch network fails too, so the fault lies in the conversion or the network."


def _has_stronger_report(bundle: Bundle, report: Report) -> bool:
    """A check without the original does not erase an earlier verdict that was reached with it."""
    try:
        bundle.check()
        earlier = bundle.report()
    except BundleError:
        return False
    strength = get_args(Evidence).index
    is_stronger = strength(earlier.evidence) > strength(report.evidence)
    return is_stronger and earlier.fingerprint == report.fingerprint
