"""Speed and memory against the originals. ``python -m benchmarks`` writes docs/benchmarks.md."""
