import pytest

from lms_fer.courses.models import Course


def test_instructor_can_create_and_rename_course(site_fixture):
    browser = site_fixture.instructor.browser
    settings_url = browser.post("/courses/new/", {"title": "Algebra"}).url
    browser.post(settings_url, {"title": "Algebra I"})
    assert (
        Course.objects.get(title="Algebra I").enrolments.get().person
        == site_fixture.instructor.person
    )


def test_create_activity_rejects_empty_title(site_fixture):
    for title in ("Sets", ""):
        site_fixture.instructor.browser.post(
            f"/courses/{site_fixture.course.pk}/activities/new/", {"title": title}
        )
    assert [activity.title for activity in site_fixture.course.activities.all()] == [
        "Sampling",
        "Sets",
    ]


@pytest.mark.parametrize("url_template", ["/courses/{course_id}/", "/activities/{activity_id}/"])
def test_archiving_blocks_new_sessions_until_restored(site_fixture, url_template):
    base_url = url_template.format(
        course_id=site_fixture.course.pk, activity_id=site_fixture.activity.pk
    )
    for path_suffix, expected_status in [("archive/", 403), ("restore/", 201)]:
        assert base_url + path_suffix in site_fixture.get_course_page("manage/")
        site_fixture.instructor.browser.post(base_url + path_suffix)
        response = site_fixture.learner.request_api(
            "post", "sessions/", {"activity": site_fixture.activity.pk}
        )
        assert response.status_code == expected_status


def test_only_admin_can_disable_totals_only(site_fixture):
    base_url = f"/courses/{site_fixture.course.pk}/totals-only/"
    site_fixture.instructor.browser.post(f"{base_url}enable/", {"confirmed": "true"})
    assert site_fixture.instructor.browser.post(f"{base_url}disable/").status_code == 403
    assert Course.objects.get(pk=site_fixture.course.pk).totals_only
    site_fixture.admin.browser.post(f"{base_url}disable/")
    assert not Course.objects.get(pk=site_fixture.course.pk).totals_only


@pytest.mark.parametrize(
    ("role", "expected_role"), [("instructor", "instructor"), ("dean", "learner")]
)
def test_set_member_role_saves_only_valid_role(site_fixture, role, expected_role):
    enrollment = site_fixture.learner.enrolment
    url = f"/courses/{site_fixture.course.pk}/people/{enrollment.pk}/"
    site_fixture.instructor.browser.post(url, {"role": role, "confirmed": "true"})
    enrollment.refresh_from_db()
    assert enrollment.role == expected_role


def test_removed_member_loses_course_access(site_fixture):
    url = f"/courses/{site_fixture.course.pk}/people/{site_fixture.learner.enrolment.pk}/remove/"
    site_fixture.instructor.browser.post(url, {"confirmed": "true"})
    assert site_fixture.learner.get("courses/").json() == []


def test_instructor_cannot_remove_own_enrollment(site_fixture):
    url = f"/courses/{site_fixture.course.pk}/people/{site_fixture.instructor.enrolment.pk}/remove/"
    assert site_fixture.instructor.browser.post(url).status_code == 404


def test_api_creates_activity_for_staff_only(site_fixture):
    path = f"courses/{site_fixture.course.pk}/activities/"
    response = site_fixture.instructor.request_api("post", path, {"title": "Sets"})
    assert response.status_code == 201
    assert site_fixture.course.activities.get(pk=response.json()["id"]).title == "Sets"
    assert site_fixture.instructor.request_api("post", path, {"title": ""}).status_code == 400
    assert site_fixture.learner.request_api("post", path, {"title": "Sets"}).status_code == 404


def test_api_lets_only_admin_disable_totals_only(site_fixture):
    path = f"courses/{site_fixture.course.pk}/"
    assert site_fixture.instructor.request_api("patch", path, {"totals_only": True}).json()[
        "totals_only"
    ]
    assert (
        site_fixture.instructor.request_api("patch", path, {"totals_only": False}).status_code
        == 403
    )
    assert not site_fixture.admin.request_api("patch", path, {"totals_only": False}).json()[
        "totals_only"
    ]
