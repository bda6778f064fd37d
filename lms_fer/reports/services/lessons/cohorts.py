"""A cohort is the part of a lesson's data that shares one time axis."""

import dataclasses
import enum
import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lms_fer.reports.services.lessons.grid import Grid
from lms_fer.reports.services.lessons.tables import (
    ClockRange,
    LessonData,
    Observations,
    Signals,
    Spans,
    get_next_values,
    get_previous_values,
)

MAX_ATTEMPT_GAP_SECONDS = 30 * 60
# A position that advances faster than this multiple of the class's median rate is a seek.
MAX_PLAYBACK_RATE = 2.25
CELL_SECONDS = 10
MAX_CELL_COUNT = 540
# A lesson of unknown duration ends at the last position that this fraction of its learners reach.
MIN_RETENTION_FRACTION = 0.1
# On a video, this many learners suffice, because a position shows that the video is that long.
MIN_END_LEARNER_COUNT = 3
START_TOLERANCE_SECONDS = 60
MIN_SIMULTANEOUS_FRACTION = 0.8
MIN_MEETING_SIZE = 5


class Axis(enum.StrEnum):
    VIDEO = "video"
    SELF_PACED = "self_paced"
    MEETING = "meeting"


class Attempts:
    """Each learner's runs of `observations` without a gap over MAX_ATTEMPT_GAP_SECONDS."""

    def __init__(self, observations: Observations) -> None:
        previous_end = get_previous_values(observations.end, observations.row, -np.inf)
        is_first = observations.start - previous_end > MAX_ATTEMPT_GAP_SECONDS
        self.indices = is_first.cumsum() - 1  # one per observation; the rest are one per attempt
        self.row = observations.row[is_first]
        leading_gaps = observations.leading_gap_seconds[is_first]
        self.start = observations.start[is_first] - np.where(
            leading_gaps <= MAX_ATTEMPT_GAP_SECONDS, leading_gaps, 0
        )
        self.end = observations.end[np.roll(is_first, -1)]

    def contains_any(self, observation_mask: NDArray) -> NDArray:
        """Return whether each attempt has an observation in `observation_mask`."""
        return np.bincount(self.indices[observation_mask], minlength=len(self.row)) > 0


@dataclasses.dataclass(frozen=True)
class Cohort:
    axis: Axis
    row_count: int
    observations: Observations
    signals: Signals
    spans: Spans | None = None  # only on the VIDEO axis
    origin: float | None = None  # the timestamp of position 0, if the learners share one
    duration_seconds: float | None = None
    min_length_seconds: float = 0
    # On the VIDEO axis, the position to which playback continued from each observation.
    played_until: NDArray | None = None

    @cached_property
    def furthest_positions(self) -> NDArray:
        """The last position that each learner reached, or -inf if they are not in the cohort."""
        positions = np.full(self.row_count, -np.inf)
        np.maximum.at(positions, self.observations.row, self.observations.end_position)
        if self.spans:
            np.maximum.at(positions, self.spans.row, self.spans.end_position)
        return positions

    @property
    def learner_count(self) -> int:
        return int(np.isfinite(self.furthest_positions).sum())

    @cached_property
    def length_seconds(self) -> float:
        if self.duration_seconds:
            return self.duration_seconds
        signal_positions = np.sort(self.signals.position)[-MIN_END_LEARNER_COUNT:]
        lengths = [self.min_length_seconds, *(signal_positions[:1] + 1)]
        if self.learner_count:
            rank = math.ceil(MIN_RETENTION_FRACTION * self.learner_count)
            if self.axis == Axis.VIDEO:
                rank = min(rank, MIN_END_LEARNER_COUNT)
            lengths.append(np.sort(self.furthest_positions)[-rank])
        else:
            lengths += list(signal_positions + 1)
        return round(float(max(lengths)), 1)

    @cached_property
    def grid(self) -> Grid:
        return build_grid(
            self.observations, self.row_count, self.length_seconds, CELL_SECONDS, MAX_CELL_COUNT
        )


