"""Running on this machine: in this process, or in one process for each core."""

import contextlib
import math
import os
from collections import deque
from collections.abc import Generator, Iterable
from pathlib import Path

from speechzoo.batch.outcomes import Outcome, compute_in_parts, compute_whole
from speechzoo.batch.rows import Model, Request, Rows

_AHEAD_PER_WORKER = 256  # How far the others may run on while one works through a long file.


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


def run_here(
    rows: Rows[Model], requests: Iterable[Request], threads: int
) -> Generator[Outcome, None, None]:
    """Yield each request's outcome, from this process. Incremental rows come in parts."""
    model = rows.loader.load(threads)
    for request in requests:
        if rows.incremental:
            yield from compute_in_parts(rows, model, request)
        else:
            yield compute_whole(rows, model, request)


def run_in_processes(
    rows: Rows[Model], requests: Iterable[Request], processes: int, threads: int
) -> Generator[Outcome, None, None]:
    """Yield each request's outcome in order, holding only a bounded number at a time."""
    from concurrent.futures import Future, ThreadPoolExecutor

    from speechzoo.batch.worker import Worker

    workers = [Worker(rows, threads) for _ in range(processes)]
    idle = deque(workers)

    def compute(request: Request) -> Outcome:
        worker = idle.popleft()  # There are as many workers as threads that wait on them.
        try:
            return worker.compute(request)
        finally:
            idle.append(worker)

    running: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(processes) as executor:
        try:
            for request in requests:
                running.append(executor.submit(compute, request))
                while running and (
                    running[0].done() or len(running) >= processes * _AHEAD_PER_WORKER
                ):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.close()
