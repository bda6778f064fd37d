import json
import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from lms_fer.capture.services.consent import update_site_settings
from lms_fer.courses.models import Consent, Enrolment, Site
from lms_fer.lessons.models import ConfusionSignal, LessonContent, PlaybackConsent, PlaybackSpan
from lms_fer.lessons.services import events
from lms_fer.privacy.services.retention import apply_retention


def build_span(start_seconds=0, end_seconds=10, **fields):
    return {
        "key": uuid.uuid4(),
        "started_at": timezone.now().isoformat(),
        "start_seconds": start_seconds,
        "end_seconds": end_seconds,
        **fields,
    }


def post_spans(user, activity, *spans, **fields):
    body = {"spans": spans or [build_span()], **fields}
    return user.request_api("post", f"activities/{activity.pk}/playback/", body)


def post_confusion(user, activity, position=None):
    return user.request_api("post", f"activities/{activity.pk}/confusion/", {"position": position})


def post_consent(user, **fields):
    user.browser.post(f"/courses/{user.enrolment.course_id}/playback-consent/", fields)


def test_resent_span_only_grows_and_clock_skew_is_corrected(site_fixture):
    client_time = timezone.now() + timedelta(hours=5)
    span = build_span(5, started_at=client_time)
    time_before = timezone.now()
    for end_seconds in (10, 30, 20):
        post_spans(
            site_fixture.learner,
            site_fixture.activity,
            {**span, "end_seconds": end_seconds},
            sent_at=client_time,
            duration_seconds=600,
        )
    stored_span = PlaybackSpan.objects.get()
    assert (stored_span.start_seconds, stored_span.end_seconds) == (5, 30)
    assert time_before <= stored_span.started_at <= timezone.now()
    assert LessonContent.objects.get().duration_seconds == 600


def test_extending_spans_has_a_fixed_query_count(site_fixture, django_assert_max_num_queries):
    spans = [build_span() for _ in range(40)]
    post_spans(site_fixture.learner, site_fixture.activity, *spans)
    extended_spans = [span | {"end_seconds": 20 + index} for index, span in enumerate(spans)]
    with django_assert_max_num_queries(15):
        post_spans(site_fixture.learner, site_fixture.activity, *extended_spans)
    assert dict(PlaybackSpan.objects.values_list("key", "end_seconds")) == {
        span["key"]: span["end_seconds"] for span in extended_spans
    }


@pytest.mark.parametrize("end_seconds", [4, -1, "NaN", 1e9, None])
def test_invalid_span_is_refused(site_fixture, end_seconds):
    response = post_spans(site_fixture.learner, site_fixture.activity, build_span(5, end_seconds))
    assert response.json()["code"] == "invalid"


def test_spans_over_the_hourly_limit_are_refused(site_fixture, monkeypatch):
    monkeypatch.setattr(events, "MAX_SPANS_PER_HOUR", 2)
    responses = [post_spans(site_fixture.learner, site_fixture.activity) for _ in range(3)]
    assert [response.status_code for response in responses] == [204, 204, 429]


def test_playback_without_the_camera_needs_its_own_current_consent(site_fixture):
    learner, activity = site_fixture.unconsented_learner, site_fixture.activity
    Consent.objects.all().delete()
    span_before_consent = build_span()
    assert post_spans(learner, activity).json()["code"] == "consent_required"
    post_consent(learner, accept=1)
    assert post_spans(learner, activity, span_before_consent, build_span(40, 50)).status_code == 204
    assert PlaybackSpan.objects.get().start_seconds == 40
    assert not Consent.objects.exists()

    post_consent(learner)
    assert post_spans(learner, activity).status_code == 403
    post_consent(learner, accept=1)
    update_site_settings(site_fixture.admin.person, retention_days=365)
    post_consent(learner, accept=1)
    assert post_spans(learner, activity).status_code == 403
    post_consent(learner, accept=2)
    assert post_spans(learner, activity).status_code == 204

    for is_active in (False, True):
        Enrolment.objects.filter(person=learner.person).update(is_active=is_active)
    assert post_spans(learner, activity).status_code == 403


def test_camera_consent_to_a_notice_without_playback_does_not_cover_it(site_fixture):
    Consent.objects.update(covers_playback=False)
    assert post_spans(site_fixture.learner, site_fixture.activity).status_code == 403
    assert "Share what I play" in site_fixture.get_course_page("", site_fixture.learner)


def test_confusion_needs_no_camera_and_is_rate_limited(site_fixture):
    learner, activity = site_fixture.unconsented_learner, site_fixture.activity
    assert post_confusion(learner, activity, 12.5).status_code == 204
    response = post_confusion(learner, activity)
    assert response.status_code == 429
    assert 0 < int(response["Retry-After"]) <= 30
    assert post_confusion(site_fixture.instructor, activity).status_code == 403
    ConfusionSignal.objects.update(at=timezone.now() - events.MIN_CONFUSION_INTERVAL)
    post_confusion(learner, activity)
    assert [signal.position for signal in ConfusionSignal.objects.order_by("at")] == [12.5, None]


def test_events_are_exported_erased_and_expired(site_fixture):
    learner, other_learner = site_fixture.unconsented_learner, site_fixture.other_learner
    post_consent(learner, accept=1)
    for user in (learner, other_learner):
        post_spans(user, site_fixture.activity, build_span(3, 8))
        post_confusion(user, site_fixture.activity, 7)

    export = json.loads(learner.get("me/export/").getvalue())
    assert [span["end_seconds"] for span in export["playback"]] == [8]
    assert [signal["position"] for signal in export["confusion_signals"]] == [7]
    assert [consent["version"] for consent in export["playback_consents"]] == [1]

    learner.request_api("delete", "me/data/")
    apply_retention()
    assert not PlaybackConsent.objects.exists()
    assert PlaybackSpan.objects.get().learner == other_learner.person
    assert ConfusionSignal.objects.get().learner == other_learner.person

    expired_time = timezone.now() - timedelta(days=Site.get_current().retention_days + 1)
    PlaybackSpan.objects.update(started_at=expired_time)
    ConfusionSignal.objects.update(at=expired_time)
    apply_retention()
    assert (PlaybackSpan.objects.count(), ConfusionSignal.objects.count()) == (0, 0)
