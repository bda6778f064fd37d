"""The sessions, playback spans and confusion signals that no cell has used."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Exists, Model, OuterRef, Q, QuerySet

from lms_fer.capture.models import QueuedSnapshotImage, Session
from lms_fer.courses.models import Activity, Enrolment, Site
from lms_fer.lessons.models import ConfusionSignal, PlaybackSpan
from lms_fer.reports.models import SessionRollup, SessionTrace, UsedInput
from lms_fer.reports.services.lessons import loading
from lms_fer.reports.services.lessons.bursts import PLAYBACK_TOLERANCE_SECONDS
from lms_fer.reports.services.report_filter import ReportFilter

SESSION_TIMEOUT = timedelta(seconds=loading.SESSION_TIMEOUT_SECONDS)
PLAYBACK_TIMEOUT = timedelta(seconds=loading.PLAYBACK_TIMEOUT_SECONDS)
PLAYBACK_TOLERANCE = timedelta(seconds=PLAYBACK_TOLERANCE_SECONDS)
# The field of UsedInput that marks a row of each model.
MARKER_FIELDS: dict[type[Model], str] = {
    SessionTrace: "session_id",
    SessionRollup: "session_id",
    PlaybackSpan: "span_id",
    ConfusionSignal: "signal_id",
}


class Input(NamedTuple):
    marker_field: str
    pk: Any
    learner_id: int
    start: datetime
    end: datetime
    is_finished: bool


@dataclasses.dataclass(frozen=True)
class InputFilter(ReportFilter):
    """Selects exactly `inputs`, whatever the course's setting and its learners' present roles."""

    inputs: Sequence[Input] = ()

    def get_enrollments(self) -> QuerySet[Enrolment]:
        return self.course.enrolments.all()

    def filter_rows[M: Model](self, queryset: QuerySet[M], time_field: str) -> QuerySet[M]:
        if self.activity is None:  # a baseline, which spans the course
            return super().filter_rows(queryset, time_field)
        marker_field = MARKER_FIELDS[queryset.model]
        return queryset.filter(
            pk__in=[item.pk for item in self.inputs if item.marker_field == marker_field]
        )


def get_unused_rows() -> tuple[QuerySet, QuerySet, QuerySet]:
    """Return the unexpired traces, spans and signals that have no UsedInput."""
    cutoff_time = Site.get_current().retention_cutoff
    return (
        SessionTrace.objects.filter(session__used_input=None, start__gte=cutoff_time),
        PlaybackSpan.objects.filter(used_input=None, started_at__gte=cutoff_time),
        ConfusionSignal.objects.filter(used_input=None, at__gte=cutoff_time),
    )


def get_waiting_learners(activities: QuerySet[Activity]) -> dict[int, set[int]]:
    """Return the IDs of the learners who have unused inputs, by the ID of each of `activities`."""
    traces, spans, signals = (
        rows.filter(activity__in=activities).values_list("activity", "learner")
        for rows in get_unused_rows()
    )
    learner_ids = defaultdict(set)
    for activity_id, learner_id in traces.union(spans, signals):
        learner_ids[activity_id].add(learner_id)
    return learner_ids


def load_unused_inputs(activity_id: int, now: datetime) -> list[Input]:
    """Return the unused inputs of `activity_id` in order of their start."""
    traces, spans, signals = (rows.filter(activity=activity_id) for rows in get_unused_rows())
    has_queued_image = Exists(QueuedSnapshotImage.objects.filter(snapshot__session=OuterRef("pk")))
    # A session has no trace until its first snapshot is analyzed.
    starting_sessions = Session.objects.filter(
        Q(has_queued_image) | Q(ended_at=None, started_at__gt=now - SESSION_TIMEOUT),
        activity=activity_id,
        trace=None,
        used_input=None,
    )
    inputs = [
        Input("session_id", pk, learner_id, start, now, is_finished=False)
        for pk, learner_id, start in starting_sessions.values_list("pk", "learner", "started_at")
    ]
    session_ends: dict[int, datetime] = {}
    for pk, learner_id, start, end, ended_at, is_queued in traces.values_list(
        "pk", "learner", "start", "end", "session__ended_at", has_queued_image
    ):
        is_finished = not is_queued and (ended_at is not None or now > end + SESSION_TIMEOUT)
        inputs.append(Input("session_id", pk, learner_id, start, end, is_finished))
        session_ends[learner_id] = max(end, session_ends.get(learner_id, end))

    def add_event(field: str, pk: int, learner_id: int, start: datetime, seconds: float) -> None:
        end = start + timedelta(seconds=seconds)
        # An event has no explicit end, so it finishes with its session or after a timeout.
        session_end = session_ends.get(learner_id)
        is_in_session = session_end is not None and end <= session_end + PLAYBACK_TOLERANCE
        is_finished = is_in_session or now > end + PLAYBACK_TIMEOUT
        inputs.append(Input(field, pk, learner_id, start, end, is_finished))

    for pk, learner_id, start, start_seconds, end_seconds in spans.values_list(
        "pk", "learner", "started_at", "start_seconds", "end_seconds"
    ):
        add_event("span_id", pk, learner_id, start, end_seconds - start_seconds)
    for pk, learner_id, start in signals.values_list("pk", "learner", "at"):
        add_event("signal_id", pk, learner_id, start, 0)
    return sorted(inputs, key=lambda item: item.start)


def get_learner_ids(inputs: Iterable[Input]) -> set[int]:
    return {item.learner_id for item in inputs}


def mark_used(inputs: Iterable[Input]) -> None:
    """Mark `inputs` as used. Raise IntegrityError if one is already."""
    UsedInput.objects.bulk_create(UsedInput(**{item.marker_field: item.pk}) for item in inputs)
