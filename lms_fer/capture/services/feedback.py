"""Learner feedback on predictions: misread time ranges and self-reports."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from lms_fer.capture.models import Session
from lms_fer.capture.services import sessions
from lms_fer.revocations.models import RevocationKind
from lms_fer.revocations.services.log import record_revocation

# A self-report replaces those within this duration of it, so a resent one is stored once.
SELF_REPORT_REPLACE_WINDOW = timedelta(minutes=2)


@transaction.atomic
def mark_misread(session: Session, start: datetime, end: datetime, misread: bool = True) -> int:
    """Set `misread` on the snapshots of `session` in [`start`, `end`), and return their count."""
    locked_sessions = sessions.lock_sessions(Session.objects.filter(pk=session.pk))
    for locked_session in locked_sessions.values():
        locked_session.mark_rollups_stale(start)
        locked_session.save(update_fields=["stale_from"])
    record_revocation(
        RevocationKind.MISREAD_CHANGED,
        session_id=str(session.pk),
        start=start.isoformat(),
        end=end.isoformat(),
        misread=misread,
    )
    return session.snapshots.filter(captured_at__gte=start, captured_at__lt=end).update(
        misread=misread
    )


@transaction.atomic
def save_self_report(session: Session, feeling: int, age_seconds: float = 0) -> None:
    """Store the rating `feeling`, given `age_seconds` ago, if `session` has an active consent."""
    answered_at = max(timezone.now() - timedelta(seconds=age_seconds), session.started_at)
    if sessions.get_consented_session_ids(
        sessions.lock_sessions(Session.objects.filter(pk=session.pk))
    ):
        session.self_reports.filter(
            at__gt=answered_at - SELF_REPORT_REPLACE_WINDOW,
            at__lt=answered_at + SELF_REPORT_REPLACE_WINDOW,
        ).delete()
        session.self_reports.create(feeling=feeling, at=answered_at)
