"""A recipe to a verified bundle."""

import logging
from collections.abc import Mapping
from pathlib import Path

from speechzoo import __version__
from speechzoo.bundle.describe import APPROXIMATE, graph_metadata
from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import LICENSE, MANIFEST, FileInfo, Manifest, is_safe_name
from speechzoo.bundle.recipe import Precision, Recipe
from speechzoo.errors import ExportError
from speechzoo.records import Json, plain
from speechzoo_pipeline.convert import Converted, convert
from speechzoo_pipeline.graphs import export_graph
from speechzoo_pipeline.licenses import choose_license
from speechzoo_pipeline.recipes import Job
from speechzoo_pipeline.staging import check_target, install, staging_folder
from speechzoo_pipeline.verify import announce_verdict, verify_staged

logger = logging.getLogger(__name__)

__all__ = ["export"]


def export(job: Job) -> Path:
    """Convert, export and verify. Only a bundle that passes replaces an earlier one."""
    # Refuse a precision with no tolerances, or a folder that must not be replaced, before any work.
    job.tolerances(job.precision)
    check_target(job.folder)

    converted = convert(job, job.precision)
    with staging_folder() as folder:
        bundle = _write_bundle(job, converted, folder)
        report = verify_staged(job, converted, bundle)
        if report.passed:
            install(folder, job.folder)
    announce_verdict(report, job.folder)
    if job.precision == "int8":
        _ask_for_real_data(job)
    return job.folder


def _ask_for_real_data(job: Job) -> None:
    """An option of the probes that is still open is the place for recordings, or a treebank."""
    options = job.part("probes").keywords
    if unset := [f"model.probes.{name}" for name, value in options.items() if value is None]:
        logger.warning(
            f"{job.name} is approximate, and was compared with the original only on made-up "
            f"inputs. To measure it on real ones, export it again with {' and '.join(unset)}=PATH."
        )


def _write_bundle(job: Job, converted: Converted, folder: Path) -> Bundle:
    conversion, precision = converted.conversion, job.precision
    terms, text = choose_license(job, converted.released)
    metadata = graph_metadata(job.recipe, converted.origin, terms, precision)

    graphs = {}
    for spec in converted.network.graphs():
        logger.info(f"Exporting {job.name}/{spec.name}.onnx")
        path = new_file(folder, f"{spec.name}.onnx")
        graphs[spec.name] = export_graph(spec, path, metadata, half=precision == "fp16")
    for name, content in {**conversion.assets, LICENSE: text.encode()}.items():
        new_file(folder, name).write_bytes(content)

    names = sorted([*(graph.file for graph in graphs.values()), *conversion.assets, LICENSE])
    manifest = Manifest(
        speechzoo_version=__version__,
        name=job.name,
        task=job.recipe.task,
        precision=precision,
        source=converted.origin,
        license=terms,
        settings=plain(conversion.settings),
        notes=manifest_notes(conversion.notes, precision),
        recipe=Recipe.read(_without_local_paths(converted.recipe.to_block()), "model"),
        graphs=graphs,
        files={name: FileInfo.of(folder / name) for name in names},
    )
    (folder / MANIFEST).write_bytes(manifest.to_json().encode())
    return Bundle(folder, manifest)


def manifest_notes(notes: Mapping[str, object], precision: Precision) -> Json:
    """The converter's notes, and that the answers are approximate if they are."""
    return plain(notes) | ({"precision": APPROXIMATE} if precision == "int8" else {})


def new_file(folder: Path, name: str) -> Path:
    path = folder / name
    if not is_safe_name(name) or path.exists():
        raise ExportError(f"{name!r} cannot name a file of the bundle. Use a plain, unique name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _without_local_paths(value: object) -> object:
    """A recipe may take the path of a file as an option; the manifest keeps only its name."""
    if isinstance(value, dict):
        return {key: _without_local_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_local_paths(item) for item in value]
    if isinstance(value, str) and (value.startswith(("~/", "../")) or Path(value).is_absolute()):
        return Path(value).name or value
    return value
