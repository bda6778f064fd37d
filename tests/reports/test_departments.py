"""Departments in the console, and what their managers can and cannot read."""

import re
from datetime import UTC, datetime, time

import pytest
from django.core import mail as django_mail
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from lms_fer.courses.models import AuditEvent, Course, Department, Enrolment, OutgoingMail, Person
from lms_fer.courses.services import audit_log, departments, mail
from lms_fer.reports.services import department_digests
from lms_fer.reports.services.departments import DepartmentReport
from tests.support.factories import UserClient, build_observation
from tests.test_routes import list_routes


@pytest.fixture
def manager(site_fixture):
    """The manager of Science, which has a class of ten with results and a class of one."""
    start = datetime.combine(department_digests.get_latest_week_start(), time(9), UTC)
    small_activity = site_fixture.other_course.activities.create(title="Rome")
    loner = UserClient("loner", site_fixture.other_course, "learner")
    loner.create_session(small_activity, [(0, build_observation(0.13))], start)
    for learner in site_fixture.create_learners(10):
        observations = [(10 * index, build_observation(0.8)) for index in range(30)]
        learner.create_session(site_fixture.activity, observations, start)
    unassigned_course = Course.objects.create(title="Drama")
    Enrolment.objects.create(
        person=site_fixture.instructor.person, course=unassigned_course, role="instructor"
    )
    user = UserClient("dean", email="dean@school.example", name="Dana")
    admin_client = site_fixture.admin.browser
    path = admin_client.post("/console/departments/", {"name": "Science"})["Location"]
    course_ids = [site_fixture.course.pk, site_fixture.other_course.pk]
    admin_client.post(f"{path}courses/", {"courses": course_ids})
    admin_client.post(f"{path}managers/", {"email": "Dean@school.example"})
    return user


def read_rows(client, path):
    """Return the text of each table cell, by row."""
    return [
        [" ".join(re.sub("<.+?>", " ", cell).split()) for cell in re.findall("<td.*?</td>", row)]
        for row in re.findall("<tr>.*?</tr>", client.get(path).text, re.DOTALL)[1:]
    ]


def test_manager_reads_published_totals_by_course_and_instructor(site_fixture, manager):
    path = f"/departments/{Department.objects.get().pk}/"
    client = manager.browser
    assert path in client.get("/").text
    totals, no_totals = ["80", "100%", "10+", "50 min"], ["–"] * 4
    assert read_rows(client, path) == [
        ["History outsider", *no_totals],
        ["Statistics instructor", *totals],
    ]
    assert read_rows(client, f"{path}instructors/") == [
        ["instructor Statistics", *totals],
        ["outsider History", *no_totals],
    ]
    # Removing a learner changes no figure, although the course is not totals-only.
    Enrolment.objects.filter(person__username="pupil0").update(is_active=False)
    assert read_rows(client, path)[1][1:] == totals
    assert read_rows(client, f"{path}?until=2001-01-01")[1][1:] == no_totals
    assert client.get(f"{path}?since=0001-01-01&until=9999-12-31").status_code == 400
    assert client.get(f"{path}?since=2001-02-01&until=2001-01-01").status_code == 400
    assert site_fixture.instructor.browser.get(path).status_code == 404
    other_department = Department.objects.create(name="Arts")
    assert client.get(f"/departments/{other_department.pk}/").status_code == 404


def test_instructor_rows_have_a_fixed_query_count(site_fixture, manager, django_assert_num_queries):
    report = DepartmentReport(Department.objects.get())
    report.compute_totals()  # publishes the cell
    with CaptureQueriesContext(connection) as queries:
        expected_totals = report.compute_instructor_rows()[0].totals
    query_count = len(queries)
    for index in range(3):
        assistant = UserClient(f"assistant{index}", site_fixture.course, "instructor")
        site_fixture.other_course.enrolments.create(person=assistant.person, role="instructor")
    with django_assert_num_queries(query_count):
        rows = report.compute_instructor_rows()
    assert expected_totals.learner_count == 10
    assert [row.totals for row in rows[2:]] == [expected_totals] * 3


def test_manager_is_refused_by_every_route_of_a_course(site_fixture, manager):
    course, learner = site_fixture.course, Person.objects.get(username="pupil0")
    values = {
        "course_id": course.pk,
        "activity_id": site_fixture.activity.pk,
        "learner_id": learner.pk,
        "person_id": learner.pk,
        "enrolment_id": learner.enrolments.get().pk,
        "session_id": learner.sessions.get().pk,
        "question_id": course.questions.create(prompt="?").pk,
    }
    paths = [
        reverse(name, kwargs={parameter: values[parameter] for parameter in parameters})
        for name, parameters in list_routes()
        if parameters and set(parameters) <= values.keys()
    ]
    assert len(paths) > 50
    client = manager.browser
    accepted_requests = [
        (method, path)
        for path in paths
        for method in ("GET", "POST")
        if client.generic(method, path, "{}", "application/json").status_code < 400
    ]
    assert accepted_requests == []
    assert manager.get("courses/").json() == []


def test_console_changes_are_audited_and_end_access(site_fixture, manager):
    department = Department.objects.get()
    path = f"/console/departments/{department.pk}/"
    client = site_fixture.admin.browser
    assert "already exists" in client.post("/console/departments/", {"name": "Science"}).text
    assert "Drama" in client.get(f"{path}?q=DRÁ").text
    assert "Drama" not in client.get(f"{path}?q=art").text
    client.post(f"{path}courses/remove/", {"courses": site_fixture.course.pk})
    assert "Statistics" not in manager.browser.get(f"/departments/{department.pk}/").text
    client.post(path, {"name": "Sciences"})
    client.post(f"{path}managers/{manager.person.pk}/remove/")
    assert manager.browser.get(f"/departments/{department.pk}/").status_code == 404
    client.post(f"{path}remove/", {"confirmed": "true"})
    assert Course.objects.count() == 3
    assert [audit_log.describe_event(event) for event in AuditEvent.objects.order_by("pk")] == [
        "admin created the department Science.",
        "admin changed the department of History from not set to “Science”.",
        "admin changed the department of Statistics from not set to “Science”.",
        "admin made Dana a manager of Science.",
        "admin changed the department of Statistics from “Science” to not set.",
        "admin renamed “Science” to “Sciences”.",
        "admin removed Dana as a manager of Sciences.",
        "admin deleted the department Sciences.",
    ]


def test_weekly_digest_is_sent_once_to_current_subscribers(site_fixture, manager, settings):
    settings.EMAIL_URL = "memorymail://"
    department, admin = Department.objects.get(), site_fixture.admin.person
    former = Person.objects.create(username="former", email="former@school.example")
    unsubscribed = Person.objects.create(
        username="unsubscribed", email="no@school.example", wants_department_digest=False
    )
    for person in (former, unsubscribed):
        departments.set_manager_role(admin, department, person, is_granted=True)
    for _ in range(2):
        department_digests.queue_due_digests()
    assert OutgoingMail.objects.count() == 2
    departments.set_manager_role(admin, department, former, is_granted=False)
    mail.process_mail_outbox()

    [message] = django_mail.outbox
    assert message.to == ["dean@school.example"]
    assert "Statistics: at least 10 learners, engagement estimate 80 of 100" in message.body
    assert not re.search("pupil|loner|History", message.body)
    [link] = re.findall(r"/departments/\S+", message.body)
    assert read_rows(manager.browser, link)[1][1] == "80"
