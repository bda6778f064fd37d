"""The time interval that each observation covers, and its time-weighted sums."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from lms_fer_ml.face.postprocessing import Status

WeightedSums = dict[str, float]  # the keys are a subset of SUM_FIELDS


class Observation(NamedTuple):
    captured_at: datetime
    interval_seconds: int
    status: str
    expression: str | None
    engagement: float | None
    expression_effect: float | None
    misread: bool
    position: float | None
    attention: str | None


class ObservationInterval(NamedTuple):
    start: datetime
    duration_seconds: float  # excludes any gap before the next observation
    sums: WeightedSums


def build_intervals(
    observations: Sequence[Observation], ended_at: datetime | None
) -> Iterator[ObservationInterval]:
    """Yield an interval for each of `observations`, capped at its `interval_seconds`.

    Each interval ends at the next observation, and the last at the session's `ended_at`, if set.
    """
    for observation, next_observation in zip_longest(observations, observations[1:]):
        interval_start = observation.captured_at
        if next_observation:
            elapsed_seconds = (next_observation.captured_at - interval_start).total_seconds()
        elif ended_at and ended_at > interval_start:
            elapsed_seconds = min(
                observation.interval_seconds, (ended_at - interval_start).total_seconds()
            )
        else:
            elapsed_seconds = observation.interval_seconds
        duration_seconds = min(observation.interval_seconds, elapsed_seconds)
        sums = {"open": elapsed_seconds, **compute_weighted_sums(observation, duration_seconds)}
        yield ObservationInterval(interval_start, duration_seconds, sums)


def compute_weighted_sums(observation: Observation, duration_seconds: float) -> WeightedSums:
    """Weight `observation` by `duration_seconds`; return {} if it is misread or not Status.OK."""
    if observation.status != Status.OK or observation.misread:
        return {}
    sums = {"seen": duration_seconds}
    if observation.expression:
        sums[observation.expression] = duration_seconds
    if observation.attention:
        sums[observation.attention] = duration_seconds
    if observation.engagement is not None:
        sums["rated"] = duration_seconds
        sums["engagement"] = observation.engagement * duration_seconds
        if observation.expression_effect is not None:
            sums["unadjusted"] = duration_seconds
            sums["unadjusted_engagement"] = sums["engagement"]
            sums["expression_effect"] = observation.expression_effect * duration_seconds
    return sums


def merge_sums(partial_sums: Iterable[Mapping[str, float]]) -> WeightedSums:
    """Return the per-key sum of the mappings in `partial_sums`."""
    totals: WeightedSums = defaultdict(float)
    for sums in partial_sums:
        for key, value in sums.items():
            totals[key] += value
    return totals
