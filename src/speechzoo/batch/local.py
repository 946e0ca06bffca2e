"""Running on this machine: in this process, or in one process for each core."""

import contextlib
import math
import os
from collections import deque
from collections.abc import Generator
from pathlib import Path

from speechzoo.batch.backlog import Backlog
from speechzoo.batch.hosting import Host
from speechzoo.batch.outcomes import Outcome, compute_in_parts
from speechzoo.batch.rows import Model, Request, Rows
from speechzoo.batch.turns import batch_size, compute_in_turns

_AHEAD_PER_WORKER = 512  # Inputs that the others may run on while one works through a long file.
_SHARES_PER_WORKER = 2  # Of what is left. So batches shrink, and the workers end together.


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


def run_here(rows: Rows[Model], backlog: Backlog, threads: int) -> Generator[Outcome, None, None]:
    """Yield each request's outcome, from this process. A long input's rows may come in parts."""
    model = rows.loader.load(threads)
    size = batch_size(rows)
    while batch := backlog.take(size):
        if rows.incremental and len(batch) == 1:
            yield from compute_in_parts(rows, model, batch[0])
        else:
            yield from compute_in_turns(rows, model, batch)


def run_in_processes(
    rows: Rows[Model], backlog: Backlog, processes: int, threads: int
) -> Generator[Outcome, None, None]:
    """Yield each request's outcome in order, holding only a bounded number at a time."""
    from concurrent.futures import Future, ThreadPoolExecutor

    from speechzoo.batch.worker import Worker

    host = Host()
    workers = [Worker(rows, threads, host) for _ in range(processes)]
    idle = deque(workers)
    size, shares = batch_size(rows), processes * _SHARES_PER_WORKER

    def compute(batch: list[Request]) -> list[Outcome]:
        worker = idle.popleft()  # There are as many workers as threads that wait on them.
        try:
            return worker.compute(batch)
        finally:
            idle.append(worker)

    running: deque[Future[list[Outcome]]] = deque()
    ahead = 0
    with ThreadPoolExecutor(processes) as executor:
        try:
            while batch := backlog.take(min(size, backlog.left // shares)):
                running.append(executor.submit(compute, batch))
                ahead += len(batch)
                while running and (running[0].done() or ahead >= processes * _AHEAD_PER_WORKER):
                    outcomes = running.popleft().result()
                    ahead -= len(outcomes)
                    yield from outcomes
            while running:
                yield from running.popleft().result()
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.close()
