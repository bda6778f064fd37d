"""Builders of classes' sessions, and a reader of the lesson call."""

from datetime import datetime, timedelta

from django.utils import timezone

from lms_fer.capture.models import Session
from tests.support.factories import build_observation

ATTENTIVE = build_observation(0.8, attention="on_screen")
LOOKING_AWAY = build_observation(0.3, attention="looking_away")


def get_past_time(minutes=180):
    return timezone.now().replace(second=0, microsecond=0) - timedelta(minutes=minutes)


def record_session(
    learner, activity, origin, offsets, get_fields=lambda _: ATTENTIVE, **session_fields
):
    """Store a session with a snapshot at each of `offsets`, in seconds after `origin`.

    `get_fields` maps an offset to the snapshot's fields. By default the client ends the session.
    """
    observations = [(offset - offsets[0], get_fields(offset)) for offset in offsets]
    session = learner.create_session(activity, observations, origin + timedelta(seconds=offsets[0]))
    session_fields.setdefault("ended_at", origin + timedelta(seconds=offsets[-1] + 10))
    Session.objects.filter(pk=session.pk).update(**session_fields)
    return session


def replace_range(start, end, fields, other_fields=ATTENTIVE):
    """Return a `get_fields` function that gives `fields` for offsets in [`start`, `end`)."""
    return lambda offset: fields if start <= offset < end else other_fields


def add_position(offset):
    return ATTENTIVE | {"position": offset}


def get_lesson(site_fixture, query="", activity=None):
    activity = activity or site_fixture.activity
    response = site_fixture.instructor.get(f"activities/{activity.pk}/lesson/{query}")
    assert response.status_code == 200
    return response.json()


def summarize_findings(lesson):
    """Return (kind, start_seconds, end_seconds, learner_count) for each finding of `lesson`."""
    keys = ("kind", "start_seconds", "end_seconds", "learner_count")
    return [tuple(map(finding.get, keys)) for finding in lesson["findings"]]


def get_clock_offsets(finding, origin):
    return tuple(
        (datetime.fromisoformat(finding[key]) - origin).total_seconds()
        for key in ("started_at", "ended_at")
    )
