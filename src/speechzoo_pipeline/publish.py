"""What may be published, and the files that go to the Hub. Needs neither torch nor Hydra."""

import warnings
from dataclasses import dataclass, fields, replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from speechzoo.bundle import CARD, LICENSE, MANIFEST, PROBES, REPORT, Bundle, FileInfo
from speechzoo.console import say
from speechzoo.describe import columns, license_terms, reading, size_text
from speechzoo.errors import BundleError, PublishError, SpeechZooWarning, UsageError
from speechzoo.files import expand_home
from speechzoo.hub_client import is_repo_id, is_revision
from speechzoo_pipeline.card import render_card
from speechzoo_pipeline.upload import Destination, upload

if TYPE_CHECKING:
    from speechzoo_pipeline.recipes import Job

__all__ = ["publish"]

_AGAIN = "Export it again, or run speechzoo-verify."


@dataclass(frozen=True)
class Parcel:
    """A bundle that passed the gate, read once, so that what was checked is what is sent."""

    bundle: Bundle
    evidence: str
    files: dict[str, bytes]


def publish(job: "Job") -> str:
    """Upload the job's bundle in one commit, and return its address."""
    for key in ("private", "dry_run", "move_tag", "overwrite"):
        if not isinstance(job.options[key], bool):  # so that a typing slip never uploads
            raise UsageError(f"{key}={job.options[key]} is neither true nor false. Give one.")
    destination = Destination(**{key.name: job.options[key.name] for key in fields(Destination)})
    if isinstance(destination.repo, str):
        destination = replace(destination, repo=destination.repo.replace("{name}", job.name))
    check_destination(destination)
    if not (job.folder / MANIFEST).is_file():
        raise BundleError(
            f"There is no bundle in {job.folder}. Export it first, with the same name= and "
            f"output_dir=: speechzoo-export model={job.recipe['name']}"
        )
    parcel = prepare(job.folder, destination.repo)
    _check_license(job.options["license"], parcel.bundle)
    return send(parcel, destination, job.options["dry_run"])


def check_destination(destination: Destination) -> None:
    repo, tag = destination.repo, destination.tag
    if repo is None:
        raise UsageError("Say where to publish: repo=OWNER/NAME.")
    if not is_repo_id(str(repo)):
        raise UsageError(
            f"{repo!r} is not a Hub id. Write repo=OWNER/NAME, in letters, digits, - _ and dots."
        )
    if tag is not None and (not isinstance(tag, str) or tag == "main" or not is_revision(tag)):
        raise UsageError(f"{tag!r} cannot name a tag. Choose a name such as v1.0.")


def prepare(folder: Path, repo: str) -> Parcel:
    """Refuse a bundle that is not proven. Its card is written anew, to name ``repo``."""
    bundle = Bundle.open(folder)
    manifest = bundle.manifest
    if absent := [name for name in (REPORT, PROBES, LICENSE) if name not in manifest.files]:
        raise PublishError(f"{folder} cannot be published without {', '.join(absent)}. {_AGAIN}")
    report = bundle.report()
    with reading(folder):
        _check_report(bundle, report)
        files = {name: _read(bundle, name) for name in manifest.files}
        files[CARD] = render_card(manifest, report, folder, repo).encode()
        listed = replace(manifest, files=manifest.files | {CARD: _file_info(files[CARD])})
        files[MANIFEST] = listed.to_json().encode()
    return Parcel(Bundle(folder, listed), report["evidence"], files)


def send(parcel: Parcel, destination: Destination, dry_run: bool = False) -> str:
    manifest = parcel.bundle.manifest
    terms = manifest.license
    if terms["id"] == "unknown":
        warnings.warn(
            f"{manifest.name} states no licence, and its card claims none. Publish only weights "
            "that you may share; to state a licence, export with license=ID.",
            SpeechZooWarning,
            stacklevel=2,
        )
    elif terms["commercial"] is False:
        say(f"Licence of {manifest.name}: {terms['id']}. {license_terms(terms)}")
    if not dry_run:
        say(f"Publishing {parcel.bundle.folder} to {destination.repo}")
        summary = f"Publish {manifest.name}, verified (evidence: {parcel.evidence})"
        return upload(parcel.files, destination, summary)
    rows = [(name, size_text(len(content))) for name, content in sorted(parcel.files.items())]
    tagged = f", tagged {destination.tag}" if destination.tag else ""
    return (
        f"Dry run: no server was contacted. {parcel.bundle.folder} may be published, and would go "
        f"to {destination.repo}{' (private)' if destination.private else ''}{tagged}, as:\n"
        f"{columns(rows, '  ')}"
    )


def _check_license(given: str | None, bundle: Bundle) -> None:
    """The export's keys may be repeated, but a licence is written into the graphs."""
    found = bundle.manifest.license["id"]
    if given is None or found == given.lower():
        return
    path, text = expand_home(given), bundle.path(LICENSE).read_text("utf-8", errors="replace")
    if not path.is_file() or path.read_text("utf-8-sig", errors="replace") != text:
        raise UsageError(
            f"{bundle.folder} has the licence {found}, and publishing cannot change it. "
            f"Give license={given} to speechzoo-export."
        )


def _check_report(bundle: Bundle, report: dict[str, Any]) -> None:
    manifest, refusal = bundle.manifest, f"{bundle.folder} cannot be published"
    rows = report["deviations"]
    if report["passed"] is not True or not rows or not all(row["passed"] for row in rows):
        raise PublishError(f"{refusal}: it failed verification. Fix the cause, and export again.")
    if report["evidence"] not in ("original", "recorded"):
        raise PublishError(
            f"{refusal}: its evidence is only {report['evidence']!r}, so it was never compared "
            f"with the original. {report.get('absence') or 'Install the original'}".rstrip(".")
            + ". Then run speechzoo-verify."
        )
    listed = {name: f.sha256 for name, f in manifest.files.items() if name not in (REPORT, CARD)}
    verified = report["files"]
    changed = sorted(name for name in listed | verified if listed.get(name) != verified.get(name))
    if changed or report["fingerprint"] != manifest.fingerprint:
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
            f"{path} does not have the SHA-256 in the manifest. The card is generated, so your "
            "edits would be lost: put them in the recipe's card.description, and export again."
        )
    bundle.check([name])
    raise PublishError(f"{path} changed while it was being read. Publish again.")


def _file_info(content: bytes) -> FileInfo:
    return FileInfo(sha256(content).hexdigest(), len(content))
