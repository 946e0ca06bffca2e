"""Running on a Dask cluster whose workers see the same files as this machine."""

import contextlib
import logging
import operator
import os
import pickle
import pkgutil
import time
import uuid
import warnings
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

from speechzoo._version import __version__
from speechzoo.batch.backlog import Backlog
from speechzoo.batch.outcomes import Outcome
from speechzoo.batch.rows import Model, Request, Rows
from speechzoo.batch.turns import batch_size
from speechzoo.errors import SpeechZooError, UsageError, first_line, require

logger = logging.getLogger(__name__)

_REMOTE_FUNCTION = "speechzoo.batch.remote:compute"
_FILES_PER_TASK = 8  # The scheduler spends about a millisecond on each task.
_TASKS_PER_THREAD = 8
_POLL_SECONDS = 2.0
_FETCH_SECONDS = 60.0
_SUBMISSIONS = 3


@dataclass(frozen=True)
class _Task:
    requests: list[Request]
    future: Any
    submissions: int


def run_on_cluster(
    rows: Rows[Model], backlog: Backlog, address: str
) -> Generator[Outcome, None, None]:
    """Yield each request's outcome in order. Dask runs a lost worker's files again elsewhere."""
    distributed = require("distributed", "cluster")
    with contextlib.ExitStack() as stack:
        stack.enter_context(_quiet_dask())
        client, mismatch = _connect(distributed, address)
        stack.callback(client.close)
        try:
            cluster = _Cluster(distributed, client, pickle.dumps(rows))
            yield from cluster.run(backlog, max(batch_size(rows), _FILES_PER_TASK))
        except SpeechZooError:
            raise
        except (CancelledError, OSError, distributed.client.ClosedClientError) as error:
            # A scheduler drops a client whose messages it does not understand, and lives on.
            if mismatch and _answers(client):
                raise SpeechZooError(_other_versions(address, mismatch)) from error
            raise SpeechZooError(
                f"The Dask scheduler at {address} was lost: {first_line(error)}. Start it again."
            ) from error


def _connect(distributed: Any, address: str) -> tuple[Any, str]:
    """A client, and Dask's table of the versions that differ, if any do."""
    if address.lower().startswith(("http://", "https://")):
        raise UsageError(
            "{address} looks like Dask's dashboard. Give `scheduler` the address that "
            "`dask scheduler` prints, such as tcp://host:8786.",
            address=address,
            option="scheduler",
        )
    if address.lower().startswith(("tls://", "wss://")):
        security = distributed.Security()
        if not (security.tls_ca_file and security.tls_client_cert):
            raise UsageError(
                f"{address} needs TLS certificates. In Dask's configuration, under "
                "distributed.comm.tls, set ca-file, client.cert and client.key."
            )
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            client = _new_client(distributed, address)
    except (ImportError, TypeError) as error:  # It refused us, or our first call's arguments.
        details = f"This machine has distributed {distributed.__version__}: {first_line(error)}."
        raise SpeechZooError(_other_versions(address, details)) from error
    except Exception as error:  # An address can be wrong in many ways, each with its own error.
        raise SpeechZooError(
            f"No Dask scheduler answers at {address}: {first_line(error)}. Check the address, such "
            "as tcp://host:8786, and that `dask scheduler` runs there."
        ) from error
    category = distributed.versions.VersionMismatchWarning
    mismatch = "".join(str(each.message) for each in caught if each.category is category)
    if mismatch:
        logger.warning(_other_versions(address, mismatch))
    return client, mismatch


def _new_client(distributed: Any, address: str) -> Any:
    """Dask leaves a client open if it fails to start, and it then hangs the exit for a minute."""
    client = distributed.Client.__new__(distributed.Client)
    try:
        client.__init__(address, set_as_default=False)
    except BaseException:
        with contextlib.suppress(Exception):
            client.close()
        raise
    return client


def _answers(client: Any) -> bool:
    try:
        client.nthreads()
    except Exception:
        return False
    return True


def _other_versions(address: str, details: str) -> str:
    return (
        f"The Dask cluster at {address} has other versions than this machine. Install the same "
        f"ones on both.\n{details.strip()}"
    )


