import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
from collections import Counter
from pathlib import Path

import psutil

from lms_fer.operations.jobs.registry import JOBS
from tests.support.processes import (
    LMS_FER_EXECUTABLE,
    ManagedProcess,
    find_free_port,
    get_sqlite_template,
    start_redis,
)
from tests.support.smtp import run_smtp_server
from tests.support.waiting import wait_until


def read_beat_process(supervisor):
    line = next(line for line in supervisor.process.stdout if line.startswith("Started beat"))
    return psutil.Process(int(line.split()[-1].rstrip(".")))


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_beat_is_restarted_and_exits_with_its_supervisor(tmp_path, request):
    shutil.copytree(get_sqlite_template(), tmp_path, dirs_exist_ok=True)
    port = find_free_port()
    request.addfinalizer(start_redis(port).kill)
    env = os.environ | {
        "LMS_FER_DATA_DIR": str(tmp_path),
        "DATABASE_URL": "",
        "REDIS_URL": f"redis://127.0.0.1:{port}",
    }
    supervisor = ManagedProcess(
        LMS_FER_EXECUTABLE, "worker", "--queue", "jobs", env=env, stdout=subprocess.PIPE, text=True
    )
    request.addfinalizer(supervisor.kill)
    read_beat_process(supervisor).kill()
    beat_process = read_beat_process(supervisor)
    supervisor.process.send_signal(signal.SIGKILL)
    wait_until(lambda: has_exited(beat_process))
    supervisor.process.stdout.close()


def count_job_events(log_path, event_name):
    """Return the count of `event_name` lines by job name, and then by PID."""
    counts = {job_name: Counter() for job_name in JOBS}
    for logged_event, job_name, pid in map(str.split, log_path.read_text().splitlines()):
        if logged_event == event_name:
            counts[job_name][pid] += 1
    return counts


def test_two_web_processes_without_redis_run_each_job_and_send_each_digest_once(tmp_path, analyzer):
    shutil.copytree(get_sqlite_template(), tmp_path, dirs_exist_ok=True)
    log_path = tmp_path / "jobs.log"
    log_path.touch()
    with contextlib.ExitStack() as exit_stack:
        database = sqlite3.connect(tmp_path / "lms-fer.sqlite3", timeout=60, autocommit=True)
        exit_stack.callback(database.close)
        database.execute("UPDATE courses_site SET is_demo = 0")
        database.execute("UPDATE courses_person SET email = username || '@example.edu'")
        smtp_server = exit_stack.enter_context(run_smtp_server())
        env = os.environ | {
            "LMS_FER_DATA_DIR": str(tmp_path),
            "LMS_FER_URL": "https://fer.example",
            "DATABASE_URL": "",
            "EMAIL_URL": f"smtp://127.0.0.1:{smtp_server.port}",
            "DJANGO_SETTINGS_MODULE": "tests.e2e.job_log_settings",
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "JOB_LOG_PATH": str(log_path),
        }
        options = ["--port", find_free_port(), "--workers", 2]
        exit_stack.callback(ManagedProcess(LMS_FER_EXECUTABLE, "serve", *options, env=env).kill)
        wait_until(
            lambda: all(len(pids) == 2 for pids in count_job_events(log_path, "attempt").values())
        )
        unsent_query = "SELECT id FROM courses_outgoingmail WHERE status != 'sent'"
        wait_until(lambda: not database.execute(unsent_query).fetchall())
    assert smtp_server.handler.count_messages() == {"instructor@example.edu": 1}
    # A job with a shorter interval can become due again during the test.
    job_names = [name for name, job in JOBS.items() if job.interval_seconds >= 600]
    run_counts = count_job_events(log_path, "run")
    assert "digests" in job_names
    assert {name: run_counts[name].total() for name in job_names} == dict.fromkeys(job_names, 1)
