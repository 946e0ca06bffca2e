"""The gate: the public task class against the original, on the same raw input."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import speechzoo
from speechzoo.bundle import CARD, MANIFEST, PROBES, REPORT, Bundle, FileInfo, to_json
from speechzoo.console import say
from speechzoo.describe import EVIDENCE, probe_count
from speechzoo.errors import BundleError, CheckpointError, VerificationError
from speechzoo.parity import Deviation, Tolerances, compare, worst
from speechzoo.probes import save_cases
from speechzoo.tasks import Task
from speechzoo_pipeline.card import render_card
from speechzoo_pipeline.convert import Converted, checksums, convert
from speechzoo_pipeline.eager import eager_task
from speechzoo_pipeline.evidence import STRENGTH, Evidence, gather, versions
from speechzoo_pipeline.recipes import Job
from speechzoo_pipeline.staging import install, workshop

__all__ = ["verify"]

_TOOLS = ("speechzoo", "numpy", "onnx", "onnxruntime", "onnxscript", "torch")


def verify(job: Job) -> Path:
    """Verify an exported bundle again, and write the outcome into its report."""
    if not (job.folder / MANIFEST).is_file():
        raise BundleError(
            f"There is no bundle in {job.folder}. Export it first, with the same keys: "
            f"speechzoo-export model={job.recipe['name']}"
        )
    bundle = Bundle.open(job.folder)
    bundle.check(name for name in bundle.manifest.files if name not in (CARD, REPORT, PROBES))
    converted = convert(job, bundle.manifest.precision)
    if converted.checksums != checksums(bundle.manifest.source.get("files", {})):
        raise CheckpointError(
            f"{job.folder} was exported from other files than {converted.conversion.original}. "
            "Give the model= and checkpoint= that it was exported with."
        )
    with workshop() as folder:
        shutil.copytree(job.folder, folder, dirs_exist_ok=True)
        report = examine(job, converted, Bundle(folder, bundle.manifest))
        if not report["passed"] or not _has_stronger_report(bundle, report):
            install(folder, job.folder)
    conclude(report, job.folder)
    return job.folder


def examine(job: Job, converted: Converted, bundle: Bundle) -> dict[str, Any]:
    """Compare a staged bundle with the best evidence; add its probes, report and card."""
    tolerances = job.tolerances(bundle.manifest.precision)

    def network() -> Task:
        return eager_task(bundle, converted.network.graphs())

    evidence = gather(job, converted, network)
    deviations = compare(speechzoo.load(bundle.folder), evidence.cases, tolerances)
    passed = all(deviation.passed for deviation in deviations)

    save_cases(bundle.folder / PROBES, evidence.cases)
    bundle = _listing(bundle, PROBES)
    files = bundle.manifest.files
    report = {
        "passed": passed,
        "evidence": evidence.kind,
        "absence": evidence.absence,
        "diagnosis": None if passed else _diagnose(evidence, network(), tolerances),
        "released": converted.released,
        "notes": bundle.manifest.notes,
        "tolerances": tolerances,
        "summary": _rows(worst(deviations)),
        "deviations": _rows(deviations),
        "versions": versions(_TOOLS),
        "reference_versions": evidence.versions,
        "fingerprint": bundle.manifest.fingerprint,
        "files": {name: file.sha256 for name, file in files.items() if name not in (REPORT, CARD)},
    }
    (bundle.folder / REPORT).write_bytes(to_json(report).encode())
    (bundle.folder / CARD).write_bytes(render_card(bundle.manifest, report, bundle.folder).encode())
    bundle = _listing(bundle, REPORT, CARD)
    (bundle.folder / MANIFEST).write_bytes(bundle.manifest.to_json().encode())
    return report


def conclude(report: dict[str, Any], folder: Path) -> None:
    """Tell the user the outcome. A missed tolerance is an error."""
    against = EVIDENCE[report["evidence"]]
    rows = [{key: row[key] for key in row if key != "passed"} for row in report["summary"]]
    summary = [Deviation(**row) for row in rows]
    if not report["passed"]:
        faults = "; ".join(str(deviation) for deviation in summary if not deviation.passed)
        raise VerificationError(
            f"{folder.name} failed verification against {against}: {faults}. {report['diagnosis']}"
        )
    count = probe_count(report)
    say(f"Verified {folder} against {against}, on {count} probes. Worst deviations:")
    for deviation in summary:
        say(f"  {deviation}")
    if report["evidence"] == "network":
        say(
            "warning: the original did not run, so this bundle is unproven and cannot be "
            f"published. {report['absence']}"
        )


def _diagnose(evidence: Evidence, network: Task, tolerances: Tolerances) -> str:
    if all(deviation.passed for deviation in compare(network, evidence.cases, tolerances)):
        return "The PyTorch network passes, so the fault lies in the ONNX file or its export."
    return "The PyTorch network fails too, so the fault lies in the conversion or the network."


def _rows(deviations: Sequence[Deviation]) -> list[dict[str, Any]]:
    return [asdict(deviation) | {"passed": deviation.passed} for deviation in deviations]


def _listing(bundle: Bundle, *names: str) -> Bundle:
    files = bundle.manifest.files | {name: FileInfo.of(bundle.folder / name) for name in names}
    return Bundle(bundle.folder, replace(bundle.manifest, files=files))


def _has_stronger_report(bundle: Bundle, report: dict[str, Any]) -> bool:
    """A check without the original does not erase an earlier verdict that was reached with it."""
    try:
        bundle.check()
        earlier = bundle.report()
        stronger = STRENGTH.index(earlier["evidence"]) > STRENGTH.index(report["evidence"])
        return stronger and earlier["fingerprint"] == report["fingerprint"]
    except (BundleError, KeyError, ValueError):
        return False
