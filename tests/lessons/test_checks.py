import json
from datetime import timedelta

import pytest
from django.utils import timezone

from lms_fer.courses.models import Course, Enrolment
from lms_fer.lessons.models import CheckAnswer, LessonContent, QuickCheck
from lms_fer.lessons.services import check_results, checks, meetings
from lms_fer.privacy.services import retention

FIELDS = {"question": "2 + 2?", "options": ["3", "4"], "correct_index": 1, "position_seconds": 30}


@pytest.fixture
def check(site_fixture):
    return checks.create_check(site_fixture.activity, **FIELDS)


def post_answer(user, check_id, option_index):
    return user.request_api("post", f"checks/{check_id}/answer/", {"option_index": option_index})


def get_counts(site_fixture):
    [result] = site_fixture.instructor.get(f"activities/{site_fixture.activity.pk}/checks/").json()
    return result["answer_count"], result["option_counts"]


def test_first_answer_counts_without_consent_and_reveals_the_correct_option(site_fixture, check):
    learner = site_fixture.unconsented_learner
    path = f"activities/{site_fixture.activity.pk}/open-checks/"
    assert learner.get(path).json()["checks"][0]["correct_index"] is None
    assert post_answer(learner, check.pk, 2).json()["code"] == "invalid"
    for option_index in (0, 1):
        body = post_answer(learner, check.pk, option_index).json()
        assert (body["chosen_index"], body["correct_index"]) == (0, 1)
    assert learner.get(path).json()["checks"] == [body]
    assert site_fixture.learner.get(path).json()["checks"][0]["correct_index"] is None
    post_answer(site_fixture.learner, check.pk, 1)
    assert get_counts(site_fixture) == (2, [1, 1])
    assert check_results.get_check_results(site_fixture.activity, None)[0].correct_fraction == 0.5


@pytest.mark.parametrize(
    "fields",
    [
        {"options": ["4"], "correct_index": 0},
        {"options": ["4", " 4"]},
        {"options": list("abcdefg")},
        {"correct_index": 2},
        {"position_seconds": None},
        {"position_seconds": 61},
        {"question": "x" * 301},
    ],
)
def test_invalid_check_is_refused(site_fixture, fields):
    LessonContent.objects.create(activity=site_fixture.activity, duration_seconds=60)
    path = f"activities/{site_fixture.activity.pk}/checks/"
    response = site_fixture.instructor.request_api("post", path, FIELDS | fields)
    assert response.json()["code"] == "invalid"


def test_live_check_is_in_the_status_until_it_is_replaced_or_the_class_ends(site_fixture):
    meeting, learner = meetings.start_meeting(site_fixture.activity), site_fixture.learner
    path, browser = f"meetings/{meeting.pk}/checks/", learner.browser
    first_id, repeated_id, second_id = (
        site_fixture.instructor.request_api(
            "post", path, {"question": question, "options": ["Yes", "No"]}
        ).json()["id"]
        for question in ("Ready?", "Ready?", "Done?")
    )
    assert first_id == repeated_id
    assert browser.get(f"/live/{meeting.pk}/status/").json()["open_check"] == second_id
    assert post_answer(learner, first_id, 0).json()["code"] == "check_closed"
    meetings.end_meeting(meeting)
    assert post_answer(learner, second_id, 0).json()["code"] == "check_closed"


def test_edit_and_delete_need_confirmation_and_new_options_delete_answers(site_fixture):
    browser = site_fixture.instructor.browser
    form = {"question": "?", "option_0": "3", "option_2": "4", "correct": 2, "position": "0:30"}
    list_path = f"/activities/{site_fixture.activity.pk}/checks/"
    for invalid_fields in ({"correct": 1}, {"position": ""}, {"option_0": ""}):
        assert browser.post(list_path, form | invalid_fields).context["form"].errors
    browser.post(list_path, form)
    check = QuickCheck.objects.get(options=["3", "4"], correct_index=1, position_seconds=30)
    post_answer(site_fixture.learner, check.pk, 1)
    path, confirmed = f"/checks/{check.pk}/edit/", {"confirmed": "true"}
    browser.post(path, form | {"option_0": "5"})
    browser.post(path, form | {"question": "2 + 2?"} | confirmed)
    assert "2 + 2?" in browser.get(list_path).text
    assert get_counts(site_fixture) == (1, [0, 1])
    browser.post(path, form | {"option_0": "5"} | confirmed)
    assert get_counts(site_fixture) == (0, [0, 0])
    assert post_answer(site_fixture.learner, check.pk, 0).status_code == 404
    path = f"/checks/{QuickCheck.objects.get().pk}/delete/"
    browser.post(path)
    assert QuickCheck.objects.exists()
    browser.post(path, confirmed)
    assert not QuickCheck.objects.exists()


