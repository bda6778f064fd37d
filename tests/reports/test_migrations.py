from datetime import timedelta
from importlib import import_module

from django.apps import apps

from lms_fer.capture.models import Session
from tests.support.lessons import get_lesson, get_past_time, record_session

migration = import_module("lms_fer.reports.migrations.0004_recompute_rollups")


def test_stored_sessions_are_realigned_without_counting_time_after_an_abandoned_tab(site_fixture):
    origin = get_past_time(600)
    # Ended by the next start, by the client after a minute of silence, and by a later withdrawal.
    for start_seconds, end_seconds in [(0, 600), (600, 720), (900, 9000)]:
        record_session(
            site_fixture.learner,
            site_fixture.activity,
            origin,
            range(start_seconds, start_seconds + 60, 10),
            ended_at=origin + timedelta(seconds=end_seconds),
        )
    Session.objects.update(stale_from=None)
    migration.mark_server_ends(apps, None)
    migration.mark_rollups_stale(apps, None)
    assert site_fixture.get_report()["coverage"] == 0.75
    bins = get_lesson(site_fixture)["bins"]
    occupied_starts = [item["start_seconds"] for item in bins if item["learner_count"]]
    assert occupied_starts == [0, 30, 600, 630, 900, 930]
