from datetime import timedelta

import pytest
from django.conf import settings
from django.contrib.sessions.models import Session as LoginSession
from django.utils import timezone

from lms_fer.capture.models import SelfReport, Session


def end_session(site_fixture, session_id, **body):
    return site_fixture.learner.request_api("post", f"sessions/{session_id}/end/", body)


def get_age_seconds(timestamp):
    return (timezone.now() - timestamp).total_seconds()


@pytest.mark.parametrize("body", [{}, {"reason": "paused"}, {"reason": "fault"}])
def test_end_stores_reason_and_is_idempotent(site_fixture, session_id, body):
    assert end_session(site_fixture, session_id, **body).status_code == 204
    first_end = Session.objects.values_list("ended_at", "end_reason").get()
    assert end_session(site_fixture, session_id).status_code == 204
    assert Session.objects.values_list("ended_at", "end_reason").get() == first_end
    assert first_end[1] == body.get("reason", "")


@pytest.mark.parametrize("body", [{"reason": "moved"}, {"age_seconds": -1}, {"age_seconds": "nan"}])
def test_end_rejects_invalid_body(site_fixture, session_id, body):
    assert end_session(site_fixture, session_id, **body).json()["code"] == "invalid"


@pytest.mark.parametrize(("age_seconds", "expected_age_seconds"), [(600, 600), (3000, 1800)])
def test_delayed_end_replaces_later_end_but_follows_last_snapshot(
    site_fixture, session_id, age_seconds, expected_age_seconds
):
    Session.objects.update(started_at=timezone.now() - timedelta(hours=1))
    site_fixture.learner.upload_snapshot(session_id, age_seconds=1800)
    site_fixture.learner.start_session(site_fixture.activity)
    assert Session.objects.get(pk=session_id).end_reason == "moved"
    end_session(site_fixture, session_id, reason="fault", age_seconds=age_seconds)
    session = Session.objects.get(pk=session_id)
    assert get_age_seconds(session.ended_at) == pytest.approx(expected_age_seconds, abs=60)
    assert session.end_reason == "fault"


LOGIN_END_ACTIONS = {
    "sign-out": lambda browser, site_fixture: browser.logout(),
    "change of user": lambda browser, site_fixture: browser.force_login(
        site_fixture.other_learner.person, settings.PASSWORD_BACKEND
    ),
    "revocation": lambda browser, site_fixture: LoginSession.objects.all().delete(),
}


@pytest.mark.parametrize("action", LOGIN_END_ACTIONS)
def test_end_of_login_ends_only_the_session_that_it_started(site_fixture, action):
    learner = site_fixture.learner
    browser = learner.browser
    session_id = browser.post(
        "/api/v1/sessions/", {"activity": site_fixture.activity.pk}, "application/json"
    ).json()["id"]
    learner.browser.logout()  # another browser
    assert learner.upload_snapshot(session_id, 0).status_code == 202
    LOGIN_END_ACTIONS[action](browser, site_fixture)
    assert learner.upload_snapshot(session_id, 1).json()["code"] == "session_ended"
    assert Session.objects.get().end_reason == "paused"


def test_resent_self_report_is_stored_once_with_its_time(site_fixture, session_id):
    Session.objects.update(started_at=timezone.now() - timedelta(hours=1))
    end_session(site_fixture, session_id)
    for feeling, age_seconds in [(1, 900), (3, 0), (1, 901)]:
        body = {"feeling": feeling, "age_seconds": age_seconds}
        path = f"sessions/{session_id}/self-report/"
        assert site_fixture.learner.request_api("post", path, body).status_code == 204
    earlier_report, later_report = SelfReport.objects.order_by("at")
    assert (earlier_report.feeling, later_report.feeling) == (1, 3)
    assert get_age_seconds(earlier_report.at) == pytest.approx(900, abs=60)
