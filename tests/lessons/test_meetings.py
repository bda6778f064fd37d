from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from lms_fer.capture.models import Session
from lms_fer.courses.models import Course
from lms_fer.lessons.models import ConfusionSignal, Meeting
from lms_fer.lessons.services import content, meetings, moments
from tests.support.lesson_media import create_slides


@pytest.fixture
def meeting(site_fixture):
    return meetings.start_meeting(site_fixture.activity)


def test_repeated_start_opens_one_class(site_fixture):
    path = f"/activities/{site_fixture.activity.pk}/live/"
    urls = {site_fixture.instructor.browser.post(path).url for _ in range(2)}
    assert urls == {f"/live/{Meeting.objects.get().pk}/window/"}


def test_link_opens_the_page_for_each_role_before_and_after_the_end(site_fixture, meeting):
    link, learner = f"/live/{meeting.pk}/", site_fixture.learner
    signed_out_page = Client().get(link).text
    assert f"next={link}" in signed_out_page
    assert site_fixture.activity.title not in signed_out_page
    assert site_fixture.other_instructor.browser.get(link).status_code == 404
    assert site_fixture.instructor.browser.get(link).url == f"{link}window/"
    assert link in site_fixture.get_course_page("", learner)
    assert "data-capture" in learner.browser.get(link).text
    unconsented_page = site_fixture.unconsented_learner.browser.get(link).text
    assert "data-capture" not in unconsented_page
    assert "data-confusion" in unconsented_page

    meetings.end_meeting(meeting)
    assert "data-capture" not in learner.browser.get(link).text
    next_meeting = meetings.start_meeting(site_fixture.activity)
    assert learner.browser.get(link).url == f"/live/{next_meeting.pk}/"


def test_end_needs_confirmation_and_stops_capture_and_marks(site_fixture, meeting, session_id):
    instructor, path = site_fixture.instructor, f"meetings/{meeting.pk}/"
    for note in ("Quiz", "Quiz", ""):
        instructor.request_api("post", f"{path}marks/", {"note": note})
    instructor.browser.post(f"/live/{meeting.pk}/end/")
    assert instructor.get(path).json()["ended_at"] is None

    instructor.browser.post(f"/live/{meeting.pk}/end/", {"confirmed": "true"})
    assert Session.objects.get(pk=session_id).ended_at
    assert instructor.request_api("post", f"{path}marks/", {}).json()["code"] == "meeting_ended"
    assert [mark["note"] for mark in instructor.get(path).json()["marks"]] == ["Quiz", ""]


def test_forgotten_class_ends_at_the_maximum_duration(meeting):
    meetings.end_expired_meetings()
    assert Meeting.objects.get().ended_at is None
    started_at = timezone.now() - timedelta(days=1)
    Meeting.objects.update(started_at=started_at)
    meetings.end_expired_meetings()
    assert Meeting.objects.get().ended_at == started_at + meetings.MAX_MEETING_DURATION


def test_lost_counts_are_distinct_learners_of_this_class(site_fixture, meeting):
    now = timezone.now()
    Meeting.objects.update(started_at=now - timedelta(minutes=30))
    for user, age_minutes in [
        (site_fixture.learner, 0),
        (site_fixture.learner, 1),
        (site_fixture.other_learner, 10),
        (site_fixture.unconsented_learner, 40),
    ]:
        at = now - timedelta(minutes=age_minutes)
        ConfusionSignal.objects.create(learner=user.person, activity=meeting.activity, at=at)
    state = site_fixture.instructor.get(f"meetings/{meeting.pk}/").json()
    assert (state["lost_count"], state["recent_lost_count"]) == (2, 1)
    Course.objects.update(totals_only=True)
    assert site_fixture.instructor.get(f"meetings/{meeting.pk}/").json()["lost_count"] is None


def test_moment_of_a_class_has_the_slide_shown_at_that_time(site_fixture, meeting, upload):
    upload("slides", "a.pdf", create_slides())
    times = [timezone.now()]
    for slide_number, status in [(3, 204), (1, 204), (4, 400)]:
        body = {"slide_number": slide_number}
        response = site_fixture.instructor.request_api(
            "post", f"meetings/{meeting.pk}/slide/", body
        )
        assert response.status_code == status
        times.append(timezone.now())
    meetings.end_meeting(meeting)
    lesson = content.get_lesson(meeting.activity)
    slide_numbers = [
        moments.build_meeting_moment(lesson, at).slide_number for at in [*times, timezone.now()]
    ]
    assert slide_numbers == [None, 3, 1, 1, None]
