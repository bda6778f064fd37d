from datetime import timedelta

import pytest
from django.contrib import auth
from django.utils import timezone

from lms_fer.courses.models import Activity, Course, Enrolment, Role
from lms_fer.lms.models import LinkedCourse, LinkedPerson
from lms_fer.lms.services import confirmations
from lms_fer.lms.services.lti import claims
from tests.support.embedding import COURSE_ID, EmbeddingSite


@pytest.fixture
def embedding_site(lms):
    return EmbeddingSite(lms.url, lms.platform.embed_secret)


@pytest.fixture
def post_embed_token(embedding_site, client):
    return lambda **options: embedding_site.post_token(client, **options)


def get_linked_activities():
    return Activity.objects.exclude(link=None)


def get_current_enrollments():
    return Enrolment.objects.filter_current().exclude(person__link=None)


def get_enrollment(subject):
    return Enrolment.objects.get(person__link__subject=subject)


def test_embed_token_redirects_by_role(post_embed_token):
    assert post_embed_token().url.startswith("/activities/")
    assert post_embed_token(role="instructor").url.endswith("/report/")


def test_embed_token_reuses_person_and_course_from_lti_launch(post_embed_token, launch_tool):
    launch_tool()
    assert post_embed_token().status_code == 303
    assert LinkedPerson.objects.count() == 1
    assert LinkedCourse.objects.count() == 1


@pytest.mark.parametrize(
    ("overrides", "expected_code"),
    [
        ({"secret": "x" * 40}, "bad_token"),
        ({"origin": "https://elsewhere.example"}, "wrong_origin"),
        ({"origin": "http://testserver"}, "wrong_origin"),
        ({"iss": "https://elsewhere.example"}, "unknown_issuer"),
        ({"exp": 1_000_000}, "bad_token"),
        ({"exp": 2**33}, "long_lived"),
        ({"role": "admin"}, "unknown_role"),
        ({"course": ["a"]}, "missing_id"),
        ({"groups": "1,2"}, "bad_groups"),
        ({"limited_to_groups": "false"}, "bad_groups"),
        ({"origin": "null"}, "wrong_origin"),
        ({"aud": "lms-fer-events"}, "bad_token"),
    ],
)
def test_invalid_embed_token_does_not_log_in(post_embed_token, client, overrides, expected_code):
    assert post_embed_token(**overrides).context["error"].code == expected_code
    assert not auth.get_user(client).is_authenticated


def test_report_form_with_null_origin_signs_in_after_confirmation(post_embed_token, client):
    response = post_embed_token(role="instructor", name="Tutor", origin="null")
    assert "Open the report as Tutor" in response.text
    assert not auth.get_user(client).is_authenticated
    response = client.post(
        "/go-on/",
        {"ticket": response.context["ticket"]},
        headers={"Origin": "http://testserver"},
        follow=True,
    )
    assert response.status_code == 200
    assert response.request["PATH_INFO"].endswith("/report/")


def test_groups_are_stored_and_kept_by_token_without_group_claims(post_embed_token):
    post_embed_token(role="instructor", groups=[7, "3"], limited_to_groups=True)
    post_embed_token(role="instructor")
    enrollment = get_enrollment("u1")
    assert (enrollment.group_ids, enrollment.is_limited_to_groups) == (["3", "7"], True)


def test_instructor_loses_report_unless_site_confirms_enrollment(post_embed_token, client):
    report_url = post_embed_token(role="instructor").url
    period = get_enrollment("u1").confirmed_until - timezone.now()
    assert timedelta(0) < period <= confirmations.INSTRUCTOR_CONFIRMATION_PERIOD
    Enrolment.objects.update(confirmed_until=timezone.now() - timedelta(seconds=1))
    assert client.get(report_url).status_code == 404
    post_embed_token(role="instructor")
    assert client.get(report_url).status_code == 200


def test_member_events_remove_confirm_and_regroup_known_members(
    embedding_site, post_embed_token, client
):
    post_embed_token(sub="learner")
    post_embed_token(sub="unmentioned")
    post_embed_token(sub="tutor", role="instructor")
    Enrolment.objects.filter(role=Role.INSTRUCTOR).update(confirmed_until=timezone.now())
    report_url = post_embed_token(sub="teacher", role="instructor").url
    assert embedding_site.post_event(client, "list_courses").json() == {"courses": [COURSE_ID]}
    assert embedding_site.post_event(client, "list_members").json() == {
        "members": ["learner", "teacher", "tutor", "unmentioned"]
    }

    members = [
        {"sub": "teacher", "role": None},
        {"sub": "tutor", "role": "instructor", "groups": ["1"], "limited_to_groups": True},
        {"sub": "learner", "role": "learner", "groups": ["1"], "limited_to_groups": True},
        {"sub": "unknown", "role": "instructor"},
    ]
    assert embedding_site.post_event(client, "confirm_members", members=members).status_code == 200
    assert client.get(report_url).status_code == 404
    current_enrollments = get_current_enrollments().order_by("pk")
    assert list(
        current_enrollments.values_list(
            "person__link__subject", "group_ids", "is_limited_to_groups"
        )
    ) == [("learner", ["1"], False), ("unmentioned", [], False), ("tutor", ["1"], True)]


@pytest.mark.parametrize(
    ("overrides", "expected_code"),
    [
        ({"aud": "lms-fer"}, "bad_token"),
        ({"secret": "x" * 40}, "bad_token"),
        ({"members": {"sub": "u1"}}, "bad_members"),
        ({"members": [{"sub": "u1", "role": None}, {"sub": "u2"}]}, "unknown_role"),
    ],
)
def test_invalid_event_changes_no_enrollment(
    embedding_site, post_embed_token, client, overrides, expected_code
):
    post_embed_token(sub="u1")
    post_embed_token(sub="u2")
    options = {"members": [{"sub": "u1", "role": None}]} | overrides
    response = embedding_site.post_event(client, "confirm_members", **options)
    assert response.context["error"].code == expected_code
    assert get_current_enrollments().count() == 2


def test_activities_with_equal_titles_get_distinct_stable_titles(post_embed_token):
    for activity_id, section in [(1, "Week 1"), (2, "Week 2"), (3, "Week 2"), (4, None)] * 2:
        post_embed_token(activity=activity_id, activity_title="Quiz", activity_section=section)
    assert list(get_linked_activities().values_list("title", flat=True)) == [
        "Quiz",
        "Quiz (Week 2)",
        "Quiz (2)",
        "Quiz (3)",
    ]


def test_local_rename_is_kept_until_lms_title_changes(post_embed_token):
    def get_titles_after_launch(title):
        post_embed_token(activity_title=title, course_title=title)
        return get_linked_activities().values_list("title", "course__title").get()

    get_titles_after_launch("Original")
    Activity.objects.update(title="Renamed")
    Course.objects.update(title="Renamed")
    assert get_titles_after_launch("Original") == ("Renamed", "Renamed")
    assert get_titles_after_launch("Changed") == ("Changed", "Changed")


def test_report_link_sent_as_activity_by_older_plugin_is_not_a_lesson(
    post_embed_token, launch_tool
):
    post_embed_token(activity="report-link")
    launch_tool(
        {
            claims.CLAIM_PREFIX + "custom": claims.REPORT_CUSTOM_PARAMETERS,
            claims.CLAIM_PREFIX + "resource_link": {"id": "report-link"},
        }
    )
    assert not post_embed_token(activity="report-link").url.startswith("/activities/")
    assert not get_linked_activities().filter(is_archived=False).exists()
