"""How SpeechBrain's and NeMo's manifests name their audio, put as a plain list would."""

import re
from pathlib import Path

from speechzoo.tables.items import Row
from speechzoo.tables.paths import is_file

_PLACEHOLDER = re.compile(r"(\{(data_?\w*|root)\}|\$(data_?\w*|root))/+", re.IGNORECASE)


def without_placeholder(entry: str) -> str:
    """SpeechBrain's `{data_root}/` or `$data_root/` is the folder where the list's paths start."""
    placeholder = _PLACEHOLDER.match(entry)
    return entry[placeholder.end() :] if placeholder else entry


def flattened(row: Row) -> Row:
    """SpeechBrain's `{"file": ..., "start": ..., "stop": ...}` as a path and times in samples."""
    part = row.get("wav")
    if not isinstance(part, dict) or "file" not in part:
        return row
    start = part.get("start", 0)
    stop = part.get("stop", start)  # If they are equal, it goes on to the end.
    times = {"start_sample": start, "stop_sample": None if stop == start else stop}
    return row | {"wav": part["file"]} | (times if start or stop else {})


def in_nemo_shard(row: Row, entry: str, folder: Path) -> str | None:
    """The path of a tarred manifest's entry. A file that is listed again gains `-sub1`."""
    if "shard_id" in row:
        above = folder.parent if folder.name else Path("..")  # Of `sharded_manifests`.
        for shard in (place / f"audio_{row['shard_id']}.tar" for place in (folder, above)):
            if is_file(shard):
                return f"{shard}/" + re.sub(r"-sub\d+(?=\.\w+$)", "", entry)
    return None