class _Cluster:
    """Keeps enough tasks submitted for the threads that the cluster has at the moment."""

    def __init__(self, distributed: Any, client: Any, rows: bytes) -> None:
        self._distributed = distributed
        self._client = client
        self._rows = rows
        self._threads = 0
        self._surveyed = -_POLL_SECONDS
        self._obstacle: str | None = None

    def run(self, backlog: Backlog, task_size: int) -> Iterator[Outcome]:
        count = backlog.left
        running: deque[_Task] = deque()
        while True:
            self._survey()
            most = max(self._threads, 1) * _TASKS_PER_THREAD
            while len(running) < most and (batch := backlog.take(min(task_size, count // most))):
                running.append(self._submit(batch))
            if not running:
                return
            task = running[0]
            try:
                failure = task.future.exception(timeout=_POLL_SECONDS)
                answer = None if failure else task.future.result(timeout=_FETCH_SECONDS)
            except TimeoutError:  # Ours alone: a task's own error is returned, not raised.
                continue
            running.popleft()
            if isinstance(answer, bytes):
                yield from pickle.loads(answer)
            elif isinstance(failure, self._distributed.KilledWorker):
                running.appendleft(self._submit_again(task))
            else:
                raise SpeechZooError(answer or self._explain(failure))

    def _submit(self, requests: list[Request], submissions: int = 1) -> _Task:
        # The task names our function in a string. A worker that cannot unpickle a task shuts down,
        # whereas one that cannot import a name only fails the task.
        function = (pkgutil.resolve_name, _REMOTE_FUNCTION)
        call = (operator.call, function, __version__, self._rows, pickle.dumps(requests))
        key = f"speechzoo-{uuid.uuid4().hex}"
        return _Task(requests, self._client.get({key: call}, key, sync=False), submissions)

    def _submit_again(self, task: _Task) -> _Task:
        """Files run in child processes, so it is not they that ended the workers."""
        if task.submissions >= _SUBMISSIONS:
            raise SpeechZooError(
                f"Dask workers keep dying, most recently with {task.requests[0].name} in hand. "
                "See their logs: a limit on time or memory is the usual cause."
            )
        return self._submit(task.requests, task.submissions + 1)

    def _survey(self) -> None:
        """Count the threads, since workers come and go, and say so if none can work."""
        if time.monotonic() - self._surveyed < _POLL_SECONDS:
            return
        if self._client.status != "running":
            raise ConnectionError("the connection closed")
        self._threads = sum(self._client.nthreads().values())  # Raises if the scheduler is gone.
        workers = self._client.scheduler_info(n_workers=-1).get("workers", {})
        paused = [name for name, worker in workers.items() if worker["status"] == "paused"]
        self._surveyed = time.monotonic()
        obstacle = None
        if not workers:
            obstacle = "Waiting for the cluster to have a worker."
        elif paused:
            obstacle = (
                f"Dask has paused {len(paused)} of {len(workers)} workers for lack of memory, such "
                f"as {min(paused)}. Their files wait until they have more, or are restarted."
            )
        if obstacle not in (None, self._obstacle):
            logger.warning(obstacle)
        self._obstacle = obstacle

    def _explain(self, failure: BaseException) -> str:
        scheduler = self._distributed.scheduler
        if isinstance(failure, scheduler.NoWorkerError | scheduler.NoValidWorkerError):
            return (
                "The Dask scheduler had no worker within its no-workers-timeout. Start workers "
                "first, or raise that limit."
            )
        versions = self._client.run(
            pkgutil.resolve_name, "speechzoo:__version__", on_error="return"
        )
        if unfit := sorted(name for name, version in versions.items() if version != __version__):
            return (
                f"{len(unfit)} of {len(versions)} Dask workers lack speechzoo {__version__}, such "
                f"as {unfit[0]}: {first_line(failure)}. Install it on every worker."
            )
        return (
            f"The Dask cluster could not run a task: {type(failure).__name__}: "
            f"{first_line(failure)}. Check that it has the same Python, Dask and speechzoo as this "
            "machine."
        )


@contextlib.contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs tracebacks for the faults that are reported here in a line."""
    names = () if os.environ.get("SPEECHZOO_DEBUG") else ("distributed", "distributed.client")
    with contextlib.ExitStack() as stack:
        for dask_logger in map(logging.getLogger, names):
            stack.callback(dask_logger.setLevel, dask_logger.level)
            dask_logger.setLevel(logging.CRITICAL)
        yield
