"""A course's exports, the LMS's summary and a learner's own data."""

import io
import zipfile

from benchmarks.commands.timer import contains
from lms_fer.courses.services import tokens
from lms_fer.lms.models import LinkedPerson, Platform
from lms_fer.research.models import ResearchConsent
from tests.support.factories import UserClient

PARTICIPANT_COUNT = 25
OWN_SESSION_COUNT = 10
SNAPSHOTS_PER_SESSION = 100
READ_KEY = "benchmark"


def count_archived_observations(response):
    with zipfile.ZipFile(io.BytesIO(response.body)) as archive:
        return archive.read("csv/observations.csv").count(b"\n") - 1


def link_course(course, enrollments):
    platform = Platform.objects.create(issuer="https://lms.example")
    platform.courses.create(external_id="1", course=course)
    platform.read_keys.create(name="Dashboard", digest=tokens.hash_secret(READ_KEY))
    LinkedPerson.objects.bulk_create(
        LinkedPerson(platform=platform, subject=f"subject{item.pk}", person=item.person)
        for item in enrollments
    )


def measure_course_exports(timer, site):
    course = site.create_course()
    enrollments = site.enroll_people(course, PARTICIPANT_COUNT * site.scale)
    site.record_sessions(course.activities.create(title="Lab"), enrollments, SNAPSHOTS_PER_SESSION)
    notice = course.research_notices.create(purpose="Lesson pacing", contact="The instructor")
    ResearchConsent.objects.bulk_create(
        ResearchConsent(enrolment=item, notice=notice, version=1) for item in enrollments
    )
    link_course(course, enrollments)
    observation_count = len(enrollments) * SNAPSHOTS_PER_SESSION
    label = f"{PARTICIPANT_COUNT} learners with {SNAPSHOTS_PER_SESSION} observations each"
    path, api = f"/courses/{course.pk}/", site.instructor.api
    for row_name, client, row_path, is_expected in (
        (
            "the research page",
            site.instructor_browser,
            f"{path}research/",
            contains(f"{path}research/download/"),
        ),
        (
            "`research.zip`",
            api,
            f"/api/v1{path}research.zip",
            lambda response: count_archived_observations(response) == observation_count,
        ),
        (
            "`observations.csv`",
            api,
            f"/api/v1{path}observations.csv",
            contains("Person ", observation_count),
        ),
    ):
        timer.time_get(f"{label}: {row_name}", client, row_path, is_expected)
    timer.time_request(
        f"{label}: `lms/summary/`",
        lambda: api.get("/api/v1/lms/summary/?course=1", HTTP_AUTHORIZATION=f"Bearer {READ_KEY}"),
        contains('"subject', len(enrollments)),
    )


def measure_own_data(timer, site):
    course = site.create_course()
    learner = UserClient("exporter", course, "learner")
    enrollments = [learner.enrolment] * OWN_SESSION_COUNT * site.scale
    site.record_sessions(course.activities.create(title="Lab"), enrollments, SNAPSHOTS_PER_SESSION)
    label = f"A learner with {OWN_SESSION_COUNT * SNAPSHOTS_PER_SESSION:,} observations"
    timer.time_get(f"{label}: Your data", learner.browser, "/account/data/", contains(course.title))
    has_all_observations = contains('"seq"', len(enrollments) * SNAPSHOTS_PER_SESSION)
    timer.time_get(
        f"{label}: `me/export/`", learner.api, "/api/v1/me/export/", has_all_observations
    )


def measure_group(timer, site):
    measure_course_exports(timer, site)
    measure_own_data(timer, site)
