"""What may be published, and the files that go to the Hub. Needs neither torch nor Hydra."""

import logging
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from speechzoo.bundle.blueprint import ready_names
from speechzoo.bundle.card.render import render_card
from speechzoo.bundle.describe import columns, license_terms, size_text
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import CARD, LICENSE, MANIFEST, PROBES, REPORT, FileInfo
from speechzoo.bundle.recipe import UNKNOWN_LICENSE
from speechzoo.bundle.report import PUBLISHABLE, Evidence, Report
from speechzoo.errors import BundleError, PublishError, UsageError
from speechzoo.files import expand_home
from speechzoo.notices import warn
from speechzoo.originals.hub_client import is_repo_id, is_revision
from speechzoo_pipeline.upload import Destination, upload

logger = logging.getLogger(__name__)

if TYPE_CHECKING:
    from speechzoo_pipeline.recipes import Job

__all__ = ["publish"]

_AGAIN = "Export it again, or run speechzoo-verify."


@dataclass(frozen=True)
class Publication:
    """A bundle that passed the gate, read once, so that what was checked is what is sent."""

    bundle: Bundle
    evidence: Evidence
    files: dict[str, bytes]


def publish(job: "Job") -> str:
    """Upload the job's bundle in one commit, and return its address."""
    options = job.options
    if options.repo is None:
        raise UsageError("Say where to publish: repo=OWNER/NAME.")
    destination = Destination(
        repo=options.repo.replace("{name}", job.name),
        tag=options.tag,
        private=options.private,
        move_tag=options.move_tag,
        overwrite=options.overwrite,
    )
    check_destination(destination)
    if not (job.folder / MANIFEST).is_file():
        is_ready = job.name in ready_names()
        raise BundleError(
            f"There is no bundle in {job.folder}. Export it first, with the same name= and "
            f"output_dir=: speechzoo-export model={job.recipe.name}"
            + (f". Or: speechzoo download {job.name} -o {job.folder}" if is_ready else "")
        )
    publication = prepare(job.folder, destination.repo)
    _check_license(options.license, publication.bundle)
    return send(publication, destination, options.dry_run)


def check_destination(destination: Destination) -> None:
    repo, tag = destination.repo, destination.tag
    if not is_repo_id(repo):
        raise UsageError(
            f"{repo!r} is not a Hub id. Write repo=OWNER/NAME, in letters, digits, - _ and dots."
        )
    if tag is not None and (tag == "main" or not is_revision(tag)):
        raise UsageError(f"{tag!r} cannot name a tag. Choose a name such as v1.0.")


def prepare(folder: Path, repo: str) -> Publication:
    """Refuse a bundle that is not proven. Its card is written anew, to name ``repo``."""
    bundle = Bundle.open(folder)
    manifest = bundle.manifest
    if absent := [name for name in (REPORT, PROBES, LICENSE) if name not in manifest.files]:
        raise PublishError(
            "{path} cannot be published without {absent}. {again}",
            path=folder,
            absent=", ".join(absent),
            again=_AGAIN,
        )
    report = bundle.report()
    _check_report(bundle, report)
    files = {name: _read(bundle, name) for name in manifest.files}
    files[CARD] = render_card(bundle, report, repo).encode()
    listed = replace(manifest, files=manifest.files | {CARD: _file_info(files[CARD])})
    files[MANIFEST] = listed.to_json().encode()
    return Publication(Bundle(folder, listed), report.evidence, files)


def send(publication: Publication, destination: Destination, dry_run: bool = False) -> str:
    manifest = publication.bundle.manifest
    terms = manifest.license
    if terms.id == UNKNOWN_LICENSE:
        warn(
            f"{manifest.name} states no licence, and its card claims none. Publish only weights "
            "that you may share; to state a licence, export with license=ID."
        )
    elif terms.commercial is False:
        logger.info(f"Licence of {manifest.name}: {terms.id}. {license_terms(terms)}")
    if not dry_run:
        logger.info(f"Publishing {publication.bundle.folder} to {destination.repo}")
        summary = f"Publish {manifest.name}, verified (evidence: {publication.evidence})"
        return upload(publication.files, destination, summary)
    rows = [(name, size_text(len(content))) for name, content in sorted(publication.files.items())]
    private = " (private)" if destination.private else ""
    tagged = f", tagged {destination.tag}" if destination.tag else ""
    return (
        f"Dry run: no server was contacted. {publication.bundle.folder} may be published, "
        f"and would go to {destination.repo}{private}{tagged}, as:\n"
        f"{columns(rows, '  ')}"
    )


def _check_license(given: str | None, bundle: Bundle) -> None:
    """The export's keys may be repeated, but a licence is written into the graphs."""
    found = bundle.manifest.license.id
    if given is None or found == given.lower():
        return
    path, text = expand_home(given), bundle.path(LICENSE).read_text("utf-8", errors="replace")
    if not path.is_file() or path.read_text("utf-8-sig", errors="replace") != text:
        raise UsageError(
            "{path} has the licence {found}, and publishing cannot change it. Give "
            "license={given} to speechzoo-export.",
            path=bundle.folder,
            found=found,
            given=given,
        )


def _check_report(bundle: Bundle, report: Report) -> None:
    manifest, refusal = bundle.manifest, f"{bundle.folder} cannot be published"
    deviations = report.deviations
    if report.evidence == "authors":
        raise PublishError(
            f"{refusal}: it is the authors' own ONNX file, and was compared with nothing. "
            f"Publish an export instead: speechzoo-export model={manifest.recipe.name}"
        )
    if report.passed and report.evidence not in PUBLISHABLE:
        step = (report.absence or "Install the original").rstrip(".")
        raise PublishError(
            f"{refusal}: its evidence is only {report.evidence!r}, so it was never compared "
            f"with the original. {step}. Then run speechzoo-verify."
        )
    if not report.passed or not deviations or not all(each.passed for each in deviations):
        raise PublishError(f"{refusal}: it failed verification. Fix the cause, and export again.")
    listed, verified = manifest.verified_files, report.files
    changed = sorted(name for name in listed | verified if listed.get(name) != verified.get(name))
    if changed or report.fingerprint != manifest.fingerprint:
        raise PublishError(
            f"{refusal}: {', '.join(changed) or MANIFEST} changed after verification, and does "
            f"not match the hashes in {REPORT}. {_AGAIN}"
        )


def _read(bundle: Bundle, name: str) -> bytes:
    path = bundle.path(name)
    if not path.is_file():
        bundle.check([name])
    content = path.read_bytes()
    if _file_info(content) == bundle.manifest.files[name]:
        return content
    if name == CARD:
        raise PublishError(
            "{path} does not have the SHA-256 in the manifest. The card is generated, so your "
            "edits would be lost: put them in the recipe's card.description, and export again.",
            path=path,
        )
    bundle.check([name])
    raise PublishError("{path} changed while it was being read. Publish again.", path=path)


def _file_info(content: bytes) -> FileInfo:
    return FileInfo(sha256(content).hexdigest(), len(content))
