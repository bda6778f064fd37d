"""Timestamps that detect wall-clock jumps, and retry delays."""

import dataclasses
import math
import random
import time
from typing import Self

MAX_BACKOFF_SECONDS = 15
MAX_CLOCK_DRIFT_SECONDS = 5


def get_wall_time() -> float:
    return time.time()


def compute_backoff(
    failure_count: int, retry_after: float, limit_seconds: float = math.inf
) -> float:
    """Return the retry delay in seconds: `retry_after` plus a capped exponential backoff.

    The backoff is at most 2**`failure_count` seconds, MAX_BACKOFF_SECONDS and `limit_seconds`.
    """
    max_delay_seconds = min(MAX_BACKOFF_SECONDS, limit_seconds, 2**failure_count)
    # Jitter stops all clients from reconnecting simultaneously after an outage.
    return retry_after + max_delay_seconds * random.uniform(0.25, 1)


@dataclasses.dataclass(frozen=True)
class Timestamp:
    """Wall-clock and monotonic times in seconds, compared to detect a clock jump or a suspend."""

    wall_time: float
    monotonic: float

    @classmethod
    def now(cls) -> Self:
        return cls(get_wall_time(), time.monotonic())

    def compute_age(self) -> float | None:
        """Return the age in seconds, or None if forward drift exceeds MAX_CLOCK_DRIFT_SECONDS."""
        age_seconds = time.monotonic() - self.monotonic
        drift_seconds = get_wall_time() - self.wall_time - age_seconds
        return None if drift_seconds > MAX_CLOCK_DRIFT_SECONDS else age_seconds
