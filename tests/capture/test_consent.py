import pytest
from django.db import IntegrityError

from lms_fer.capture.models import QueuedSnapshotImage, Snapshot
from lms_fer.capture.services import consent, queue, worker
from lms_fer.courses.models import Enrolment, Site


def request_session(user, site_fixture):
    """Request a new session as `user`, and return the HTTP status and error code."""
    response = user.request_api("post", "sessions/", {"activity": site_fixture.activity.pk})
    return response.status_code, response.json().get("code")


def test_session_start_requires_consent_to_current_notice(site_fixture):
    assert request_session(site_fixture.unconsented_learner, site_fixture) == (
        403,
        "consent_required",
    )
    path = f"courses/{site_fixture.course.pk}/consent/"
    assert (
        site_fixture.unconsented_learner.request_api("post", path, {"version": 7}).status_code
        == 409
    )
    assert site_fixture.unconsented_learner.request_api("post", path).status_code == 201
    assert request_session(site_fixture.unconsented_learner, site_fixture) == (201, None)


def test_session_start_requires_site_region(site_fixture):
    Site.objects.update(region="", mode="presence")
    assert request_session(site_fixture.learner, site_fixture) == (403, "site_not_ready")


def test_database_constraint_rejects_expression_mode_in_eu(site_fixture):
    with pytest.raises(IntegrityError):
        Site.objects.update(region="eu")


CONSENT_END_ACTIONS = {
    "withdrawal": lambda site_fixture: site_fixture.learner.request_api(
        "delete", f"courses/{site_fixture.course.pk}/consent/"
    ),
    "erasure": lambda site_fixture: site_fixture.learner.request_api("delete", "me/data/"),
    "new notice version": lambda site_fixture: Site.objects.update(consent_version=2),
    "unenrollment": lambda site_fixture: Enrolment.objects.update(is_active=False),
}


@pytest.mark.parametrize("end_reason", CONSENT_END_ACTIONS)
def test_consent_ending_during_analysis_discards_results(
    site_fixture, session_id, analyzer, end_reason
):
    site_fixture.learner.upload_snapshot(session_id)
    results = worker.analyze_snapshots(analyzer, queue.lease_snapshots())
    site_fixture.learner.upload_snapshot(session_id, 1)
    CONSENT_END_ACTIONS[end_reason](site_fixture)
    queue.save_results(results, "model")
    worker.process_snapshot_queue()
    assert not Snapshot.objects.exists()
    assert not QueuedSnapshotImage.objects.exists()
    assert site_fixture.learner.upload_snapshot(session_id, 2).status_code == 410


def test_new_consent_does_not_reactivate_old_session(site_fixture, session_id):
    CONSENT_END_ACTIONS["withdrawal"](site_fixture)
    site_fixture.learner.request_api("post", f"courses/{site_fixture.course.pk}/consent/")
    assert site_fixture.learner.upload_snapshot(session_id, age_seconds=30).status_code == 410


def test_switch_to_presence_during_analysis_discards_expressions(
    site_fixture, session_id, analyzer
):
    site_fixture.learner.upload_snapshot(session_id)
    results = worker.analyze_snapshots(analyzer, queue.lease_snapshots())
    consent.update_site_settings(site_fixture.admin.person, region="eu", mode="presence")
    queue.save_results(results, "model")
    site_fixture.learner.upload_snapshot(session_id, 1)
    worker.process_snapshot_queue()
    fields = (
        "status",
        "expression",
        "probabilities",
        "box",
        "yaw",
        "engagement",
        "expression_effect",
    )
    assert list(Snapshot.objects.values_list(*fields)) == [("ok", *[None] * 6)] * 2


def test_switch_to_expression_mode_requires_new_consent(site_fixture, session_id):
    consent.update_site_settings(site_fixture.admin.person, region="elsewhere", mode="presence")
    assert request_session(site_fixture.other_learner, site_fixture) == (201, None)
    consent.update_site_settings(site_fixture.admin.person, region="elsewhere", mode="expression")
    assert site_fixture.learner.upload_snapshot(session_id).status_code == 410
    assert request_session(site_fixture.other_learner, site_fixture) == (403, "consent_required")
