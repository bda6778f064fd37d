"""Each learner's most recent minutes of engagement, and their history in the course."""

import dataclasses
from collections import defaultdict
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet, Sum

from lms_fer.reports.models import MinuteRollup, SessionRollup
from lms_fer.reports.services import statistics
from lms_fer.reports.services.alerts import drop_detection
from lms_fer.reports.services.attention import ATTENTION_STATES
from lms_fer.reports.services.legacy_baseline import BASELINE_FIELDS, compute_baseline
from lms_fer.reports.services.rollups.intervals import WeightedSums, merge_sums

WINDOW_DURATION = timedelta(minutes=drop_detection.WINDOW_MINUTES)
MIN_RATED_SECONDS_PER_MINUTE = 20
MIN_HISTORY_RATED_SECONDS = drop_detection.MIN_HISTORY_MINUTES * 60 / 2
WINDOW_FIELDS = ["open", "seen", *BASELINE_FIELDS]
WINDOW_FIELDS += ATTENTION_STATES


@dataclasses.dataclass(frozen=True)
class EngagementWindow:
    """One learner's last WINDOW_DURATION in one course. `baseline` is subtracted from each mean."""

    course_id: int
    learner_id: int
    activity_id: int
    session_id: UUID
    baseline: float
    sums: WeightedSums
    history_sums: WeightedSums  # the learner's other time in the course
    minute_means: list[float]

    @property
    def mean_engagement(self) -> float:
        return compute_mean_engagement(self.sums, self.baseline)

    @property
    def history_mean(self) -> float | None:
        if self.history_sums["rated"] < MIN_HISTORY_RATED_SECONDS:
            return None
        return compute_mean_engagement(self.history_sums, self.baseline)


def compute_mean_engagement(sums: WeightedSums, baseline: float) -> float:
    return statistics.subtract_baseline(sums, baseline)["engagement"] / sums["rated"]


def build_windows(
    session_rollups: QuerySet[SessionRollup], window_end: datetime
) -> list[EngagementWindow]:
    """Return a window ending at `window_end` for each (course, learner) in `session_rollups`.

    Windows with fewer than MIN_WINDOW_MINUTES minutes of engagement estimates are omitted.
    """
    window_start = window_end - WINDOW_DURATION
    recent_minutes = MinuteRollup.objects.filter(
        session__summary__in=session_rollups.filter(end__gte=window_start),
        start__gte=window_start,
        start__lt=window_end,
    )
    id_fields = ("session__summary__course", "session__learner", "session__activity", "session")
    latest_ids: dict[tuple[int, int], tuple[int, UUID]] = {}
    minutes_by_key = defaultdict(list)
    rows = recent_minutes.order_by("-start").values_list(*id_fields, *WINDOW_FIELDS)
    for course_id, learner_id, activity_id, session_id, *values in rows:
        latest_ids.setdefault((course_id, learner_id), (activity_id, session_id))
        minutes_by_key[course_id, learner_id].append(dict(zip(WINDOW_FIELDS, values, strict=True)))
    course_totals = (
        session_rollups.filter(learner__in=recent_minutes.values("session__learner"))
        .values_list("course", "learner")
        .annotate(*(Sum(field_name) for field_name in WINDOW_FIELDS))
    )
    windows = []
    for course_id, learner_id, *values in course_totals:
        minutes = minutes_by_key[course_id, learner_id]
        rated_minutes = [sums for sums in minutes if sums["rated"] >= MIN_RATED_SECONDS_PER_MINUTE]
        if len(rated_minutes) < drop_detection.MIN_WINDOW_MINUTES:
            continue
        totals = dict(zip(WINDOW_FIELDS, values, strict=True))
        baseline = compute_baseline(totals)
        window_sums = merge_sums(minutes)
        windows.append(
            EngagementWindow(
                course_id,
                learner_id,
                *latest_ids[course_id, learner_id],
                baseline,
                window_sums,
                history_sums={field: totals[field] - window_sums[field] for field in totals},
                minute_means=[compute_mean_engagement(sums, baseline) for sums in rated_minutes],
            )
        )
    return windows
