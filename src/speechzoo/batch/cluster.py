"""Running a job on a Dask cluster whose workers see the same files as this machine."""

import itertools
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import CancelledError
from typing import Any

from speechzoo.batch.jobs import Job, Outcome
from speechzoo.batch.workers import crash_message
from speechzoo.cli.console import say
from speechzoo.errors import BundleError, SpeechZooError, first_line, require

_FILES_PER_TASK = 8  # The scheduler spends about a millisecond on each task.
_TASKS_PER_THREAD = 8
_RECOUNT_SECONDS = 2.0

_model_lock = threading.Lock()
_models: dict[tuple[str, tuple[str, ...]], Any] = {}


def run_on_cluster(
    job: Job, paths: Iterable[str], count: int, address: str
) -> Generator[Outcome, None, None]:
    """Yield each path's outcome in order. Dask runs a lost worker's files again elsewhere."""
    distributed = require("distributed", "cluster")
    if not os.environ.get("SPEECHZOO_DEBUG"):  # Dask logs tracebacks for what is reported below.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SpeechZooError(
            f"No Dask scheduler answers at {address}: {first_line(error)}. Check the address, such "
            "as tcp://host:8786, and that `dask scheduler` runs there."
        ) from error
    try:
        yield from _run(distributed, client, job, paths, count)
    except (CancelledError, OSError) as error:
        raise SpeechZooError(
            f"The Dask scheduler at {address} was lost: {first_line(error)}. Start it again."
        ) from error
    except ModuleNotFoundError as error:
        raise SpeechZooError(
            f"A Dask worker lacks {error.name}. Install the same speechzoo on every worker."
        ) from error
    finally:
        client.close()


def _run(
    distributed: Any, client: Any, job: Job, paths: Iterable[str], count: int
) -> Generator[Outcome, None, None]:
    def submit(batch: list[str]) -> tuple[list[str], Any]:
        return batch, client.submit(_process, job, batch, pure=False)

    remaining = iter(paths)
    running: deque[tuple[list[str], Any]] = deque()
    threads, counted = 0, -_RECOUNT_SECONDS
    while True:
        if time.monotonic() - counted >= _RECOUNT_SECONDS:  # Workers come and go.
            before, threads = threads, sum(client.nthreads().values())
            if not threads and (before or counted < 0):
                say("Waiting for the cluster to have a worker.")
            counted = time.monotonic()
        most = max(threads, 1) * _TASKS_PER_THREAD
        size = max(1, min(_FILES_PER_TASK, count // most))
        while len(running) < most and (batch := list(itertools.islice(remaining, size))):
            running.append(submit(batch))
        if not running:
            return
        batch, future = running[0]
        try:
            outcomes = future.result(timeout=_RECOUNT_SECONDS)
        except TimeoutError:
            continue
        except distributed.KilledWorker:
            if len(batch) > 1:  # Find the file at fault.
                running.popleft()
                running.extendleft(submit([path]) for path in reversed(batch))
                continue
            outcomes = [Outcome(error=crash_message(batch[0]))]
        running.popleft()
        yield from outcomes


def _process(job: Job, paths: list[str]) -> list[Outcome]:
    """Runs on a worker, whose threads share one single-threaded model."""
    identity = (job.bundle.manifest.fingerprint, job.providers)
    with _model_lock:
        if identity not in _models:
            _models.clear()
            try:
                _models[identity] = job.load(threads=1)
            except BundleError as error:
                raise BundleError(
                    f"A Dask worker cannot load {job.bundle.folder}. Put the bundle and the audio "
                    f"on a file system that all workers share. {error}"
                ) from None
        model = _models[identity]
    return [job.process(model, path) for path in paths]
