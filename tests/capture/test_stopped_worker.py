"""A process that is stopped while it holds locks must not block uploads indefinitely."""

import contextlib
import os
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from lms_fer.capture.models import QueuedSnapshotImage
from lms_fer.capture.services import backpressure, worker
from lms_fer.exceptions import RequestError
from tests.support.processes import ManagedProcess
from tests.support.waiting import wait_until


def get_test_database_url():
    name = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite":
        return f"sqlite:///{name}"
    return f"{os.environ['DATABASE_URL'].rpartition('/')[0]}/{name}"


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_upload_succeeds_after_worker_is_stopped_while_saving(
    site_fixture, session_id, analyzer, tmp_path
):
    learner = site_fixture.learner
    learner.upload_snapshot(session_id, 0)
    trigger_path = tmp_path / "stop"
    trigger_path.touch()
    worker_process = ManagedProcess(
        *(sys.executable, "-m", "django", "shell", "--no-imports", "--command"),
        "from lms_fer.capture.services import worker; worker.process_batch()",
        cwd=Path(__file__).parents[2],
        env={
            **os.environ,
            "DATABASE_URL": get_test_database_url(),
            "DJANGO_SETTINGS_MODULE": "tests.e2e.crash_settings",
            "STOP_TRIGGER_PATH": str(trigger_path),
        },
    )
    try:
        wait_until(lambda: not trigger_path.exists())
        assert learner.upload_snapshot(session_id, 1).status_code == 202
    finally:
        worker_process.kill()
    QueuedSnapshotImage.objects.update(leased_until=timezone.now())
    while worker.process_batch():
        pass
    assert [(row["seq"], row["status"]) for row in learner.get_timeline(session_id)] == [
        (0, "ok"),
        (1, "ok"),
    ]


def test_session_start_and_worker_do_not_lock_site_row(site_fixture):
    if connection.vendor == "sqlite":
        pytest.skip("SQLite has no row locks")
    with CaptureQueriesContext(connection) as queries:
        session_id = site_fixture.learner.start_session(site_fixture.activity)
        site_fixture.learner.upload_snapshot(session_id)
        worker.process_snapshot_queue()
        locking_queries = [query["sql"] for query in queries if "FOR UPDATE" in query["sql"]]
    assert locking_queries
    assert not [sql for sql in locking_queries if sql.startswith('SELECT "courses_site"')]


def test_only_one_upload_at_a_time_waits_after_sqlite_lock_timeout(tmp_path):
    @backpressure.shed_load_while_locked()
    def upload():
        return 202

    def upload_concurrently():
        with ThreadPoolExecutor() as executor:
            return executor.submit(upload).result()

    with (
        contextlib.closing(sqlite3.connect(tmp_path / "database")) as lock_holder,
        contextlib.closing(sqlite3.connect(tmp_path / "database", timeout=0)) as blocked_writer,
    ):
        lock_holder.execute("BEGIN IMMEDIATE")
        with pytest.raises(sqlite3.OperationalError) as timeout_info:
            blocked_writer.execute("BEGIN IMMEDIATE")
    with pytest.raises(OperationalError), backpressure.shed_load_while_locked():
        raise OperationalError from timeout_info.value
    with backpressure.shed_load_while_locked(), pytest.raises(RequestError):
        upload_concurrently()
    with backpressure.shed_load_while_locked():
        assert upload_concurrently() == 202
