"""Row leases and the attempt limit for the database-backed image and gradebook queues."""

from datetime import timedelta
from typing import Any

from django.db import models
from django.db.models import F
from django.utils import timezone

from lms_fer.transactions import short_transaction

MAX_ATTEMPTS = 3


class LeasedModel(models.Model):
    """A queued row. If its worker fails or is killed, the lease expires and the row is retried."""

    attempts = models.PositiveSmallIntegerField(default=0)
    leased_until = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    @property
    def exceeds_attempt_limit(self) -> bool:
        """True if `attempts` exceeds MAX_ATTEMPTS, so the lease holder must record a failure."""
        return self.attempts > MAX_ATTEMPTS


def lease_rows(queryset: models.QuerySet, max_count: int, duration: timedelta) -> list[Any]:
    """Lease the first `max_count` available rows of `queryset`, and return their primary keys.

    A previously attempted row is leased alone, so that it cannot fail a whole batch.
    """
    available_rows = queryset.filter(leased_until__lte=timezone.now())
    if not available_rows.exists():
        return []
    with short_transaction():
        available_ids = available_rows.select_for_update(skip_locked=True).values_list(
            "pk", flat=True
        )
        leased_ids = list(available_ids.filter(attempts__gt=0)[:1]) or list(
            available_ids.filter(attempts=0)[:max_count]
        )
        # Increment attempts before processing, because the row may crash the worker.
        queryset.filter(pk__in=leased_ids).update(
            attempts=F("attempts") + 1, leased_until=timezone.now() + duration
        )
    return leased_ids
