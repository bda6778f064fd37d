"""Disclosure control: which sets of learners a total may describe, and how it is rounded."""

import math
from bisect import bisect_left
from collections.abc import Iterable

from lms_fer.courses.models import Course

MIN_GROUP_SIZE = 5
# (minimum learner count, step). Count × step is at least 0.5, so even with every other learner's
# value known, a rounded mean leaves an interval of half the scale for the last one.
MEAN_STEPS = ((50, 0.01), (25, 0.02), (10, 0.05), (0, 0.1))
# A fraction of learners is rounded this many times more coarsely: to 2.5 learners or more.
FRACTION_STEP_FACTOR = 5


class Intakes:
    """Numbers a course's enrollments by how many cells were published before each was created.

    Without it, four accounts that an instructor enrolls would complete a cell around one learner.
    """

    def __init__(self, course: Course) -> None:
        boundaries = sorted(set(course.cells.values_list("last_enrollment_id", flat=True)))
        enrollment_ids = dict(course.enrolments.values_list("person", "pk"))
        self.last_enrollment_id = max(enrollment_ids.values(), default=0)
        self.numbers = {
            person_id: bisect_left(boundaries, enrollment_id)
            for person_id, enrollment_id in enrollment_ids.items()
        }

    def select_publishable(self, learner_ids: Iterable[int]) -> set[int]:
        """Return the largest subset of `learner_ids` that a total may describe, which may be empty.

        Its earliest intake has MIN_GROUP_SIZE members, so no learner relies on later enrollments.
        """
        numbers = {
            learner_id: self.numbers[learner_id] for learner_id in self.numbers.keys() & learner_ids
        }
        sorted_numbers = sorted(numbers.values())
        for number, later_number in zip(
            sorted_numbers, sorted_numbers[MIN_GROUP_SIZE - 1 :], strict=False
        ):
            if number == later_number:
                return {learner_id for learner_id in numbers if numbers[learner_id] >= number}
        return set()

    def round_running_count(self, learner_ids: Iterable[int]) -> int | None:
        """Count `learner_ids` for a figure that is polled, in whole multiples of MIN_GROUP_SIZE.

        Return None in place of 0.
        """
        learner_count = len(self.select_publishable(learner_ids))
        return learner_count - learner_count % MIN_GROUP_SIZE or None


def get_mean_step(learner_count: int) -> float:
    return next(step for min_count, step in MEAN_STEPS if learner_count >= min_count)


def round_to_step(value: float, step: float) -> float:
    """Round `value` half up to a multiple of `step` in [0, 1]."""
    return round(min(max(math.floor(value / step + 0.5 + 1e-6) * step, 0), 1), 4)


def round_mean(mean: float, learner_count: int) -> float:
    """Round the `mean` of `learner_count` values in [0, 1]."""
    return round_to_step(mean, get_mean_step(learner_count))


def round_fraction(fraction: float, learner_count: int) -> float:
    """Round a `fraction` of `learner_count` learners, to which each contributes all or nothing."""
    return round_to_step(fraction, FRACTION_STEP_FACTOR * get_mean_step(learner_count))


def round_count(count: int, learner_count: int) -> int:
    """Round a `count` among `learner_count` learners. Return 0 if it is below MIN_GROUP_SIZE."""
    if count < MIN_GROUP_SIZE:
        return 0
    rounded_count = round(round_fraction(count / learner_count, learner_count) * learner_count)
    return max(MIN_GROUP_SIZE, rounded_count)
