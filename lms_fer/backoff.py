"""The exponential backoff of the mail and delivery outboxes."""

from datetime import timedelta

MAX_RETRY_DELAY = timedelta(hours=1)
MAX_EXPONENT = 10  # a larger one could overflow timedelta


def compute_retry_delay(initial_delay: timedelta, attempt_count: int) -> timedelta:
    """Return `initial_delay` doubled `attempt_count` times, up to MAX_RETRY_DELAY."""
    return min(initial_delay * 2 ** min(attempt_count, MAX_EXPONENT), MAX_RETRY_DELAY)