def build_grid(
    observations: Observations,
    row_count: int,
    length_seconds: float,
    unit_seconds: int,
    max_column_count: int,
) -> Grid:
    """Cover `length_seconds` with up to `max_column_count` multiples of `unit_seconds`."""
    column_seconds = unit_seconds * max(
        1, math.ceil(length_seconds / unit_seconds / max_column_count)
    )
    return Grid(observations, row_count, math.ceil(length_seconds / column_seconds), column_seconds)


def build_video_cohort(data: LessonData) -> Cohort:
    """Align the observations and signals of `data` that have a position, and its spans."""
    observations = data.observations
    observations = observations.select(
        np.isfinite(observations.position) & ~observations.is_off_page
    )
    rows = observations.row
    elapsed_seconds = get_next_values(observations.start, rows, np.nan) - observations.start
    advance_seconds = get_next_values(observations.position, rows, np.nan) - observations.position
    rates = advance_seconds / elapsed_seconds.clip(1e-3)
    median_rate = np.median(rates[rates > 0]) if (rates > 0).any() else 1
    is_continuous = (rates >= 0) & (rates <= MAX_PLAYBACK_RATE * max(1, median_rate))
    observations = dataclasses.replace(
        observations,
        rate=np.where(is_continuous, rates, 1),
        # A gap lies on the video only if it is between two positions of continuous playback.
        leading_gap_seconds=np.zeros(len(rows)),
        trailing_gap_seconds=observations.trailing_gap_seconds * is_continuous,
    )
    next_positions = observations.position + advance_seconds
    return Cohort(
        Axis.VIDEO,
        len(data.learner_ids),
        observations,
        data.signals.select(np.isfinite(data.signals.position)),
        data.spans,
        duration_seconds=data.duration_seconds,
        played_until=np.where(is_continuous, next_positions, observations.end_position),
    )


def build_self_paced_cohort(observations: Observations, signals: Signals, row_count: int) -> Cohort:
    """Align `observations` and `signals` by the time since the start of their attempt."""
    observations = observations.select(~observations.is_off_page)
    attempts = Attempts(observations)
    signal_positions = np.full(len(signals), np.nan)
    for index, (row, at) in enumerate(zip(signals.row, signals.at, strict=True)):
        is_current = (attempts.start <= at) & (at <= attempts.end + START_TOLERANCE_SECONDS)
        for attempt_start in attempts.start[is_current & (attempts.row == row)]:
            signal_positions[index] = at - attempt_start
    positions = observations.start - attempts.start[attempts.indices]
    return Cohort(
        Axis.SELF_PACED,
        row_count,
        dataclasses.replace(observations, position=positions),
        dataclasses.replace(signals, position=signal_positions).select(signal_positions >= 0),
        origin=find_shared_start(attempts.start),
    )


def find_shared_start(starts: NDArray) -> float | None:
    """Return the median of `starts` if they are simultaneous, as in a meeting, otherwise None."""
    if len(starts) < MIN_MEETING_SIZE:
        return None
    median_start = float(np.median(starts))
    is_simultaneous = np.abs(starts - median_start) <= START_TOLERANCE_SECONDS
    return median_start if is_simultaneous.mean() >= MIN_SIMULTANEOUS_FRACTION else None


def build_meeting_cohort(
    observations: Observations, signals: Signals, row_count: int, clock_range: ClockRange
) -> Cohort:
    """Align the `observations` and `signals` in `clock_range` by the time since its start."""
    observations = observations.select(clock_range.contains(observations.start))
    signals = signals.select(clock_range.contains(signals.at))
    return Cohort(
        Axis.MEETING,
        row_count,
        dataclasses.replace(observations, position=observations.start - clock_range.start),
        dataclasses.replace(signals, position=signals.at - clock_range.start),
        origin=clock_range.start,
    )
