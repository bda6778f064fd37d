"""Runs a decoder of uploaded files in a child process, with limits on time and memory."""

import json
import os
import subprocess
import sys
from typing import Any

CHILD_ENVIRONMENT = {
    # OpenBLAS reserves address space for each core, which counts against the memory limit.
    "OPENBLAS_NUM_THREADS": "1",
    # Printing a Rust backtrace deadlocks when memory is exhausted.
    "RUST_BACKTRACE": "0",
}


def run_script(
    script_path: str, *arguments: object, stdin_bytes: bytes = b"", timeout_seconds: float
) -> dict[str, Any]:
    """Run the Python file `script_path`, and return the JSON object that it prints.

    Raise TimeoutExpired after `timeout_seconds`, or CalledProcessError if the script fails.
    """
    process = subprocess.run(
        [sys.executable, "-P", script_path, *map(str, arguments)],
        input=stdin_bytes,
        capture_output=True,
        check=True,
        env=os.environ | CHILD_ENVIRONMENT,
        timeout=timeout_seconds,
    )
    return json.loads(process.stdout)


def set_resource_limits(max_memory_bytes: int, max_cpu_seconds: int | None = None) -> None:
    """Limit the calling process, and disable its core dump, which would contain the upload."""
    if sys.platform == "linux":  # other systems do not enforce RLIMIT_AS
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (max_memory_bytes, max_memory_bytes))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if max_cpu_seconds is not None:
            resource.setrlimit(resource.RLIMIT_CPU, (max_cpu_seconds, max_cpu_seconds))
