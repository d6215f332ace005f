"""The benchmarks behind `plait bench`. docs/performance.md describes the method."""
