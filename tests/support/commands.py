"""Runs `lms-fer` in a child process."""

import os
import subprocess

from tests.support.processes import LMS_FER_EXECUTABLE


def run_command(data_directory, *arguments, program=(LMS_FER_EXECUTABLE,), **variables):
    """Run `program` with `arguments` on `data_directory`, and return the CompletedProcess.

    `variables` overrides environment variables.
    """
    env = os.environ | {"LMS_FER_DATA_DIR": str(data_directory), "DATABASE_URL": ""} | variables
    command = [*program, *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def get_command_output(data_directory, *arguments, **options):
    process = run_command(data_directory, *arguments, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout
