"""Run the benchmarks. A run of all of them rewrites docs/benchmarks.md and its chart."""

import argparse
import importlib
import json
import os
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks.harness import Bench, Result
from benchmarks.page import describe, write_page

SUITES = (
    "nisqa",
    "quality",
    "silero_vad",
    "silero_stt",
    "wav2vec2",
    "whisper",
    "vocos",
    "stanza",
    "corpus",
    "segments",
    "ready",
    "install",
)
ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "build" / "benchmarks"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument(
        "--cpu-time", action="store_true", help="steadier on a busy machine; one thread only"
    )
    parser.add_argument(
        "--write", action="store_true", help="write the page from each suite's latest run"
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(unknown)}; choose from {', '.join(SUITES)}")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    everything = not options.suites and not options.write
    RESULTS.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(prefix="speechzoo-bench-") as scratch:
        bench = Bench(Path(scratch), cpu_time=options.cpu_time)
        for suite in SUITES if everything else options.suites:
            rows = []
            for result in importlib.import_module(f"benchmarks.{suite}").run(bench):
                print(describe(result), flush=True)
                rows.append(asdict(result))
            if not options.cpu_time:
                (RESULTS / f"{suite}.json").write_text(json.dumps(rows), "utf-8")

    if (everything or options.write) and not options.cpu_time:
        paths = [RESULTS / f"{suite}.json" for suite in SUITES]
        if missing := [path.stem for path in paths if not path.exists()]:
            sys.exit(f"The page needs every suite. Run: python -m benchmarks {' '.join(missing)}")
        results = [Result(**row) for path in paths for row in json.loads(path.read_text("utf-8"))]
        write_page(results, ROOT / "docs" / "benchmarks.md")


if __name__ == "__main__":
    main()
