"""Running a job on this machine: in this process, or in one process for each core.

Processes, not threads, so that a file that crashes a decoder or exhausts memory costs only its own
row. `concurrent.futures` cannot say which file that was, and its workers outlive a killed parent.
"""

import contextlib
import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

from speechzoo.batch.jobs import Job, Outcome
from speechzoo.errors import SpeechZooError

_QUICK_SECONDS = 0.5  # While files take less than this, a worker has its next one at hand.
_AHEAD_PER_WORKER = 256  # How far the others may run on while one works through a long file.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def usable_cores() -> int:
    """The cores that this process may use, within its affinity mask and container quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):  # No such file, or "max".
            text = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files)
            quota, period = map(int, text.split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


def run_here(job: Job, paths: Iterable[str], threads: int) -> Generator[Outcome, None, None]:
    """Yield each path's outcome, from this process."""
    model = job.load(threads)
    for path in paths:
        yield job.process(model, path)


def run_in_processes(
    job: Job, paths: Iterable[str], processes: int, threads: int
) -> Generator[Outcome, None, None]:
    """Yield each path's outcome in order, holding only a bounded number at a time."""
    from multiprocessing.connection import wait

    fresh = enumerate(paths)
    returned: deque[tuple[int, str]] = deque()
    done: dict[int, Outcome] = {}
    suspects: set[int] = set()
    taken = yielded = 0
    workers: list[_Worker] = []
    try:
        workers.extend(_Worker(job, threads) for _ in range(processes))
        while True:
            for is_free in (lambda w: not w.tasks, lambda w: len(w.tasks) == 1 and w.is_quick):
                for worker in filter(is_free, workers):
                    if returned:
                        worker.send(returned.popleft())
                    elif taken - yielded < processes * _AHEAD_PER_WORKER and (
                        task := next(fresh, None)
                    ):
                        taken += 1
                        worker.send(task)
            if taken == yielded:
                return
            ready = wait([worker.connection for worker in workers])
            for place, worker in enumerate(workers):
                if worker.connection not in ready or worker.receive(done):
                    continue
                if worker.tasks:  # It died. Its file gets a second chance, as it may be innocent.
                    index, path = worker.tasks[0]
                    if index in suspects:
                        worker.tasks.popleft()
                        done[index] = Outcome(error=crash_message(path))
                    suspects.add(index)
                returned.extend(worker.tasks)
                workers[place] = _Worker(job, threads)
            while yielded in done:
                yield done.pop(yielded)
                yielded += 1
    finally:
        for worker in workers:
            worker.stop()


def crash_message(path: str) -> str:
    return f"{path} ended each worker that tried it. It is damaged, or needs more memory."


class _Worker:
    """A process that has loaded the model, and the files that it has been given."""

    def __init__(self, job: Job, threads: int) -> None:
        import multiprocessing

        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.tasks: deque[tuple[int, str]] = deque()
        self.is_quick = False
        self._loaded = False
        self._heard = 0.0
        self._process = context.Process(target=_serve, args=(theirs, job, threads), daemon=True)
        with _worker_environment():
            self._process.start()
        theirs.close()

    def send(self, task: tuple[int, str]) -> None:
        self.tasks.append(task)
        with contextlib.suppress(OSError):  # It has died, which `receive` will find.
            self.connection.send(task[1])

    def receive(self, done: dict[int, Outcome]) -> bool:
        """Take one message. False means that the process has died."""
        try:
            message = self.connection.recv()
        except (EOFError, OSError):
            self.stop()
            if not self._loaded:
                raise SpeechZooError(
                    f"A worker ended with status {self._process.exitcode} while loading the model. "
                    "If memory is short, lower --jobs."
                ) from None
            return False
        if isinstance(message, SpeechZooError):
            raise message
        if self._loaded:
            done[self.tasks.popleft()[0]] = message
            self.is_quick = time.monotonic() - self._heard < _QUICK_SECONDS
        self._loaded, self._heard = True, time.monotonic()
        return True

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.connection.close()


def _serve(connection: Any, job: Job, threads: int) -> None:
    """A worker's life. It ends when the parent's end of the connection closes."""
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            model = job.load(threads)
        except SpeechZooError as error:
            connection.send(error)
            while True:  # Leaving with unread input could reset the connection, and lose the error.
                connection.recv()
        connection.send("loaded")
        while True:
            connection.send(job.process(model, connection.recv()))


@contextlib.contextmanager
def _worker_environment() -> Iterator[None]:
    """Have a new process start with no BLAS thread pool, and leave Ctrl-C to its parent."""
    with contextlib.ExitStack() as stack:
        for name in _THREAD_VARIABLES:
            if name not in os.environ:
                os.environ[name] = "1"
                stack.callback(os.environ.pop, name)
        if threading.current_thread() is threading.main_thread():
            stack.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        yield
