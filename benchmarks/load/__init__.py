"""The load test. Run as `python -m benchmarks.load`."""
