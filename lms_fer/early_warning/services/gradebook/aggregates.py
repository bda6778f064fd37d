"""Detection of a column whose values are computed from other columns.

Each array has one row per learner, with 0 for a zero and NaN for a cell without a number.
"""

import dataclasses
import enum
import math

import numpy as np

from lms_fer_ml.early_warning.inputs import Array

MAX_SOURCE_COUNT = 60
MAX_REGRESSION_SOURCE_COUNT = 40
# An instructor can override a total, so a formula need not fit every row.
MIN_MATCH_FRACTION = 0.9
# With fewer distinct values, a match can be a coincidence.
MIN_DISTINCT_VALUE_COUNT = 4
MAX_DECIMAL_PLACES = 2
# A rounded match counts only if the rounding error is at most this fraction of the value range.
MAX_RELATIVE_TOLERANCE = 0.02


class Formula(enum.Enum):
    COPY = enum.auto()  # one column, times a constant
    AGGREGATE = enum.auto()  # a sum, a mean or a weighted mean of several columns


@dataclasses.dataclass(frozen=True)
class Derivation:
    formula: Formula
    source_indices: list[int]
    is_conclusive: bool


def get_rounding_tolerance(target: Array) -> float:
    """Return the largest difference from `target` that rounding can explain."""
    decimal_places = next(
        (count for count in range(MAX_DECIMAL_PLACES) if (target == target.round(count)).all()),
        MAX_DECIMAL_PLACES,
    )
    tolerance = 0.55 * 10.0**-decimal_places
    return max(min(tolerance, MAX_RELATIVE_TOLERANCE * float(np.ptp(target))), 0.011)


def find_matching_columns(target: Array, candidates: Array) -> Array:
    """Return True for each column of `candidates` that equals `target` up to rounding."""
    target_column = target[:, None]
    is_relevant = (target_column > 0) | (candidates > 0)
    is_close = np.abs(candidates - target_column) <= get_rounding_tolerance(target)
    match_counts = (is_close & is_relevant).sum(axis=0)
    return match_counts >= MIN_MATCH_FRACTION * is_relevant.sum(axis=0)


def scale_to_target(target: Array, candidates: Array) -> Array:
    """Multiply each column of `candidates` by its median ratio to the larger half of `target`."""
    is_large = target >= np.median(target[target > 0])
    large_targets = target[is_large]
    ratios = large_targets[:, None] / np.maximum(candidates[is_large], 1e-9)
    return candidates * np.median(ratios, axis=0)


def count_distinct_values(target: Array) -> int:
    return len(np.unique(target[target > 0]))


def match_adjacent_columns(target: Array, sources: Array) -> tuple[Formula, int] | None:
    """Return the formula and the number of leading `sources` that give `target`, or None."""
    values = np.nan_to_num(sources)
    sums = values.cumsum(axis=1)
    means = sums / np.maximum(np.isfinite(sources).cumsum(axis=1), 1)
    is_match = find_matching_columns(target, sums)
    # A free scale fits any constant column, so it requires varied values.
    distinct_count = count_distinct_values(target)
    if distinct_count > 1:
        is_scaled_match = find_matching_columns(target, scale_to_target(target, sums))
        is_scaled_match |= find_matching_columns(target, scale_to_target(target, means))
        is_scaled_match[1:] &= distinct_count >= MIN_DISTINCT_VALUE_COUNT
        is_match |= is_scaled_match
    if not is_match.any():
        return None
    source_count = int(is_match.argmax()) + 1
    nonempty_count = values[:, :source_count].any(axis=0).sum()
    return Formula.AGGREGATE if nonempty_count > 1 else Formula.COPY, source_count


def compute_min_residual(target: Array, sources: Array) -> float:
    """Return a lower bound on the largest residual of any weighted sum of `sources`."""
    # The last diagonal element is at most the norm of the least-squares residuals.
    triangle = np.linalg.qr(np.column_stack([sources, target]), mode="r")
    return abs(float(triangle[-1, -1])) / math.sqrt(len(target))


def fit_weighted_sum(target: Array, sources: Array) -> list[int]:
    """Return the indices of two or more `sources` whose weighted sum is `target`, or []."""
    # Each weight can fit one row exactly, so only the remaining rows are evidence.
    source_count = min(
        count_distinct_values(target) - MIN_DISTINCT_VALUE_COUNT,
        sources.shape[1],
        MAX_REGRESSION_SOURCE_COUNT,
    )
    if source_count < 2:
        return []
    tolerance = 2 * get_rounding_tolerance(target)
    # The bound rejects nearly every grade item, at a fraction of the cost of the fit.
    if compute_min_residual(target, sources[:, :source_count]) > tolerance:
        return []
    distinct_rows = np.unique(np.column_stack([target, sources]), axis=0)
    target, sources = distinct_rows[:, 0], distinct_rows[:, 1 : source_count + 1]
    weights = np.linalg.lstsq(sources, target)[0]
    contributions = weights * sources.max(axis=0)
    residuals = np.abs(sources @ weights - target)
    # A rounded fit needs more evidence than an exact one.
    is_conclusive = tolerance < 0.2 or len(target) >= 3 * sources.shape[1] + 10
    if residuals.max() > tolerance or contributions.min() < -tolerance or not is_conclusive:
        return []
    source_indices = np.flatnonzero(contributions > tolerance).tolist()
    return source_indices if len(source_indices) > 1 else []


def find_derivation(values: Array, target_index: int, indices: list[int]) -> Derivation | None:
    """Return how column `target_index` of `values` is computed from the columns at `indices`.

    `indices` are in order of distance from `target_index`. Return None if no formula fits.
    """
    indices = indices[:MAX_SOURCE_COUNT]
    target, sources = np.nan_to_num(values[:, target_index]), values[:, indices]
    if not indices or not target.any():
        return None
    if adjacent_match := match_adjacent_columns(target, sources):
        formula, source_count = adjacent_match
        is_conclusive = count_distinct_values(target) >= MIN_DISTINCT_VALUE_COUNT
        return Derivation(formula, indices[:source_count], is_conclusive)
    # A mean may skip blank cells, so it is linear only in the rows that have the usual blanks.
    is_blank = np.isnan(sources[:, :MAX_REGRESSION_SOURCE_COUNT])
    is_typical_row = (is_blank == (is_blank.mean(axis=0) > 0.5)).all(axis=1)
    filled_sources = np.nan_to_num(sources)
    for row_selector in (slice(None), is_typical_row):
        if source_offsets := fit_weighted_sum(target[row_selector], filled_sources[row_selector]):
            source_indices = [indices[offset] for offset in source_offsets]
            return Derivation(Formula.AGGREGATE, source_indices, is_conclusive=True)
    return None