def test_limited_instructor_counts_only_their_groups_and_cannot_delete(site_fixture, check):
    instructor, learner = site_fixture.instructor, site_fixture.learner
    Enrolment.objects.filter(person__in=[instructor.person, learner.person]).update(group_ids=["a"])
    Enrolment.objects.filter(person=instructor.person).update(is_limited_to_groups=True)
    post_answer(learner, check.pk, 0)
    post_answer(site_fixture.other_learner, check.pk, 1)
    assert get_counts(site_fixture) == (1, [1, 0])
    assert instructor.request_api("delete", f"checks/{check.pk}/").status_code == 403


def test_totals_only_counts_are_published_once_and_exclude_known_answers(site_fixture, check):
    post_answer(site_fixture.learner, check.pk, 0)
    Course.objects.update(totals_only=True)
    learners, observed_counts = site_fixture.create_learners(10), []
    for index, learner in enumerate(learners):
        post_answer(learner, check.pk, int(index > 1))
        observed_counts.append(get_counts(site_fixture))
    assert set(observed_counts) == {(None, None), (5, None), (10, None)}
    site_fixture.instructor.request_api("post", f"checks/{check.pk}/close/")
    assert get_counts(site_fixture) == (10, [None, 8])
    learners[-1].request_api("delete", "me/data/")
    assert get_counts(site_fixture) == (10, [None, 8])


def test_totals_only_results_have_a_fixed_query_count(site_fixture, django_assert_max_num_queries):
    activity, learners = site_fixture.activity, site_fixture.create_learners(10)
    activity.course.totals_only = True
    for index in range(12):
        check = checks.create_check(activity, **FIELDS | {"position_seconds": index})
        CheckAnswer.objects.bulk_create(
            CheckAnswer(quick_check=check, learner=learner.person, option_index=1)
            for learner in learners[: (4, 6, 10)[index % 3]]
        )
        if index % 2:
            checks.close_check(check)
    check_results.get_check_results(activity, None)  # publishes the closed checks
    with django_assert_max_num_queries(8):
        results = check_results.get_check_results(activity, None)
    assert [(result.answer_count, result.option_counts) for result in results] == 2 * [
        *((None, None), (6, [None, 6]), (10, None)),
        *((None, None), (5, None), (10, [None, 10])),
    ]


def test_answers_are_exported_erased_and_expired(site_fixture, check):
    for learner in (site_fixture.learner, site_fixture.other_learner):
        post_answer(learner, check.pk, 1)
    [answer] = json.loads(site_fixture.learner.get("me/export/").getvalue())["check_answers"]
    assert (answer["question"], answer["option_index"]) == ("2 + 2?", 1)
    site_fixture.learner.request_api("delete", "me/data/")
    assert CheckAnswer.objects.get().learner == site_fixture.other_learner.person
    CheckAnswer.objects.update(answered_at=timezone.now() - timedelta(days=4000))
    retention.apply_retention()
    assert not CheckAnswer.objects.exists()


def test_learner_polls_have_a_fixed_query_count(site_fixture, check, django_assert_num_queries):
    meeting = meetings.start_meeting(site_fixture.activity)
    browser = site_fixture.learner.browser
    for path, query_count in (
        (f"/live/{meeting.pk}/status/", 3),
        (f"/api/v1/activities/{site_fixture.activity.pk}/open-checks/", 6),
    ):
        with django_assert_num_queries(query_count):
            assert browser.get(path).status_code == 200


def test_expired_answers_are_not_counted(site_fixture, check):
    post_answer(site_fixture.learner, check.pk, 0)
    check.answers.update(answered_at=timezone.now() - timedelta(days=4000))
    [result] = site_fixture.instructor.get(f"activities/{check.activity_id}/checks/").json()
    assert result["answer_count"] == 0
