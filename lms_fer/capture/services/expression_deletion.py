"""Deletion of stored expressions after a switch to presence mode, in resumable batches.

A writer reads the site's mode after it has locked a session, and a batch locks each session after
the switch has committed. So a result is either stored without its expression, or cleared here.
"""

import math
import time
from collections.abc import Callable
from datetime import timedelta
from uuid import UUID

from django.db.models import Count, F, OuterRef, QuerySet, Subquery
from django.utils import timezone
from django.utils.translation import gettext as _

from lms_fer.capture.models import ExpressionDeletion, Session, Snapshot
from lms_fer.capture.services import ingest, sessions
from lms_fer.exceptions import RequestError
from lms_fer.transactions import short_transaction

MAX_BATCH_SESSIONS = 20
MAX_BATCH_SNAPSHOTS = 1000
# Longer than the interval at which a connection that waits for SQLite's write lock polls it.
MIN_PAUSE_SECONDS = 0.05
ABANDONED_AFTER = timedelta(seconds=5)
MAX_REQUEST_SECONDS = 20
RETRY_AFTER_SECONDS = 30

type RollupRefresher = Callable[[QuerySet[Session]], None]


def is_deletion_pending() -> bool:
    return ExpressionDeletion.objects.exists()


def require_no_pending_deletion() -> None:
    if is_deletion_pending():
        detail = _(
            "This site has switched to presence mode, and the stored expressions are being "
            "deleted. Please try again in a few minutes."
        )
        raise RequestError(503, "deleting_expressions", detail, RETRY_AFTER_SECONDS)


def delete_expressions(
    refresh_rollups: RollupRefresher, max_seconds: float = MAX_REQUEST_SECONDS
) -> None:
    """Continue any pending deletion for `max_seconds`, calling `refresh_rollups` on each batch."""
    deadline = time.monotonic() + max_seconds
    while (started_at := time.monotonic()) < deadline and is_deletion_pending():
        refresh_rollups(Session.objects.filter(pk__in=clear_next_batch()))
        # Uploads get the write lock for at least a third of the time.
        time.sleep(max(MIN_PAUSE_SECONDS, (time.monotonic() - started_at) / 2))


def resume_deletion(refresh_rollups: RollupRefresher) -> None:
    """Finish a deletion that the admin's request left incomplete, or that a crash interrupted."""
    if ExpressionDeletion.objects.filter(
        progressed_at__lt=timezone.now() - ABANDONED_AFTER
    ).exists():
        delete_expressions(refresh_rollups, math.inf)


def clear_next_batch() -> list[UUID]:
    """Clear the measures of the pending deletion's next sessions, and return their IDs."""
    deletion = ExpressionDeletion.objects.first()
    if deletion is None:
        return []
    remaining_sessions = Session.objects.order_by("pk")
    if deletion.last_session_id:
        remaining_sessions = remaining_sessions.filter(pk__gt=deletion.last_session_id)
    session_ids = select_batch(remaining_sessions)
    last_session_id = session_ids[-1] if session_ids else deletion.last_session_id
    with short_transaction():
        own_deletion = ExpressionDeletion.objects.filter(pk=deletion.pk)
        if not own_deletion.filter(last_session_id=deletion.last_session_id).update(
            last_session_id=last_session_id, progressed_at=timezone.now()
        ):
            return []  # another process cleared this batch first
        batch = Session.objects.filter(pk__in=session_ids)
        sessions.lock_sessions(batch)
        batch.update(track=None, stale_from=F("started_at") - ingest.MAX_SNAPSHOT_AGE)
        Snapshot.objects.filter(session__in=session_ids).update(**Snapshot.get_cleared_measures())
        if not session_ids or not remaining_sessions.filter(pk__gt=last_session_id).exists():
            own_deletion.delete()
    return session_ids


def select_batch(remaining_sessions: QuerySet[Session]) -> list[UUID]:
    """Return the IDs of the first `remaining_sessions`, until MAX_BATCH_SNAPSHOTS is reached."""
    snapshot_counts = (
        Snapshot.objects.filter(session=OuterRef("pk")).values("session").annotate(total=Count("*"))
    )
    rows = remaining_sessions.values_list("pk", Subquery(snapshot_counts.values("total")))
    session_ids = []
    total_count = 0
    for session_id, snapshot_count in rows[:MAX_BATCH_SESSIONS]:
        session_ids.append(session_id)
        total_count += snapshot_count or 0
        if total_count >= MAX_BATCH_SNAPSHOTS:
            break
    return session_ids
