"""The rows of a research export's tables, whose columns are in `codebook.TABLES`."""

import dataclasses
import hmac
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any
from uuid import UUID

from lms_fer.capture.models import SelfReport
from lms_fer.capture.services.snapshot_columns import Columns
from lms_fer.courses.models import Activity
from lms_fer.reports.models import SUM_FIELDS, SessionRollup
from lms_fer.reports.services import observation_columns, statistics
from lms_fer.reports.services.attention import ATTENTION_STATES
from lms_fer.reports.services.lessons.analysis import LessonAnalysis
from lms_fer.reports.services.lessons.loading import load_lesson_data
from lms_fer.reports.services.observation_columns import LessonPositions
from lms_fer.research.services import participants
from lms_fer.research.services.codebook import BASELINE_MEASURES, SESSION_KEYS, TABLES
from lms_fer.research.services.participants import Labels, ResearchFilter
from lms_fer_ml.face.attention import Baseline, FaceMeasures
from lms_fer_ml.face.engagement import EngagementModel
from lms_fer_ml.table_writers import Row

PSEUDONYM_LENGTH = 16  # hexadecimal digits
SNAPSHOT_FIELDS = ["yaw", "pitch", "eye_opening", "mouth_opening", "measures", "baseline"]
SNAPSHOT_FIELDS += ["model", "on_device"]
LESSON_COLUMNS = ("lesson_seconds", "lesson_end_seconds", "lesson_duration_seconds")
DEFAULT_BASELINE = Baseline()


def select_cells(table_name: str, **values: Any) -> Row:
    return [values[name] for name in TABLES[table_name]]


def add_measure_columns(columns: Columns) -> None:
    for index, name in enumerate(FaceMeasures._fields):
        columns[f"measure_{name}"] = [values and values[index] for values in columns["measures"]]
    for name in BASELINE_MEASURES:
        index = Baseline._fields.index(name)
        columns[f"baseline_{name}"] = [values and values[index] for values in columns["baseline"]]
    model = EngagementModel.load_bundled_model()
    columns["raw_engagement"] = [
        model.assess_frame(FaceMeasures(*measures), DEFAULT_BASELINE).engagement
        if measures
        else engagement
        for measures, engagement in zip(columns["measures"], columns["engagement"], strict=True)
    ]


class ResearchTables:
    """The tables of one export. The key of its pseudonyms is random, and is never stored.

    Rows are ordered by pseudonym, so their order reveals nothing either.
    """

    def __init__(self, research_filter: ResearchFilter, labels: Labels) -> None:
        self.research_filter = research_filter
        self.labels = labels
        self.key = secrets.token_bytes()
        self.baselines = statistics.compute_baselines(research_filter)

    @property
    def has_self_reports(self) -> bool:
        """Learners are promised that instructors never see their self-reports."""
        return bool(self.research_filter.viewer and self.research_filter.viewer.is_admin)

    def get_pseudonym(self, prefix: str, pk: int | UUID) -> str:
        # The prefix keeps a spreadsheet from reading the digits as a number.
        digest = hmac.digest(self.key, f"{prefix}{pk}".encode(), "sha256")
        return prefix + digest.hex()[:PSEUDONYM_LENGTH]

    def generate_rows(self) -> Iterator[tuple[str, Sequence[Row]]]:
        """Yield a table's name and some of its rows, in one pass over the course."""
        label_pairs = participants.select_labels(self.research_filter, self.labels)
        yield "groups", sorted((self.get_pseudonym("L", pk), label) for pk, label in label_pairs)
        selected_activity = self.research_filter.activity
        for activity in self.research_filter.course.activities.all():
            if selected_activity in (None, activity):
                yield from self.generate_activity_rows(activity)

    def generate_activity_rows(self, activity: Activity) -> Iterator[tuple[str, Sequence[Row]]]:
        activity_filter = dataclasses.replace(self.research_filter, activity=activity)
        statistics.refresh_filtered_rollups(activity_filter)
        analysis = LessonAnalysis(load_lesson_data(activity_filter, self.baselines))
        yield "activities", [(activity.pk, activity.title, analysis.axis.value)]
        yield "bins", build_bin_rows(activity, analysis)
        yield "findings", build_finding_rows(activity, analysis)
        positions = LessonPositions(analysis)
        rollups = activity_filter.get_session_rollups()
        sort_keys = sorted(
            (self.get_pseudonym("L", learner_id), start, pk)
            for learner_id, start, pk in rollups.values_list("learner", "start", "pk")
        )
        self_reports = defaultdict(list)
        if self.has_self_reports:
            queryset = SelfReport.objects.filter(session__in=rollups.values("pk")).order_by("at")
            for session_id, *cells in queryset.values_list("session", "at", "feeling"):
                self_reports[session_id].append(cells)
        session_ids = [pk for *_, pk in sort_keys]
        for rollup, columns in observation_columns.generate_session_columns(
            activity_filter, session_ids, self.baselines, SNAPSHOT_FIELDS
        ):
            keys = (
                self.get_pseudonym("L", rollup.learner_id),
                self.get_pseudonym("S", rollup.pk),
                activity.pk,
            )
            baseline = self.baselines.get(rollup.learner_id, 0)
            yield "sessions", [(*keys, *get_session_cells(rollup, baseline))]
            yield "self_reports", [(*keys, *cells) for cells in self_reports[rollup.pk]]
            yield "observations", build_observation_rows(keys, rollup, columns, positions)


def build_observation_rows(
    keys: Row, rollup: SessionRollup, columns: Columns, positions: LessonPositions
) -> list[Row]:
    add_measure_columns(columns)
    columns["model"] = [name or None for name in columns["model"]]
    ranges = positions.get_ranges(rollup.learner_id, columns, digit_count=4)
    columns.update(zip(LESSON_COLUMNS, ranges.tolist(), strict=True))
    value_columns = [columns[name] for name in TABLES["observations"] if name not in SESSION_KEYS]
    return list(zip(*map(repeat, keys), *value_columns, strict=False))


def get_session_cells(rollup: SessionRollup, baseline: float) -> Row:
    sums = {field: getattr(rollup, field) for field in SUM_FIELDS}
    stats = statistics.EngagementStats.from_sums(statistics.subtract_baseline(sums, baseline))
    return (
        *(rollup.start, rollup.end, rollup.open, rollup.seen, rollup.rated),
        *(stats.engagement, stats.coverage, rollup.session.is_off_page),
    )


def build_bin_rows(activity: Activity, analysis: LessonAnalysis) -> list[Row]:
    return [
        select_cells(
            "bins",
            activity_id=activity.pk,
            **vars(item),
            **{state: item.attention.get(state) for state in ATTENTION_STATES},
        )
        for item in analysis.bins
    ]


def build_finding_rows(activity: Activity, analysis: LessonAnalysis) -> list[Row]:
    return [
        select_cells(
            "findings", activity_id=activity.pk, rank=rank, **vars(item.evidence) | vars(item)
        )
        for rank, item in enumerate(analysis.findings, start=1)
    ]
