import pytest
from django.db.models import Sum
from django.utils import timezone

from lms_fer.capture.models import ExpressionDeletion, Snapshot
from lms_fer.capture.services import consent, expression_deletion
from lms_fer.exceptions import RequestError
from lms_fer.operations.jobs.registry import JOBS
from lms_fer.reports.models import MinuteRollup, SessionRollup
from lms_fer.reports.services.rollups import recompute
from tests.support.factories import build_observation

MEASURES = {
    "expression": "happiness",
    "probabilities": {"happiness": 1},
    "box": [1, 2, 3, 4],
    "yaw": 1,
    "pitch": 2,
    "attention": "yawning",
    "eye_opening": 0.5,
    "mouth_opening": 0.9,
    "engagement": 0.8,
    "expression_effect": 0.1,
}


def simulate_crash(sessions):
    raise SystemExit


def test_interrupted_deletion_hides_expressions_and_is_finished_by_job(site_fixture, monkeypatch):
    monkeypatch.setattr(expression_deletion, "MAX_BATCH_SNAPSHOTS", 2)
    learner, admin = site_fixture.learner, site_fixture.admin.person
    observations = [(offset, build_observation(**MEASURES, position=5)) for offset in (0, 10)]
    sessions = [learner.create_session(site_fixture.activity, observations) for _ in range(5)]
    recompute.refresh_rollups()

    consent.update_site_settings(admin, mode="presence")
    with pytest.raises(SystemExit):
        expression_deletion.delete_expressions(simulate_crash)
    assert consent.get_snapshots_with_expressions().count() == 6
    rows = [row for session in sessions for row in learner.get_timeline(session.pk)]
    assert len(rows) == 10
    assert not any(row.get(name) for row in rows for name in MEASURES)
    report_path = f"courses/{site_fixture.course.pk}/report/"
    for response in (site_fixture.instructor.get(report_path), learner.get("me/export/")):
        assert response.json()["code"] == "deleting_expressions"
    assert site_fixture.instructor.browser.get(f"/{report_path}").status_code == 503
    with pytest.raises(RequestError):
        consent.update_site_settings(admin, mode="expression")
    assert learner.upload_snapshot(learner.start_session(site_fixture.activity)).status_code == 202

    ExpressionDeletion.objects.update(
        progressed_at=timezone.now() - expression_deletion.ABANDONED_AFTER
    )
    JOBS["expressions"].function()
    stored_rows = Snapshot.objects.filter_analyzed().values_list("status", "position", *MEASURES)
    assert list(stored_rows) == [("ok", 5, *[None] * len(MEASURES))] * 10
    assert site_fixture.instructor.get(report_path).status_code == 200
    for model in (MinuteRollup, SessionRollup):
        sums = model.objects.aggregate(Sum("seen"), Sum("happiness"), Sum("engagement"))
        assert list(sums.values()) == [100, 0, 0]
