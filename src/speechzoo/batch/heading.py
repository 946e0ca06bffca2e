"""The first line of a journal: what made the results, and which runs may go on with them."""

import json
from pathlib import Path
from typing import LiteralString

import msgspec

from speechzoo.batch.rows import Model, Rows
from speechzoo.bundle.location import READY
from speechzoo.errors import InputError
from speechzoo.tables.formats import Format
from speechzoo.tables.inputs import Inputs

FORMAT_VERSION = 2


class Heading(msgspec.Struct, frozen=True, kw_only=True):
    """What made the results.

    Attributes:
        model: Its name in the rows.
        source: What finds the model again. Some released journals lack it, and `inputs` too.
        fingerprint: The model's identity.
        inputs: The options that say which audio an input stands for, such as a list's times.
    """

    format_version: int = FORMAT_VERSION
    command: str
    model: str
    source: str | None = None
    fingerprint: str
    options: dict[str, object]
    inputs: dict[str, object] | None = None
    format: str
    columns: list[str]


def heading_of(rows: Rows[Model], inputs: Inputs, format: Format) -> Heading:
    reading = {"times": inputs.times, "track": next((item.track for item in inputs), None)}
    return Heading(
        command=rows.command,
        model=rows.model_name,
        source=rows.loader.source,
        fingerprint=rows.loader.identity,
        options=rows.chosen_options(),
        inputs={name: value for name, value in reading.items() if value is not None},
        format=format.name,
        columns=list(format.columns),
    )


def read_heading(journal: Path) -> Heading | None:
    """None if there is no journal, or if its run ended before the first line was whole."""
    if not journal.is_file():
        return None
    with journal.open("rb") as file:
        return parse_heading(file.readline(), journal)


def parse_heading(line: bytes, journal: Path) -> Heading | None:
    if not line.endswith(b"\n"):
        return None
    try:
        fields = json.loads(line)
        if fields["format_version"] <= FORMAT_VERSION:
            return msgspec.convert(fields, Heading)
    except (ValueError, TypeError, KeyError):
        raise cannot_resume(journal, "is damaged") from None
    raise InputError("{path} was written by a newer speechzoo. Upgrade to resume.", path=journal)


def check_same_run(earlier: Heading, run: Heading, results: Path) -> None:
    """Refuse to add results that would mean something else than the earlier ones."""
    if earlier.fingerprint != run.fingerprint and not _is_same_ready_model(earlier, run):
        raise cannot_resume(
            results,
            "holds results from another model ({then}) than this one ({now})",
            then=f"{earlier.model}, {earlier.fingerprint[:12]}",
            now=f"{run.model}, {run.fingerprint[:12]}",
        )
    for name in ("command", "options", "inputs", "format", "columns"):
        then, now = (json.dumps(getattr(each, name), sort_keys=True) for each in (earlier, run))
        if then != now and getattr(earlier, name) is not None:
            reason = "was begun with the {name} {then}, but this run has {now}"
            if name == "options":
                reason += ". Repeat the earlier ones to resume"
            elif name == "inputs":
                reason += ". Repeat its `times`, `no_segments` or `track`"
            raise cannot_resume(results, reason, name=name, then=then, now=now)


def cannot_resume(path: Path, reason: LiteralString, **fields: object) -> InputError:
    advice = "Choose another output, or start afresh with `overwrite`."
    return InputError("{path} " + reason + ". " + advice, path=path, option="overwrite", **fields)


def _is_same_ready_model(earlier: Heading, run: Heading) -> bool:
    """A heading with no `source` has the fingerprint of graphs that may have been rebuilt since.

    No model with a language in its source was ready then: a run of that name used an export.
    """
    source = run.source or ""
    is_ready = source.startswith(READY) and "/" not in source
    return is_ready and earlier.source is None and earlier.model == run.model
