"""Measures requests and commands, and verifies that each result has the expected content."""

import os
import resource
import subprocess
import time
from typing import NamedTuple

from django.db import connection

from tests.support.processes import LMS_FER_EXECUTABLE

MAX_RUN_COUNT = 5
# No further run of a row starts after this much time.
MAX_ROW_SECONDS = 0.5


class Timing(NamedTuple):
    elapsed_ms: float
    cpu_ms: float | None = None
    query_count: int | None = None


def get_cpu_seconds():
    """Return the CPU time of this process and of its terminated children."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + usage.ru_utime + usage.ru_stime


class Stopwatch:
    def __init__(self):
        self.start_time = time.perf_counter()
        self.initial_cpu_seconds = get_cpu_seconds()

    def get_timing(self, query_count=None):
        return Timing(
            1000 * (time.perf_counter() - self.start_time),
            1000 * (get_cpu_seconds() - self.initial_cpu_seconds),
            query_count,
        )


def measure_call(action):
    """Return the Timing and the result of `action()`."""
    query_count = 0

    def count_query(execute, *query):
        nonlocal query_count
        query_count += 1
        return execute(*query)

    with connection.execute_wrapper(count_query):
        stopwatch = Stopwatch()
        result = action()
        return stopwatch.get_timing(query_count), result


def read_body(response):
    """Consume `response` if it is streaming, so that generating its body is timed."""
    response.body = response.getvalue()
    return response


def contains(text, min_count=1):
    """Return a predicate that a response's body has `text` at least `min_count` times."""
    return lambda response: response.body.count(text.encode()) >= min_count


class Timer:
    def __init__(self):
        self.timings = {}

    def time_request(self, label, send, is_expected, status=200, prepare=lambda: None):
        """Store the median Timing of `send()` as `label`, and return the last response.

        `prepare` runs before each request, and is not timed. Each response must have `status` and
        satisfy `is_expected`.
        """
        timings = []
        deadline = time.monotonic() + MAX_ROW_SECONDS
        while len(timings) < MAX_RUN_COUNT and time.monotonic() < deadline:
            prepare()
            timing, response = measure_call(lambda: read_body(send()))
            assert response.status_code == status, f"{label}: status is {response.status_code}"
            assert is_expected(response), f"{label}: unexpected body {response.body[:300]}"
            timings.append(timing)
        self.timings[label] = sorted(timings)[(len(timings) - 1) // 2]
        return response

    def time_get(self, label, client, path, is_expected, **options):
        return self.time_request(label, lambda: client.get(path), is_expected, **options)

    def time_command(self, label, arguments, is_expected, first_line_label=None, **variables):
        """Run `lms-fer` with `arguments` once. Its stdout must satisfy `is_expected`.

        `variables` overrides environment variables.
        """
        command = [LMS_FER_EXECUTABLE, *arguments]
        stopwatch = Stopwatch()
        with subprocess.Popen(
            command, env=os.environ | variables, stdout=subprocess.PIPE, text=True
        ) as process:
            output = process.stdout.readline()
            first_line_timing = Timing(stopwatch.get_timing().elapsed_ms)
            output += process.stdout.read()
        self.timings[label] = stopwatch.get_timing()
        assert process.returncode == 0, f"{label}: exit code is {process.returncode}"
        assert is_expected(output), f"{label}: unexpected output {output[:300]!r}"
        if first_line_label:
            self.timings[first_line_label] = first_line_timing
