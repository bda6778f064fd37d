"""The reasons shown with a prediction. They are facts of the gradebook, independent of the model.

A gradebook has several overall grades: by points or with equal weights, with or without blanks,
and the file's own totals. A comparison with the class is stated only if it holds for all of them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext_lazy

from lms_fer.early_warning.models import Entry
from lms_fer_ml.early_warning.features import (
    MISSING,
    TOLERANCE,
    compute_masked_mean,
    get_assigned_mask,
    get_failing_mask,
    get_recorded_mask,
)
from lms_fer_ml.early_warning.inputs import Array

LOW_GRADE_RATIO = 0.7  # reason code "low": grade < this ratio × the item's class mean
MAX_DISPLAYED_TITLES = 4
FAILING_REASON = "failing"
# By reason code, in display order.
REASON_MESSAGES = {
    "missed": ngettext_lazy(
        "%(count)d submission missing or graded zero: %(titles)s",
        "%(count)d submissions missing or graded zero: %(titles)s",
        "count",
    ),
    FAILING_REASON: gettext_lazy("Less than half of the points possible on the items that are due"),
    "low": gettext_lazy("Well below the class average in: %(titles)s"),
    "lowest_quarter": gettext_lazy("Grades are in the lowest quarter of the class"),
    "under_average": gettext_lazy("Grades are below the class average"),
    "behind": gettext_lazy(
        "No grade yet for open items that most of the class has completed: %(titles)s"
    ),
}

Reasons = dict[str, list[int]]  # reason code -> grade item indices


class GradeTable:
    """`marks` (learners × `grade_items`) as arrays. `grade_items` is a `Gradebook.work`."""

    def __init__(
        self, grade_items: Sequence[Mapping[str, Any]], marks: Sequence[Sequence[float]]
    ) -> None:
        self.grades = np.array(marks, float).reshape(len(marks), len(grade_items))
        self.max_points = np.array([item.get("max_points") for item in grade_items], float)
        self.points = self.grades.clip(min=0)
        self.is_assigned = get_assigned_mask(self.grades)
        self.is_recorded = get_recorded_mask(self.grades)
        self.is_due = np.array([item["due"] for item in grade_items], bool)
        # An item without any grade has not been graded, even if it is due.
        self.is_required = self.is_assigned & self.is_due & self.is_recorded.any(axis=0)

    def compute_weighted_fractions(self, mask: Array, maxima: Array, weights: Array) -> Array:
        """Return each learner's mean of points / `maxima` in `mask`, or NaN if it is empty."""
        cell_weights = mask * weights
        weight_sums = cell_weights.sum(axis=1)
        weighted_sums = (self.points / maxima * cell_weights).sum(axis=1)
        return weighted_sums / np.where(weight_sums > 0, weight_sums, np.nan)

    def compute_overall_grades(self) -> Iterator[Array]:
        """Yield each learner's overall grade, for each usual definition."""
        top_points = self.points.max(axis=0, initial=0)
        estimated_maxima = np.where(top_points > 0, top_points, 1)
        maxima = np.where(np.isnan(self.max_points), estimated_maxima, self.max_points)
        for mask in (self.is_required, self.is_recorded, self.is_assigned):
            for weights in (maxima, np.ones_like(maxima)):
                yield self.compute_weighted_fractions(mask, maxima, weights)


def compare_with_class(overall_grades: Sequence[Array]) -> tuple[Array, Array]:
    """Return two masks: below the mean, and in the lowest quarter, of each of `overall_grades`."""
    is_below_mean = np.ones(len(overall_grades[0]), bool)
    is_lowest_quarter = is_below_mean.copy()
    for grades in overall_grades:
        is_unknown = np.isnan(grades)
        population = np.sort(grades[~is_unknown])
        if population.size:
            # Tied learners are in the lowest quarter only if all of them fit into it.
            ranks = population.searchsorted(grades + TOLERANCE)
            is_below_mean &= is_unknown | (grades < population.mean() - TOLERANCE)
            is_lowest_quarter &= is_unknown | (ranks <= len(population) / 4)
    return is_below_mean, is_lowest_quarter & is_below_mean


def compute_reasons(table: GradeTable, totals: Sequence[Sequence[float]] = ()) -> list[Reasons]:
    """Return the Reasons of each learner. Each of `totals` is a course total in the file."""
    file_totals = [
        np.where(get_recorded_mask(grades), grades.clip(min=0), np.nan)
        for grades in map(np.array, totals)
    ]
    is_below_mean, is_lowest_quarter = compare_with_class(
        [*table.compute_overall_grades(), *file_totals]
    )
    is_graded = table.grades > MISSING
    # Blanks count as zeros, which gives the lower of the two possible means.
    item_means = compute_masked_mean(table.points, table.is_assigned, axis=0)
    is_mostly_graded = 2 * is_graded.sum(axis=0) > len(is_graded)
    is_failing = get_failing_mask(table.grades, table.is_required, table.max_points)
    masks_by_reason = {
        "missed": table.is_required & ~is_graded,
        FAILING_REASON: table.is_required & is_failing[:, None],
        "low": is_graded & (table.points < LOW_GRADE_RATIO * item_means),
        "lowest_quarter": is_graded & is_lowest_quarter[:, None],
        "under_average": is_graded & (is_below_mean & ~is_lowest_quarter)[:, None],
        "behind": (table.grades == MISSING) & ~table.is_due & is_mostly_graded,
    }
    reasons: list[Reasons] = [{} for _row in table.grades]
    for reason_code, mask in masks_by_reason.items():
        for row_index, column_index in np.argwhere(mask).tolist():
            reasons[row_index].setdefault(reason_code, []).append(column_index)
    return reasons


def format_reasons(entry: Entry) -> list[str]:
    """Return `entry.reasons` as translated messages, at least one if `entry` is at risk."""
    if entry.probability is None:
        return []
    messages = []
    for reason_code in REASON_MESSAGES:
        titles = [
            entry.gradebook.work[index]["title"] for index in entry.reasons.get(reason_code, [])
        ]
        if titles:
            messages.append(format_reason(reason_code, titles))
    if entry.may_need_help and not messages:
        return [_("The estimate is based on the grades as a whole, including those of the class")]
    return messages


def format_reason(reason_code: str, titles: list[str]) -> str:
    omitted_count = len(titles) - MAX_DISPLAYED_TITLES
    titles_text = ", ".join(titles[:MAX_DISPLAYED_TITLES])
    if omitted_count > 0:
        titles_text += f" (+{omitted_count})"
    return REASON_MESSAGES[reason_code] % {"count": len(titles), "titles": titles_text}
