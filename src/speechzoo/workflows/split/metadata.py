"""LJSpeech's `metadata.csv`, which is written from the manifest at the end of each run."""

import json
from pathlib import Path, PurePosixPath

from speechzoo.errors import UsageError
from speechzoo.files import atomic_output, hash_file
from speechzoo.tables.formats import encode

METADATA = "metadata.csv"
_CHECKSUM = ".metadata.sha256"


def check_replaceable(folder: Path) -> None:
    """Refuse to go on if somebody has written the file, or corrected its text."""
    if (folder / METADATA).exists() and not _is_ours(folder):
        raise UsageError(
            "{path} is not as split wrote it, so it stays. Move it away, or start afresh with "
            "`overwrite`.",
            path=folder / METADATA,
            option="overwrite",
        )


def write_metadata(manifest: Path) -> None:
    """A line `id|text|normalized text` for each clip. Trainers split it at every bar."""
    path = manifest.with_name(METADATA)
    with (
        atomic_output(path, overwrite=True) as partial,
        partial.open("wb") as metadata,
        manifest.open("rb") as lines,
    ):
        for clip in (json.loads(line) for line in lines if line.endswith(b"\n")):
            text = " ".join(clip["text"].replace("|", " ").split())
            metadata.write(encode(f"{PurePosixPath(clip['audio_filepath']).stem}|{text}|{text}\n"))
    manifest.with_name(_CHECKSUM).write_text(hash_file(path), "ascii")


def remove_metadata(folder: Path) -> None:
    """That of an earlier corpus, whose clips are gone."""
    if _is_ours(folder):
        (folder / METADATA).unlink()
        (folder / _CHECKSUM).unlink()


def _is_ours(folder: Path) -> bool:
    path, checksum = folder / METADATA, folder / _CHECKSUM
    return path.is_file() and checksum.is_file() and checksum.read_text("ascii") == hash_file(path)
