"""How everything is measured: both sides in one run, interleaved, at equal threads."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Section = Literal["speed", "start", "memory", "length", "other"]

# Runs a command as the only child of a small process, whose own memory is then not counted in.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True, kw_only=True)
class Result:
    """One row of the page.

    Attributes:
        section: ``speed``, ``start`` (process start to first result), ``memory`` (peak),
            ``length`` (cost at ten times the length) or ``other``.
        work: What was run, such as ``NISQA, 10 s, 48 kHz``.
        ours, theirs: The two measurements in ``unit``. ``theirs`` is None without a peer.
        ratio: The figure that is judged, if it is not ``ours``: usually the peer's over ours.
        at_least, at_most: The target for that figure.
        note: What stops a missed target, or what else a reader must know.
    """

    section: Section
    work: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float | None = None
    ratio: float | None = None
    threads: int = 1
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""

    @property
    def met(self) -> bool:
        figure = self.ours if self.ratio is None else self.ratio
        too_low = self.at_least is not None and figure < self.at_least
        return not too_low and (self.at_most is None or figure <= self.at_most)


@dataclass(frozen=True)
class Timings:
    """Seconds per call, by contestant, round for round."""

    seconds: Mapping[str, Sequence[float]]

    def median(self, name: str) -> float:
        return statistics.median(self.seconds[name])

    def ratio(self, slow: str, fast: str) -> float:
        """The median of the rounds' own ratios, in which a machine's drift cancels."""
        pairs = zip(self.seconds[slow], self.seconds[fast], strict=True)
        return statistics.median(a / b for a, b in pairs)

    def speed(
        self,
        work: str,
        peer: str,
        *,
        ours: str = "ours",
        threads: int = 1,
        at_least: float | None = None,
        note: str = "",
    ) -> Result:
        return Result(
            section="speed",
            work=work,
            peer=peer,
            ours=1000 * self.median(ours),
            theirs=1000 * self.median(peer),
            unit="ms",
            ratio=self.ratio(peer, ours),
            threads=threads,
            at_least=at_least,
            note=note,
        )


@dataclass(frozen=True)
class Process:
    seconds: float
    megabytes: float


class Bench:
    """A scratch folder, and the ways to measure."""

    def __init__(self, scratch: Path, *, cpu_time: bool = False) -> None:
        self.scratch = scratch
        self._clock = time.process_time if cpu_time else time.perf_counter
        self._bundles: dict[tuple[str, ...], Path] = {}

    def export(self, *overrides: str) -> Path:
        """A verified bundle, made once per run."""
        from speechzoo_pipeline.export import export
        from speechzoo_pipeline.recipes import compose_jobs

        if overrides not in self._bundles:
            output = f"output_dir={self.scratch / 'bundles' / str(len(self._bundles))}"
            self._bundles[overrides] = export(compose_jobs([*overrides, output])[0])
        return self._bundles[overrides]

    @contextmanager
    def threads(self, count: int) -> Iterator[None]:
        """Hold PyTorch to ``count`` threads. Give ours the same in ``load``.

        numpy gets one: a second pool would spin on the same cores, and slow the peer down.
        """
        import torch
        from threadpoolctl import threadpool_limits

        previous = torch.get_num_threads()
        with threadpool_limits({"blas": 1, "openmp": count}):
            torch.set_num_threads(count)
            try:
                yield
            finally:
                torch.set_num_threads(previous)

    def interleave(
        self,
        contestants: Mapping[str, Callable[[], object]],
        *,
        rounds: int = 9,
        warmup: int = 2,
        pause: float = 0.0,
    ) -> Timings:
        """Time each contestant once per round, in an order that rotates.

        With more than one thread, give a ``pause`` of 0.05 s or so: a thread pool spins for a
        while after its work, and would take a core from the next contestant.
        """
        names = list(contestants)
        seconds: dict[str, list[float]] = {name: [] for name in names}
        for index in range(-warmup, rounds):
            shift = index % len(names)
            for name in names[shift:] + names[:shift]:
                time.sleep(pause)
                start = self._clock()
                contestants[name]()
                if index >= 0:
                    seconds[name].append(self._clock() - start)
        return Timings(seconds)

    def longer(
        self,
        work: str,
        usual: str,
        short: Callable[[], object],
        long: Callable[[], object],
        *,
        rounds: int = 5,
        at_most: float | None = None,
        note: str = "",
    ) -> Result:
        """The cost of a long input, ``work``, over that of a short one, ``usual``."""
        timings = self.interleave({"short": short, "long": long}, rounds=rounds, warmup=1)
        return Result(
            section="length",
            work=work,
            peer=usual,
            ours=1000 * timings.median("long"),
            theirs=1000 * timings.median("short"),
            unit="ms",
            ratio=timings.ratio("long", "short"),
            at_most=at_most,
            note=note,
        )

    def process(self, *arguments: str | Path, threads: int = 1) -> Process:
        """Run ``python ARGUMENTS`` from a cold start: its wall time and peak resident memory."""
        limits = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
        result = subprocess.run(
            [sys.executable, "-c", _WATCHER, sys.executable, *map(str, arguments)],
            env=os.environ | dict.fromkeys(limits, str(threads)),
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise RuntimeError(f"The measured process failed:\n{result.stderr}")
        seconds, peak = map(float, result.stdout.split())
        return Process(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)

    def cold_start(
        self,
        work: str,
        peer: str,
        ours: str,
        theirs: str,
        *,
        rounds: int = 3,
        faster: float | None = None,
        smaller: float | None = None,
    ) -> Iterator[Result]:
        """Compare two Python programs that each load a model and give one result."""
        runs = [(self.process("-c", ours), self.process("-c", theirs)) for _ in range(rounds)]
        measures: list[tuple[Section, str, str, float | None]] = [
            ("start", "seconds", "s", faster),
            ("memory", "megabytes", "MB", smaller),
        ]
        for section, field, unit, target in measures:
            a, b = (statistics.median(getattr(run[i], field) for run in runs) for i in (0, 1))
            yield Result(
                section=section,
                work=work,
                peer=peer,
                ours=a,
                theirs=b,
                unit=unit,
                ratio=b / a,
                at_least=target,
            )
