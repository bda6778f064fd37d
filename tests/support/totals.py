"""Builders for totals-only courses, and a reader of every staff route."""

import io
import re

import openpyxl
from django.urls import reverse

from tests.support.factories import UserClient, build_observation
from tests.support.lessons import get_past_time, record_session
from tests.test_routes import list_routes

# Values that differ between any two responses.
RANDOM_VALUE_PATTERN = re.compile(r'(csrfmiddlewaretoken" value|nonce|csrf[-\w]*)="[^"]*"')


def enable_totals_only(site_fixture):
    path = f"courses/{site_fixture.course.pk}/"
    assert site_fixture.instructor.request_api("patch", path, {"totals_only": True}).json()[
        "totals_only"
    ]


def enroll_learners(course, prefix, count):
    return [UserClient(f"{prefix}{index}", course, "learner") for index in range(count)]


def record_level(learner, activity, engagement, origin=None, offsets=range(0, 60, 10)):
    """Store a finished session with a constant `engagement`."""
    fields = build_observation(engagement)
    return record_session(learner, activity, origin or get_past_time(), offsets, lambda _: fields)


def read_body(response):
    content = response.getvalue()
    if "spreadsheet" in response.get("Content-Type", ""):
        return repr([list(sheet.values) for sheet in openpyxl.load_workbook(io.BytesIO(content))])
    return RANDOM_VALUE_PATTERN.sub("", content.decode())


def read_routes(user, **path_parameters):
    """Return (status, body) by name for each route that takes some of only `path_parameters`."""
    browser = user.browser
    responses = {}
    for name, parameters in list_routes():
        if parameters and path_parameters.keys() >= set(parameters):
            path = reverse(name, kwargs={key: path_parameters[key] for key in parameters})
            response = browser.get(path)
            if response.status_code != 405:
                responses[name] = (response.status_code, read_body(response))
    return responses
