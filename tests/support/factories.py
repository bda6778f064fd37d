"""Test factories: a site with two courses, and API clients for its users."""

from datetime import timedelta
from urllib.parse import urlencode

from django.test import Client
from django.utils import timezone

from lms_fer.capture.models import Session, Snapshot
from lms_fer.courses.models import Activity, Course, Enrolment, Person, Site
from lms_fer.courses.services import consent, tokens
from tests.support.face_images import FACE_JPEG


class UserClient:
    """A user, with a token-authenticated API client and a session-authenticated browser."""

    def __init__(self, username, course=None, role=None, has_consent=False, **fields):
        self.person = Person.objects.create(username=username, **fields)
        self.api = Client(
            headers={"Authorization": f"Bearer {tokens.issue_token(self.person, 'test')}"}
        )
        if course:
            self.enrolment = Enrolment.objects.create(person=self.person, course=course, role=role)
        if has_consent:
            consent.grant_consent(self.enrolment)

    @property
    def browser(self):
        client = Client()
        client.force_login(self.person, "django.contrib.auth.backends.ModelBackend")
        return client

    def request_api(self, method, path, body=""):
        return getattr(self.api, method)(f"/api/v1/{path}", body, content_type="application/json")

    def get(self, path):
        return self.api.get(f"/api/v1/{path}")

    def start_session(self, activity):
        return self.request_api("post", "sessions/", {"activity": activity.pk}).json()["id"]

    def upload_snapshot(
        self, session, seq=0, image=FACE_JPEG, age_seconds=0, outputs=None, **query
    ):
        """Upload `image`, or on-device `outputs` if given, captured `age_seconds` ago."""
        captured_at = (timezone.now() - timedelta(seconds=age_seconds)).isoformat()
        query = urlencode({"seq": seq, "captured_at": captured_at, **query})
        if outputs is not None:
            return self.request_api("post", f"sessions/{session}/outputs/?{query}", outputs)
        path = f"/api/v1/sessions/{session}/snapshots/?{query}"
        return self.api.generic("POST", path, image, content_type="image/jpeg")

    def get_timeline(self, session):
        return self.get(f"sessions/{session}/timeline/?limit=1000").json()["results"]

    def create_session(self, activity, observations, start=None, interval=10):
        """Create a session at `start` from `observations`: (offset_seconds, fields) pairs."""
        start = start or timezone.now() - timedelta(hours=2)
        session = Session.objects.create(
            learner=self.person,
            activity=activity,
            consent=consent.grant_consent(self.enrolment),
            started_at=start,
            stale_from=start,
        )
        Snapshot.objects.bulk_create(
            Snapshot(
                session=session,
                seq=seq,
                captured_at=start + timedelta(seconds=offset_seconds),
                interval_seconds=interval,
                **fields,
            )
            for seq, (offset_seconds, fields) in enumerate(observations)
        )
        return session


def build_observation(engagement=0.8, expression="neutral", **fields):
    return {
        "status": "ok",
        "engagement": engagement,
        "expression": expression,
        "probabilities": {},
        **fields,
    }


NO_FACE_OBSERVATION = {"status": "no_face"}


class SiteFixture:
    def __init__(self):
        Site.objects.update_or_create(pk=1, defaults={"region": "elsewhere", "mode": "expression"})
        self.course = Course.objects.create(title="Statistics")
        self.activity = Activity.objects.create(course=self.course, title="Sampling")
        self.other_course = Course.objects.create(title="History")
        self.admin = UserClient("admin", is_admin=True)
        self.instructor = UserClient("instructor", self.course, "instructor")
        self.learner = UserClient("learner", self.course, "learner", has_consent=True)
        self.other_learner = UserClient("classmate", self.course, "learner", has_consent=True)
        self.unconsented_learner = UserClient("newcomer", self.course, "learner")
        self.other_instructor = UserClient("outsider", self.other_course, "instructor")

    def create_learners(self, count):
        return [UserClient(f"pupil{index}", self.course, "learner") for index in range(count)]

    def get_course_page(self, path, user=None):
        return (user or self.instructor).browser.get(f"/courses/{self.course.pk}/{path}").text

    def get_report(self, query=""):
        return self.instructor.get(f"courses/{self.course.pk}/report/{query}").json()

    def get_report_row(self, user):
        """Return the row for `user` in the course report."""
        return next(row for row in self.get_report()["learners"] if row["id"] == user.person.pk)
