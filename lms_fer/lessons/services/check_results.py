"""The counts of a quick check's answers that a staff member may read."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, TextField
from django.db.models.functions import Cast

from lms_fer.courses.models import Activity, Course, Person, Site
from lms_fer.courses.services import access, disclosure, visibility
from lms_fer.lessons.models import CheckAnswer, CheckCell, Meeting, QuickCheck
from lms_fer.revocations.models import RevocationKind
from lms_fer.revocations.services.log import record_revocation


@dataclasses.dataclass(frozen=True)
class CheckResult:
    """In a totals-only course the counts are rounded, and a suppressed one is None."""

    check: QuickCheck
    answer_count: int | None
    option_counts: Sequence[int | None] | None  # None until a totals-only course publishes them

    @property
    def correct_fraction(self) -> float | None:
        if self.check.correct_index is None or not (self.option_counts and self.answer_count):
            return None
        correct_count = self.option_counts[self.check.correct_index]
        return None if correct_count is None else correct_count / self.answer_count

    @property
    def option_rows(self) -> list[tuple[str, int | None]]:
        counts = self.option_counts or [None] * len(self.check.options)
        return list(zip(self.check.options, counts, strict=True))


def get_check_results(
    activity: Activity, viewer: Person | None, meeting: Meeting | None = None
) -> list[CheckResult]:
    """Return the results of all checks of `activity`, or only of those posted in `meeting`."""
    checks = list((meeting or activity).quick_checks.all())
    if not checks:
        return []
    if activity.course.totals_only:
        return get_published_results(activity.course, checks)
    learners = visibility.get_visible_learners(viewer, activity.course)
    answers = CheckAnswer.objects.filter(
        quick_check__in=checks,
        learner__in=learners.values("person"),
        answered_at__gte=Site.get_current().retention_cutoff,
    )
    rows = answers.values_list("quick_check", "option_index").annotate(Count("pk"))
    counts = Counter({(check_id, index): count for check_id, index, count in rows})
    results = []
    for check in checks:
        option_counts = [counts[check.pk, index] for index in range(len(check.options))]
        results.append(CheckResult(check, sum(option_counts), option_counts))
    return results


def get_published_results(course: Course, checks: Sequence[QuickCheck]) -> list[CheckResult]:
    """Publish what is due, and add up the cells of each of `checks`."""
    pending_ids = publish_due_answers(course, checks)
    cells_by_check = defaultdict(list)
    for cell in CheckCell.objects.filter(
        quick_check__in=checks, first_answered_at__gte=Site.get_current().retention_cutoff
    ):
        cells_by_check[cell.quick_check_id].append(cell)
    running_counts = count_running_answers(course, pending_ids - cells_by_check.keys())
    return [
        sum_cells(check, cells)
        if (cells := cells_by_check[check.pk])
        else CheckResult(check, running_counts.get(check.pk), None)
        for check in checks
    ]


def publish_due_answers(course: Course, checks: Sequence[QuickCheck]) -> set[UUID]:
    """Publish each of `checks` that is closed or fully answered, and return the others' IDs."""
    own_answers = CheckAnswer.objects.filter(
        quick_check=OuterRef(OuterRef("pk")), learner=OuterRef("person")
    )
    missing_learners = access.get_learner_enrollments(course).filter(~Exists(own_answers))
    open_checks = QuickCheck.objects.filter(
        pk__in=[check.pk for check in checks if not check.closed_at]
    )
    pending_ids = set(open_checks.filter(Exists(missing_learners)).values_list("pk", flat=True))
    due_checks = [check for check in checks if check.pk not in pending_ids]
    unpublished_answers = CheckAnswer.objects.filter(quick_check__in=due_checks, is_published=False)
    counts = dict(unpublished_answers.values_list("quick_check").annotate(Count("pk")))
    for check in due_checks:
        if counts.get(check.pk, 0) >= disclosure.MIN_GROUP_SIZE:
            publish_answers(course, check)
    return pending_ids


def count_running_answers(course: Course, check_ids: Collection[UUID]) -> dict[UUID, int | None]:
    """Return the rounded answer count of each of `check_ids`."""
    if not check_ids:
        return {}
    learner_ids = defaultdict(list)
    answers = CheckAnswer.objects.filter(quick_check__in=check_ids)
    # As text, because constructing a UUID for each answer would take most of the time.
    for check_id, learner_id in answers.values_list(Cast("quick_check", TextField()), "learner"):
        learner_ids[check_id].append(learner_id)
    intakes = disclosure.Intakes(course)
    return {UUID(key): intakes.round_running_count(ids) for key, ids in learner_ids.items()}


def sum_cells(check: QuickCheck, cells: Sequence[CheckCell]) -> CheckResult:
    columns = zip(*(cell.option_counts for cell in cells), strict=True)
    answer_count = sum(cell.learner_count for cell in cells)
    return CheckResult(check, answer_count, [sum(column) or None for column in columns])


@transaction.atomic
def publish_answers(course: Course, check: QuickCheck) -> None:
    # A concurrent call waits for these locks, and then finds the rows published.
    answers = list(check.answers.filter(is_published=False).select_for_update().order_by("pk"))
    intakes = disclosure.Intakes(course)
    # Staff read exact counts before the switch to totals only, and could subtract them from a cell.
    for was_totals_only in (False, True):
        period_answers = [answer for answer in answers if answer.was_totals_only == was_totals_only]
        learner_ids = intakes.select_publishable(answer.learner_id for answer in period_answers)
        if cell_answers := [answer for answer in answers if answer.learner_id in learner_ids]:
            publish_cell(check, cell_answers, intakes)


def publish_cell(
    check: QuickCheck, answers: list[CheckAnswer], intakes: disclosure.Intakes
) -> None:
    option_counts = []
    for index in range(len(check.options)):
        learner_ids = [answer.learner_id for answer in answers if answer.option_index == index]
        count = len(learner_ids) if intakes.select_publishable(learner_ids) else 0
        option_counts.append(disclosure.round_count(count, len(answers)))
    times = [answer.answered_at for answer in answers]
    check.cells.create(
        first_answered_at=min(times), learner_count=len(answers), option_counts=option_counts
    )
    check.answers.filter(pk__in=[answer.pk for answer in answers]).update(is_published=True)
    record_revocation(
        RevocationKind.CHECK_PUBLISHED, check_id=str(check.pk), last_time=max(times).isoformat()
    )
