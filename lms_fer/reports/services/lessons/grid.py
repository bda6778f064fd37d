"""Sums of observations in a matrix with one row per learner and one column per range of an axis."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lms_fer.reports.services.lessons.tables import Observations, divide_or_nan
from lms_fer.reports.services.rollups.traces import ATTENTION_CODES, Presence

# The width given to a range whose ends are equal, as during a paused video.
MIN_RANGE_SECONDS = 0.01


class Proration:
    """Splits each range [`start`, `end`) into one piece per column that it overlaps."""

    def __init__(self, grid: Grid, rows: NDArray, start: NDArray, end: NDArray) -> None:
        self.shape = grid.shape
        column_count = grid.shape[1]
        end = np.maximum(end, start + MIN_RANGE_SECONDS) / grid.column_seconds
        start = start / grid.column_seconds
        # The tolerance keeps a rounding error from creating a piece in an adjacent column.
        first_columns = np.floor(start + 1e-6).clip(0, column_count).astype(int)
        end_columns = np.ceil(end - 1e-6).clip(0, column_count).astype(int)
        piece_counts = (end_columns - first_columns).clip(0)
        self.indices = np.repeat(np.arange(len(rows)), piece_counts)
        offsets = first_columns - piece_counts.cumsum() + piece_counts
        self.columns = np.arange(len(self.indices)) + offsets[self.indices]
        start, end = start[self.indices], end[self.indices]
        overlaps = np.minimum(end, self.columns + 1) - np.maximum(start, self.columns)
        self.fractions = overlaps / (end - start)
        self.flat_indices = rows[self.indices] * column_count + self.columns

    def sum_values(self, values: NDArray) -> NDArray:
        """Return the matrix of the prorated sums of `values`, which has one element per range."""
        weights = values[self.indices] * self.fractions
        sums = np.bincount(self.flat_indices, weights, self.shape[0] * self.shape[1])
        return sums.reshape(self.shape).astype(float, copy=False)


class Grid:
    def __init__(
        self, observations: Observations, row_count: int, column_count: int, column_seconds: int
    ) -> None:
        self.observations = observations
        self.shape = (row_count, column_count)
        self.column_seconds = column_seconds
        self.proration = Proration(
            self, observations.row, observations.position, observations.end_position
        )

    def sum_seconds(self, weights: NDArray) -> NDArray:
        """Return the matrix of the sums of `weights` × each observation's duration."""
        return self.proration.sum_values(weights * self.observations.duration_seconds)

    @cached_property
    def seen_seconds(self) -> NDArray:
        return self.sum_seconds(self.observations.presence == Presence.SEEN)

    @cached_property
    def absent_fractions(self) -> NDArray:
        absent_seconds = self.sum_seconds(self.observations.presence == Presence.ABSENT)
        return divide_or_nan(absent_seconds, absent_seconds + self.seen_seconds)

    @cached_property
    def engagement(self) -> NDArray:
        estimates = self.observations.engagement
        is_rated = np.isfinite(estimates)
        sums = self.sum_seconds(np.where(is_rated, estimates, 0))
        return divide_or_nan(sums, self.sum_seconds(is_rated)).clip(0, 1)

    @cached_property
    def open_seconds(self) -> NDArray:
        """Session time including gaps, which is the denominator of coverage in every report."""
        observations = self.observations
        open_seconds = self.sum_seconds(observations.counts_for_coverage)
        leading_starts = observations.position - observations.leading_gap_seconds
        for start, gap_seconds in (
            (leading_starts, observations.leading_gap_seconds),
            (observations.end_position, observations.trailing_gap_seconds),
        ):
            mask = (gap_seconds > 0) & observations.counts_for_coverage
            end = start + gap_seconds * observations.rate
            proration = Proration(self, observations.row[mask], start[mask], end[mask])
            open_seconds += proration.sum_values(gap_seconds[mask])
        return open_seconds

    @cached_property
    def attention_seconds(self) -> NDArray:
        """The class's seconds per code in ATTENTION_CODES (rows) and column."""
        proration = self.proration
        codes = self.observations.attention[proration.indices].astype(int)
        seconds = self.observations.duration_seconds[proration.indices] * proration.fractions
        shape = (len(ATTENTION_CODES), self.shape[1])
        sums = np.bincount(codes * shape[1] + proration.columns, seconds, shape[0] * shape[1])
        return sums.reshape(shape)

    def sum_attention(self, columns: slice | NDArray) -> dict[str, float]:
        """Return the class's seconds in each known attention state in `columns`."""
        sums = self.attention_seconds[:, columns].sum(axis=1).tolist()
        return {
            state.value: seconds
            for state, seconds in zip(ATTENTION_CODES, sums, strict=True)
            if state
        }

    def compute_coverage(self, index: tuple[slice | int, slice]) -> NDArray:
        """Return the coverage of the cells at `index`, or NaN if they have no session time."""
        return divide_or_nan(self.seen_seconds[index].sum(), self.open_seconds[index].sum())

    def count_plays(self, rows: NDArray, start: NDArray, end: NDArray) -> NDArray:
        """Return how many times the ranges [`start`, `end`) of `rows` cover each cell."""
        return Proration(self, rows, start, end).sum_values(end - start) / self.column_seconds
