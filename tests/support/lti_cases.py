"""Helpers for the tests of LTI roles and rosters."""

import json
from pathlib import Path

from django.test import Client
from django.utils import timezone

from lms_fer.courses.models import Enrolment, Person
from lms_fer.lms.models import LinkedCourse
from lms_fer.lms.services.lti import roster
from tests.support.fake_lms import CLAIM_PREFIX

CASE_DIRECTORY = Path(__file__).parents[1] / "lms" / "cases"


def load_case(name):
    return json.loads((CASE_DIRECTORY / f"{name}.json").read_text())


def replay_launches(launch_tool, case):
    for launch in case["launches"]:
        claims = {CLAIM_PREFIX + name: value for name, value in launch.items() if name != "sub"}
        assert launch_tool(claims, user_id=launch["sub"]).status_code == 200


def sync_roster_now():
    """Sync the only linked course without a launch, and return it."""
    LinkedCourse.objects.update(roster_due_at=timezone.now())
    roster.sync_due_rosters()
    return LinkedCourse.objects.get()


def get_roles_by_subject():
    enrollments = Enrolment.objects.filter_current().filter(person__link__isnull=False)
    return dict(enrollments.values_list("person__link__subject", "role"))


def request_report(subject, course_id=None):
    """Return the report API's response to the LMS user `subject`."""
    client = Client()
    person = Person.objects.get(link__subject=subject)
    client.force_login(person, "django.contrib.auth.backends.ModelBackend")
    course_id = course_id or LinkedCourse.objects.get().course_id
    return client.get(f"/api/v1/courses/{course_id}/report/")
