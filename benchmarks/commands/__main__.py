"""Times the commands, and the pages and calls that reports.py omits, at 1× and 10× the input size.

Each size has its own process and SQLite database. Requests pass through Django's test client, so
they include the middleware and no network. A row's label states its small input.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.commands.runner import GROUP_NAMES, measure_scale

SCALES = (1, 10)


def format_cell(values):
    return "" if None in values else "; ".join(f"{value:,.0f}" for value in values)


def print_table(small_timings, large_timings):
    print("| Small; ten times larger | Elapsed ms | CPU ms | Queries |\n|---|---|---|---|")
    for label, small_timing in small_timings.items():
        cells = map(format_cell, zip(small_timing, large_timings[label], strict=True))
        print(f"| {label} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="portraits, such as london.parquet"
    )
    parser.add_argument("--group", action="append", choices=GROUP_NAMES, help="time only this")
    options = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        print_table(*(executor.submit(measure_scale, scale, options).result() for scale in SCALES))


if __name__ == "__main__":
    main()
