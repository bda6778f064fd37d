"""Reports that are sums of published cells. Any filter is safe, since it selects whole cells."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from lms_fer.courses.models import Activity, Course
from lms_fer.lessons.models import Meeting
from lms_fer.reports.models import SUM_FIELDS, Cell
from lms_fer.reports.services.report_filter import ReportFilter
from lms_fer.reports.services.rollups.intervals import merge_sums
from lms_fer.reports.services.statistics import EngagementStats, GroupStats, Report
from lms_fer.reports.services.totals import merging, publication
from lms_fer.reports.services.totals.curves import LessonCurve

CURVE_FIELDS = ("expression_curves", "presence_curves")


def get_cells(activities: QuerySet[Activity], date_filter: ReportFilter) -> QuerySet[Cell]:
    """Publish what is due, and return the cells of `activities` in the dates of `date_filter`."""
    publication.publish_due_cells(activities)
    cells = Cell.objects.filter(
        activity__in=activities, first_start__gte=date_filter.retention_cutoff
    )
    return date_filter.filter_dates(cells, "median_start").order_by("pk")


def get_filtered_cells(report_filter: ReportFilter) -> QuerySet[Cell]:
    activities = report_filter.course.activities.all()
    if report_filter.activity:
        activities = activities.filter(pk=report_filter.activity.pk)
    return get_cells(activities, report_filter)


def count_learners(cells: Iterable[Cell]) -> int:
    """Return a lower bound on the learners in `cells`, counting a learner once per course.

    The exact count would show whether one learner is in two cells.
    """
    new_counts: Counter[int] = Counter()
    course_counts: Counter[int] = Counter()
    for cell in cells:
        new_counts[cell.activity_id] += cell.new_learner_count
        course_counts[cell.course_id] = max(
            course_counts[cell.course_id], cell.learner_count, new_counts[cell.activity_id]
        )
    return course_counts.total()


def sum_cells(cells: Sequence[Cell]) -> GroupStats:
    sums = merge_sums({field: getattr(cell, field) for field in SUM_FIELDS} for cell in cells)
    session_count = sum(cell.session_count for cell in cells)
    return GroupStats(EngagementStats.from_sums(sums), count_learners(cells), session_count)


class TotalsReport(Report):
    """A Report whose rows are published cells instead of sessions."""

    def __init__(self, report_filter: ReportFilter) -> None:
        self.report_filter = report_filter
        self.course = report_filter.course
        cells = get_filtered_cells(report_filter).filter(learner_count__gt=0)
        self.cells = list(cells.defer(*CURVE_FIELDS))
        self.start_dates = [timezone.localdate(cell.median_start) for cell in self.cells]
        self.activity_ids = [cell.activity_id for cell in self.cells]
        self.learner_ids = []

    def sum_rows(self, indices: list[int]) -> GroupStats:
        return sum_cells([self.cells[index] for index in indices])


def load_lesson_curves(
    report_filter: ReportFilter, meeting: Meeting | None
) -> dict[int, LessonCurve]:
    """Return the published curve of each activity in `report_filter`, or of `meeting`, by ID."""
    key = str(meeting.pk) if meeting else publication.ACTIVITY_CURVE_KEY
    rows = get_filtered_cells(report_filter).values_list("activity", Coalesce(*CURVE_FIELDS))
    curves_by_activity = defaultdict(list)
    for activity_id, curves_by_key in rows:
        if key in curves_by_key:
            curves_by_activity[activity_id].append(LessonCurve.deserialize(curves_by_key[key]))
    return {key: merging.merge_curves(curves) for key, curves in curves_by_activity.items()}


def load_course_cells(
    courses: Sequence[Course], start_date: date | None, end_date: date | None
) -> list[Cell]:
    if not courses:
        return []
    date_filter = ReportFilter(courses[0], start_date=start_date, end_date=end_date)
    cells = get_cells(Activity.objects.filter(course__in=courses), date_filter)
    return list(cells.defer(*CURVE_FIELDS))


def compute_totals(
    courses: Iterable[Course], start_date: date | None = None, end_date: date | None = None
) -> GroupStats:
    """Sum the cells of `courses`, whether or not they are totals-only. The dates are inclusive."""
    return sum_cells(load_course_cells(list(courses), start_date, end_date))


def compute_totals_by_course(
    courses: Iterable[Course], start_date: date | None = None, end_date: date | None = None
) -> dict[int, GroupStats]:
    """Return `compute_totals` for each of `courses`, by course ID."""
    course_groups = {course.pk: [course] for course in courses}
    return compute_totals_by_group(course_groups, start_date, end_date)


def compute_totals_by_group[Key](
    course_groups: Mapping[Key, Sequence[Course]], start_date: date | None, end_date: date | None
) -> dict[Key, GroupStats]:
    """Return `compute_totals` for each value of `course_groups`. The groups may overlap."""
    courses = list({course for group in course_groups.values() for course in group})
    cells_by_course = defaultdict(list)
    for cell in load_course_cells(courses, start_date, end_date):
        cells_by_course[cell.course_id].append(cell)
    totals = {}
    for key, group in course_groups.items():
        cells = [cell for course in group for cell in cells_by_course[course.pk]]
        totals[key] = sum_cells(sorted(cells, key=lambda cell: cell.pk))
    return totals
