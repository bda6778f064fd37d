"""Times commands, pages and calls at two input sizes. Run as `python -m benchmarks.commands`."""
