"""The Finding record, and the statistics that the detectors share."""

import dataclasses
import enum
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

MIN_LEARNER_COUNT = 3
MIN_LOG_LIKELIHOOD_RATIO = 7
MAX_CANDIDATE_COUNT = 6


class FindingKind(enum.StrEnum):
    DIP = "dip"
    EXIT = "exit"
    ABSENCE = "absence"
    REWATCH = "rewatch"
    SKIP = "skip"
    CONFUSION = "confusion"


@dataclasses.dataclass(frozen=True)
class Detection:
    """A finding on the axis of its cohort."""

    kind: FindingKind
    start_seconds: int
    end_seconds: int
    learner_count: int
    sample_size: int  # the learners who could have been affected
    impact: float  # the ranking key, in weighted learner-minutes
    # For a dip or an absence, the sum of squares that it explains. It compares two axes.
    contrast: float = 0
    depth: float | None = None
    coverage: float | None = None
    reason: str | None = None


@dataclasses.dataclass(frozen=True)
class Finding:
    """A Detection with its lesson times, its clock times or both."""

    evidence: Detection
    start_seconds: int | None
    end_seconds: int | None
    started_at: datetime | None
    ended_at: datetime | None


def compute_binomial_ratio(
    count: NDArray | int, sample_size: NDArray | int, probability: NDArray | float
) -> NDArray:
    """Return the log-likelihood ratio of the rate `count / sample_size` against `probability`.

    It is 0 where the rate does not exceed `probability`.
    """
    probability = np.clip(probability, 1e-9, 1 - 1e-9)
    rate = np.clip(count / np.maximum(sample_size, 1), probability, 1 - 1e-9)
    return count * np.log(rate / probability) + (sample_size - count) * np.log(
        (1 - rate) / (1 - probability)
    )


def sum_ranges(values: NDArray) -> NDArray:
    """Return the matrix whose element [start, end] is the sum of `values[start:end]`."""
    cumulative_sums = np.concatenate([[0], np.cumsum(values)])
    return cumulative_sums - cumulative_sums[:, None]


def build_range_mask(is_excluded: NDArray, min_length: int, max_length: int) -> NDArray:
    """Return which ranges [start, end) have an allowed length and no column in `is_excluded`."""
    lengths = sum_ranges(np.ones(len(is_excluded)))
    return (lengths >= min_length) & (lengths <= max_length) & (sum_ranges(is_excluded) == 0)


def find_best_range(scores: NDArray, weights: NDArray, range_mask: NDArray) -> slice | None:
    """Return the range in `range_mask` with the highest positive element of `scores`.

    Leading and trailing columns whose `weights` are 0 are removed.
    """
    scores = np.where(range_mask, scores, 0)
    start, end = np.unravel_index(scores.argmax(), scores.shape)
    if scores[start, end] <= 0:
        return None
    columns = start + np.flatnonzero(weights[start:end])
    return slice(int(columns[0]), int(columns[-1]) + 1)


def is_adjacent(is_reported: NDArray, columns: slice) -> bool:
    """Return True if `columns` is within three columns of one in `is_reported`."""
    return bool(is_reported[max(0, columns.start - 3) : columns.stop + 3].any())
