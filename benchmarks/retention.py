"""Measures retention's deletion rate, and the latency of uploads to a server meanwhile."""

import argparse
import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import django
import requests

from tests.support import processes
from tests.support.face_images import FACE_JPEG
from tests.support.waiting import wait_until

OBSERVATIONS_PER_SESSION = 360  # one hour at the default interval
UPLOAD_INTERVAL_SECONDS = 0.05
UPLOADER_COUNT = 50


def create_expired_sessions(site, session_count):
    """Create sessions with rollups. Their rows are interleaved, as in a live class."""
    from django.db import connection

    from lms_fer.capture.models import Snapshot
    from lms_fer.reports.services.rollups import recompute
    from lms_fer_ml.face.postprocessing import EXPRESSIONS
    from tests.support.factories import build_observation

    start_time = datetime.now(UTC) - timedelta(days=179)
    sessions = [
        site.learner.create_session(site.activity, [], start_time) for _ in range(session_count)
    ]
    observation = build_observation(probabilities=dict.fromkeys(EXPRESSIONS, 0.125))
    for seq in range(OBSERVATIONS_PER_SESSION):
        captured_at = start_time + timedelta(seconds=10 * seq)
        Snapshot.objects.bulk_create(
            Snapshot(
                session=session,
                seq=seq,
                captured_at=captured_at,
                interval_seconds=10,
                **observation,
            )
            for session in sessions
        )
    recompute.refresh_rollups()
    connection.cursor().execute("ANALYZE")


def measure_upload_seconds(port, uploaders, seq):
    user, session_id = uploaders[seq % len(uploaders)]
    start_time = time.monotonic()
    requests.post(
        f"http://127.0.0.1:{port}/api/v1/sessions/{session_id}/snapshots/",
        FACE_JPEG,
        params={"seq": seq, "captured_at": datetime.now(UTC).isoformat()},
        headers={"Authorization": user.api.defaults["HTTP_AUTHORIZATION"]},
        timeout=60,
    ).raise_for_status()
    return time.monotonic() - start_time


def run_benchmark(exit_stack, session_count):
    from django.core.management import call_command

    from lms_fer.capture.services import sessions
    from lms_fer.courses.models import Site
    from lms_fer.privacy.services import retention
    from tests.support.factories import SiteFixture, UserClient

    call_command("migrate", verbosity=0)
    site = SiteFixture()
    create_expired_sessions(site, session_count)
    users = [
        UserClient(f"uploader{index}", site.course, "learner", has_consent=True)
        for index in range(UPLOADER_COUNT)
    ]
    uploaders = [(user, sessions.start_session(user.person, site.activity).pk) for user in users]
    port = processes.find_free_port()
    # With REDIS_URL set and no worker, the server runs no job itself.
    env = os.environ | {"REDIS_URL": f"redis+socket://{os.environ['LMS_FER_DATA_DIR']}/missing"}
    command = [processes.LMS_FER_EXECUTABLE, "serve", "--port", port]
    exit_stack.callback(processes.ManagedProcess(*command, env=env, stdout=sys.stderr).kill)
    wait_until(lambda: processes.is_listening(port))
    idle_latencies = [measure_upload_seconds(port, uploaders, seq) for seq in range(UPLOADER_COUNT)]

    def delete_expired_rows():
        start_time = time.monotonic()
        while retention.count_expiring_rows(178):
            retention.apply_retention()
        return time.monotonic() - start_time

    Site.objects.update(retention_days=178)
    latencies = []
    with ThreadPoolExecutor(1) as executor:
        deletion = executor.submit(delete_expired_rows)
        while not deletion.done():
            seq = UPLOADER_COUNT + len(latencies)
            latencies.append(measure_upload_seconds(port, uploaders, seq))
            time.sleep(UPLOAD_INTERVAL_SECONDS)
    sessions_per_second = session_count / deletion.result()
    return {
        "sessions_per_minute": round(60 * sessions_per_second),
        "observations_per_second": round(OBSERVATIONS_PER_SESSION * sessions_per_second),
        "idle_median_upload_ms": round(1000 * statistics.median(idle_latencies)),
        "median_upload_ms": round(1000 * statistics.median(latencies)),
        "max_upload_ms": round(1000 * max(latencies)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=2000)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    with contextlib.ExitStack() as exit_stack:
        os.environ["LMS_FER_DATA_DIR"] = exit_stack.enter_context(tempfile.TemporaryDirectory())
        os.environ["DATABASE_URL"] = ""
        if options.postgresql:
            postgres = exit_stack.enter_context(processes.PostgresServer(durable=True))
            os.environ["DATABASE_URL"] = postgres.url
        os.environ["DJANGO_SETTINGS_MODULE"] = "lms_fer.settings"
        django.setup()
        print(json.dumps(run_benchmark(exit_stack, options.sessions)))


if __name__ == "__main__":
    main()
