"""Digests of what `loading.load_lesson_data` would read, without loading any observation."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Max, Min, Sum

from lms_fer.lessons.models import ConfusionSignal, Meeting, PlaybackSpan
from lms_fer.reports.models import SessionTrace
from lms_fer.reports.services.lessons import loading
from lms_fer.reports.services.report_filter import ReportFilter


class Fingerprint(NamedTuple):
    digest: str
    # Two start dates that give the same value select the same inputs. None if there are none.
    earliest_time: datetime | None


def compute_digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def compute_fingerprints(
    report_filter: ReportFilter, baselines: Mapping[int, float]
) -> dict[int, Fingerprint]:
    """Return the fingerprint of the inputs of each activity with data in `report_filter`, by ID.

    `report_filter.activity` is included even if it has no data.
    """
    traces = report_filter.filter_rows(SessionTrace.objects.all(), "start")
    spans = report_filter.filter_rows(PlaybackSpan.objects.all(), "started_at")
    signals = report_filter.filter_rows(ConfusionSignal.objects.all(), "at")
    columns = ("activity", "learner")
    # Each row continues with its earliest time.
    querysets = {
        "trace": traces.values_list(*columns, "start", "revision"),
        "span": spans.values_list(*columns).annotate(
            Min("started_at"), Count("pk"), Max("pk"), Sum("end_seconds")
        ),
        "signal": signals.values_list(*columns).annotate(Min("at"), Count("pk"), Max("pk")),
    }
    inputs: dict[int, list[str]] = defaultdict(list)
    times: dict[int, list[datetime]] = defaultdict(list)
    if report_filter.activity:
        inputs[report_filter.activity.pk] = []
    media = loading.load_media(report_filter.course.activities.values_list("pk", flat=True))
    for name, queryset in querysets.items():
        # Given a join instead of IDs, PostgreSQL rereads a learner's rows for each activity.
        for activity_id, learner_id, *values in queryset.filter(activity__in=list(media)):
            baseline = baselines.get(learner_id, 0)
            inputs[activity_id].append(f"{name} {learner_id} {baseline:.4f} {values}")
            times[activity_id].append(values[0])
    meetings = report_filter.filter_dates(Meeting.objects.filter(activity__in=inputs), "started_at")
    for meeting in meetings:
        inputs[meeting.activity_id].append(f"meeting {loading.get_meeting_range(meeting)}")
        times[meeting.activity_id].append(meeting.started_at)
    return {
        activity_id: Fingerprint(
            compute_digest(media[activity_id], sorted(inputs[activity_id])),
            min(times[activity_id], default=None),
        )
        for activity_id in media
        if activity_id in inputs
    }
