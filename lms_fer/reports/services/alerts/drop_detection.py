"""Statistical tests for a sustained drop in engagement. docs/benchmarks.md has the error rates."""

import math
import statistics
from collections.abc import Sequence

WINDOW_MINUTES = 5
COOLDOWN_MINUTES = 30
MIN_WINDOW_MINUTES = 4
MIN_HISTORY_MINUTES = 15
MAX_HISTORY_MINUTES = 120
MIN_LEARNER_DROP = 0.18
MIN_STANDARD_DEVIATION = 0.03
LEARNER_Z_THRESHOLD = 5.5

MIN_CLASS_SIZE = 5
MIN_CLASS_DROP = 0.08
CLASS_Z_THRESHOLD = 4.5
MIN_AFFECTED_FRACTION = 2 / 3


def is_learner_drop(window: Sequence[float], history: Sequence[float]) -> bool:
    """Return True if `window` is significantly and consistently below `history`.

    `window` and `history` contain per-minute engagement means. The threshold scales with the
    standard deviation of `history`.
    """
    if len(window) < MIN_WINDOW_MINUTES or len(history) < MIN_HISTORY_MINUTES:
        return False
    history_mean = statistics.fmean(history)
    standard_deviation = max(
        MIN_STANDARD_DEVIATION,
        math.dist(history, [history_mean] * len(history)) / math.sqrt(len(history) - 1),
    )
    standard_error = standard_deviation * math.sqrt(1 / len(window) + 1 / len(history))
    drop_threshold = max(MIN_LEARNER_DROP, LEARNER_Z_THRESHOLD * standard_error)
    low_minute_count = sum(
        minute_mean < history_mean - MIN_LEARNER_DROP / 2 for minute_mean in window
    )
    is_sustained = low_minute_count >= MIN_WINDOW_MINUTES
    return is_sustained and history_mean - statistics.fmean(window) >= drop_threshold


def is_class_drop(deltas: Sequence[float]) -> bool:
    """Return True if `deltas` are significantly below 0, or if most are clearly below it.

    Each element of `deltas` is one learner's recent mean engagement minus their historical mean.
    """
    if len(deltas) < MIN_CLASS_SIZE:
        return False
    # Drops of different sizes inflate the standard error, so they are also counted by sign.
    if sum(-delta >= MIN_CLASS_DROP for delta in deltas) >= MIN_AFFECTED_FRACTION * len(deltas):
        return True
    standard_error = statistics.stdev(deltas) / math.sqrt(len(deltas))
    # MIN_CLASS_DROP applies to the median of `deltas`, which is robust to outliers.
    return (
        -statistics.median(deltas) >= MIN_CLASS_DROP
        and -statistics.fmean(deltas) >= CLASS_Z_THRESHOLD * standard_error
    )
