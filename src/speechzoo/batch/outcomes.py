"""Computing one input's rows, so that whatever goes wrong costs only that input."""

import errno
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from speechzoo.batch.rows import Model, Request, Row, Rows
from speechzoo.errors import SpeechZooError, UsageError, first_line
from speechzoo.messages import Message
from speechzoo.notices import collect_warnings

_OUTPUT_ERRORS = (errno.EPIPE, errno.ENOSPC, errno.EDQUOT)


@dataclass(frozen=True)
class Outcome:
    """What became of one input: its rows, or why there are none."""

    rows: list[Row] = field(default_factory=list)
    error: Message | None = None
    warnings: list[Message] = field(default_factory=list)
    totals: Mapping[str, float] = field(default_factory=dict)
    complete: bool = True
    """False if more of the same input follows."""


def compute_whole(rows: Rows[Model], model: Model, request: Request) -> Outcome:
    parts = list(compute_in_parts(rows, model, request))
    last = parts[-1]
    keeps_rows = last.error is None or rows.incremental
    return Outcome(
        rows=[row for part in parts for row in part.rows] if keeps_rows else [],
        error=last.error,
        warnings=[message for part in parts for message in part.warnings],
        totals=last.totals,
    )


def compute_in_parts(rows: Rows[Model], model: Model, request: Request) -> Iterator[Outcome]:
    """An outcome for each row as it comes, and then a complete one."""

    def compute() -> Iterator[Row]:
        yield from rows.compute(model, request)

    computed, complete = compute(), False
    while not complete:
        with collect_warnings() as messages:
            try:
                outcome = Outcome([next(computed)], warnings=messages, complete=False)
            except StopIteration:
                outcome = Outcome(warnings=messages, totals=dict(request.totals))
            except Exception as error:  # One odd file must not end a run over a million.
                if _would_fail_every_input(error):
                    raise
                outcome = Outcome(error=_describe(error, request), warnings=messages)
        complete = outcome.complete
        yield outcome


def _would_fail_every_input(error: Exception) -> bool:
    cause = error.__cause__ or error
    is_output_lost = isinstance(cause, OSError) and cause.errno in _OUTPUT_ERRORS
    return is_output_lost or isinstance(error, UsageError)


def _describe(error: Exception, request: Request) -> Message:
    if isinstance(error, SpeechZooError):
        return error.message
    if os.environ.get("SPEECHZOO_DEBUG"):
        raise error
    cause = f"{type(error).__name__}: {first_line(error)}"
    return Message("{path} failed with {cause}.", path=request.name, cause=cause)
