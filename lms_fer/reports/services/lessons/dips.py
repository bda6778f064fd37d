"""Detection of ranges in which learners' engagement is below their own level in the lesson."""

import math

import numpy as np
from numpy.typing import NDArray

from lms_fer.reports.services import attention
from lms_fer.reports.services.lessons import findings
from lms_fer.reports.services.lessons.findings import Detection, FindingKind
from lms_fer.reports.services.lessons.grid import Grid
from lms_fer.reports.services.lessons.tables import compute_mean, convert_nan_to_none

MIN_DEPTH = 0.04
MIN_DIP_SECONDS = 60
# A second search is limited to this length, since a rejected long range can contain a short dip.
SHORT_DIP_SECONDS = 300
MAX_DIP_FRACTION = 0.7
MIN_Z_SCORE = 4  # against the variation within each learner
MIN_T_SCORE = 2.3  # against the variation between learners
MIN_VARIANCE = 1e-5
# The slow drift of one learner's level over DRIFT_SECONDS, which a lesson is too short to estimate.
DRIFT_STANDARD_DEVIATION = 0.08
DRIFT_SECONDS = 600
# 0.5 gives the least squares fit. A little more keeps drift from extending a dip's edges.
LENGTH_EXPONENT = 0.56
# A dip of this depth has the same impact as an absence.
FULL_IMPACT_DEPTH = 0.3


def center_rows(engagement: NDArray, is_usual: NDArray) -> NDArray:
    """Subtract each learner's mean over the columns `is_usual`, so attrition is not a trend."""
    return engagement - compute_mean(engagement[:, is_usual], axis=1)[:, None]


def find_candidate(engagement: NDArray, is_usual: NDArray, range_mask: NDArray) -> slice | None:
    """Return the range in `range_mask` whose mean is most significantly below the other columns."""
    deviations = center_rows(engagement, is_usual)
    counts = np.isfinite(deviations).sum(axis=0)
    is_included = is_usual & (counts >= findings.MIN_LEARNER_COUNT)
    counts = counts * is_included
    range_counts = findings.sum_ranges(counts)
    fractions = range_counts / max(1, counts.sum())
    range_sums = findings.sum_ranges(np.nansum(deviations, axis=0) * is_included)
    scores = (
        -range_sums / range_counts.clip(1) ** LENGTH_EXPONENT / np.sqrt((1 - fractions).clip(0.01))
    )
    return findings.find_best_range(scores, counts, range_mask & (fractions <= MAX_DIP_FRACTION))


def estimate_cell_variance(deviations: NDArray, block_length: int) -> float:
    """Return the variance per cell of sums of `block_length` consecutive cells of `deviations`.

    Unlike the variance of single cells, it includes the correlation between successive errors.
    """
    residuals = deviations - compute_mean(deviations, axis=0)
    block_starts = np.arange(0, residuals.shape[1], block_length)
    block_sums = np.add.reduceat(np.nan_to_num(residuals), block_starts, axis=1)
    is_known = np.isfinite(residuals)
    # The row means and column means each consume degrees of freedom.
    cell_count = is_known.sum() - is_known.any(axis=0).sum()
    degrees_of_freedom = cell_count * (1 - 1 / max(2, len(block_starts)))
    return max(MIN_VARIANCE, float((block_sums**2).sum() / max(1, degrees_of_freedom)))


def measure_dip(grid: Grid, columns: slice, is_usual: NDArray) -> Detection | None:
    """Compare `columns` with the other columns in `is_usual`; return None unless it is a dip."""
    is_outside = is_usual.copy()
    is_outside[columns] = False
    deviations = center_rows(grid.engagement, is_outside)
    deviations = deviations[np.isfinite(deviations[:, columns]).any(axis=1)]
    if len(deviations) < findings.MIN_LEARNER_COUNT:
        return None
    drops = -compute_mean(deviations[:, columns], axis=1)
    outside_deviations = deviations[:, is_outside]
    inside_counts = np.isfinite(deviations[:, columns]).sum(axis=1)
    weights = 1 / (1 / inside_counts + 1 / np.isfinite(outside_deviations).sum(axis=1))
    depth = float(np.average(drops, weights=weights))
    length = columns.stop - columns.start
    block_length = max(1, min(length, outside_deviations.shape[1] // 3))
    cell_variance = estimate_cell_variance(outside_deviations, block_length)
    duration_seconds = length * grid.column_seconds
    drift_variance = DRIFT_STANDARD_DEVIATION**2 * min(1, duration_seconds / DRIFT_SECONDS) ** 2
    z_score = depth / math.sqrt(cell_variance / weights.sum() + drift_variance / len(drops))
    between_variance = np.average((drops - depth) ** 2, weights=weights) / (len(drops) - 1)
    # The median excludes a peak elsewhere, which would make the rest of the lesson a dip.
    usual_level = np.nanmedian(compute_mean(outside_deviations, axis=0))
    learner_count = int((drops > MIN_DEPTH).sum())
    if (
        min(depth, depth + usual_level) < MIN_DEPTH
        or z_score < MIN_Z_SCORE
        or depth < MIN_T_SCORE * math.sqrt(between_variance)
        or learner_count < findings.MIN_LEARNER_COUNT
        or duration_seconds < MIN_DIP_SECONDS
    ):
        return None
    return Detection(
        FindingKind.DIP,
        columns.start * grid.column_seconds,
        columns.stop * grid.column_seconds,
        learner_count,
        sample_size=len(drops),
        impact=len(drops) * duration_seconds / 60 * depth / FULL_IMPACT_DEPTH,
        contrast=float(weights.sum()) * depth**2 * grid.column_seconds,
        depth=round(depth, 4),
        coverage=convert_nan_to_none(grid.compute_coverage(np.s_[:, columns])),
        reason=attention.find_reason(grid.sum_attention(columns), grid.sum_attention(is_outside)),
    )


def find_dips(grid: Grid) -> list[Detection]:
    column_count = grid.shape[1]
    min_length = math.ceil(MIN_DIP_SECONDS / grid.column_seconds)
    is_usual = np.ones(column_count, bool)
    dips = []
    for max_length in (column_count, SHORT_DIP_SECONDS // grid.column_seconds):
        for _ in range(findings.MAX_CANDIDATE_COUNT):
            range_mask = findings.build_range_mask(~is_usual, min_length, max_length)
            columns = find_candidate(grid.engagement, is_usual, range_mask)
            if not (columns and (dip := measure_dip(grid, columns, is_usual))):
                break
            # A range next to a stronger dip is that dip's slope.
            if not findings.is_adjacent(~is_usual, columns):
                dips.append(dip)
            is_usual[columns] = False
    return dips
