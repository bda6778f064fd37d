"""Consent to playback events, given alone or as part of a consent to the camera."""

from datetime import datetime

from django.db import transaction
from django.db.models import Subquery
from django.utils import timezone

from lms_fer.capture.services import sessions
from lms_fer.courses.models import Consent, Enrolment, Site
from lms_fer.courses.services import consent as camera_consent
from lms_fer.lessons.models import PlaybackConsent
from lms_fer.revocations.models import RevocationKind
from lms_fer.revocations.services.log import record_revocation


def get_playback_consent(enrollment: Enrolment) -> PlaybackConsent | None:
    """Return the unwithdrawn playback-only consent to the current notice version."""
    current_version = Subquery(Site.objects.values("consent_version")[:1])
    return enrollment.playback_consents.filter(withdrawn_at=None, version=current_version).first()


def get_covering_camera_consent(enrollment: Enrolment) -> Consent | None:
    """Return the active camera consent, if its notice mentioned playback events."""
    active_consents = camera_consent.get_active_consents()
    return active_consents.filter(enrolment=enrollment, covers_playback=True).first()


def get_consent_time(enrollment: Enrolment) -> datetime | None:
    """Return the time since which playback events may be stored, or None without consent."""
    consents = [get_playback_consent(enrollment), get_covering_camera_consent(enrollment)]
    return min((consent.given_at for consent in consents if consent), default=None)


@transaction.atomic
def grant_playback_consent(enrollment: Enrolment, notice_version: int | None) -> PlaybackConsent:
    """Return the active playback consent of `enrollment`, creating it if there is none."""
    site = Site.get_current(lock=True)
    camera_consent.require_current_notice(site, notice_version)
    sessions.lock_learner(enrollment.person)
    return get_playback_consent(enrollment) or PlaybackConsent.objects.create(
        enrolment=enrollment, version=site.consent_version
    )


@transaction.atomic
def withdraw_playback_consent(enrollment: Enrolment) -> None:
    sessions.lock_learner(enrollment.person)
    if enrollment.playback_consents.filter(withdrawn_at=None).update(withdrawn_at=timezone.now()):
        record_revocation(
            RevocationKind.WITHDRAWAL,
            enrollment.person,
            course_id=enrollment.course_id,
            playback_only=True,
        )
