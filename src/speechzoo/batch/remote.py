"""What a Dask worker runs.

Each of its threads hands its files to a child process. A file that crashes a decoder therefore
ends neither the Dask worker nor the work of its other threads. With a provider, the children share
one model, which the Dask worker holds for as long as any of them lives.
"""

import contextlib
import pickle
import socket
import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

from speechzoo._version import __version__
from speechzoo.batch.hosting import Host
from speechzoo.batch.worker import Worker
from speechzoo.errors import SpeechZooError, first_line

IDLE_SECONDS = 30.0
"""A child that has had no work for this long ends, and frees the model's memory."""

_lock = threading.Lock()
_idle: defaultdict[bytes, dict[Worker[Any], threading.Timer]] = defaultdict(dict)
_hosts: WeakValueDictionary[bytes, Host] = WeakValueDictionary()


def compute(version: str, rows: bytes, requests: bytes) -> bytes | str:
    """The pickled outcomes, or why this worker can give none.

    It takes and returns no class of ours, and raises nothing, so Dask needs no speechzoo to pass
    it on, and an error that reaches the client is the cluster's own.
    """
    worker_name = f"The Dask worker on {socket.gethostname()}"
    if version != __version__:
        return (
            f"{worker_name} has speechzoo {__version__}, and this machine has {version}. "
            "Install the same version on every worker."
        )
    try:
        with _borrowed_worker(rows) as worker:
            return pickle.dumps(worker.compute(pickle.loads(requests)))
    except SpeechZooError as error:
        return f"{worker_name} cannot run the model. {error}"
    except Exception as error:
        return f"{worker_name} failed with {type(error).__name__}: {first_line(error)}."


@contextlib.contextmanager
def _borrowed_worker(rows: bytes) -> Iterator[Worker[Any]]:
    with _lock:
        if _idle[rows]:
            worker, timer = _idle[rows].popitem()
            timer.cancel()
        else:
            worker = Worker(pickle.loads(rows), threads=1, host=_hosts.setdefault(rows, Host()))
    try:
        yield worker
    finally:
        timer = threading.Timer(IDLE_SECONDS, _retire, (rows, worker))
        timer.daemon = True
        with _lock:
            _idle[rows][worker] = timer
        timer.start()


def _retire(rows: bytes, worker: Worker[Any]) -> None:
    with _lock:
        if _idle[rows].pop(worker, None) is not None:
            worker.close()
        if not _idle[rows]:
            del _idle[rows]
