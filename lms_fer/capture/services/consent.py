"""Consent withdrawal, and site settings updates that invalidate existing consents."""

import copy
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from lms_fer.capture.models import ExpressionDeletion, Session, Snapshot
from lms_fer.capture.services import expression_deletion, sessions
from lms_fer.courses.models import (
    AnalysisLocation,
    Consent,
    Enrolment,
    Notice,
    Person,
    Site,
)
from lms_fer.courses.services import policy
from lms_fer.revocations.models import RevocationKind
from lms_fer.revocations.services import log as revocation_log


@transaction.atomic
def withdraw_consent(enrollment: Enrolment) -> None:
    """Withdraw the consent of `enrollment`, end its sessions and delete its queued snapshots.

    Existing observations are retained.
    """
    sessions.lock_learner(enrollment.person)
    sessions.terminate_sessions(Session.objects.filter(consent__enrolment=enrollment))
    enrollment.consents.filter(withdrawn_at=None).update(withdrawn_at=timezone.now())
    revocation_log.record_revocation(
        RevocationKind.WITHDRAWAL, enrollment.person, course_id=enrollment.course_id
    )


def get_snapshots_with_expressions() -> QuerySet[Snapshot]:
    return Snapshot.objects.filter(probabilities__isnull=False)


def update_site_settings(admin: Person, **field_values: Any) -> None:
    """Save `field_values`, and clear the first batch of expressions if they must be deleted."""
    save_site_settings(admin, **field_values)
    expression_deletion.clear_next_batch()


@transaction.atomic
def save_site_settings(admin: Person, **field_values: Any) -> None:
    """Apply `field_values` to the site settings.

    Switching to presence mode starts an ExpressionDeletion. Switching to expression mode, moving
    `analysis` toward SERVER, increasing `retention_days` or changing `notice_text` increments
    `consent_version` if it has any consents, so learners must consent again.
    """
    site = Site.get_current(lock=True)
    previous_site = copy.copy(site)
    policy.update_policy(admin, site, **field_values)
    if previous_site.is_expression_mode and not site.is_expression_mode:
        ExpressionDeletion.objects.create()
    elif site.is_expression_mode:
        expression_deletion.require_no_pending_deletion()
    requires_new_consent = (
        site.is_expression_mode > previous_site.is_expression_mode
        or AnalysisLocation.values.index(site.analysis)
        > AnalysisLocation.values.index(previous_site.analysis)
        or site.retention_days > previous_site.retention_days
        or site.notice_text != previous_site.notice_text
    )
    if requires_new_consent and has_consents(site.consent_version):
        save_notice_version(previous_site)
        policy.update_policy(admin, site, consent_version=site.consent_version + 1)
        sessions.terminate_sessions(Session.objects.filter(ended_at=None))
    if not has_consents(site.consent_version):
        Notice.objects.filter(version=site.consent_version).delete()
    save_notice_version(site)


def has_consents(version: int) -> bool:
    """Return True if any learner consented to notice `version`, for the camera or for playback."""
    return (
        Consent.objects.filter(version=version).exists()
        or Enrolment.objects.filter(playback_consents__version=version).exists()
    )


def save_notice_version(site: Site) -> None:
    """Store the notice for `site.consent_version`, unless that version is already stored."""
    notice_fields = {
        "mode": site.mode,
        "analysis": site.analysis,
        "retention_days": site.retention_days,
        "text": site.notice_text,
    }
    Notice.objects.get_or_create(version=site.consent_version, defaults=notice_fields)
