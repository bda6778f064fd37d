"""Storage of learners' playback spans and "I'm lost" signals."""

import math
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from lms_fer.bulk_writes import update_rows
from lms_fer.capture.services import sessions
from lms_fer.courses.models import Activity, Enrolment, Site
from lms_fer.courses.services.consent import require_site_configured
from lms_fer.exceptions import RequestError
from lms_fer.lessons.models import ConfusionSignal, LessonContent, MediaKind, PlaybackSpan
from lms_fer.lessons.services import consent

MAX_SPAN_AGE = timedelta(days=1)
MAX_SPANS_PER_HOUR = 1000
MIN_CONFUSION_INTERVAL = timedelta(seconds=30)


class Span(NamedTuple):
    key: UUID
    started_at: datetime
    start_seconds: float
    end_seconds: float


def require_unarchived(activity: Activity) -> None:
    if activity.is_archived or activity.course.is_archived:
        raise RequestError(403, "archived", _("This activity is archived."))


@transaction.atomic
def store_spans(
    enrollment: Enrolment,
    activity: Activity,
    spans: list[Span],
    duration_seconds: float | None = None,
    sent_at: datetime | None = None,
) -> None:
    """Create or extend `spans`. One that predates the consent or MAX_SPAN_AGE is ignored.

    `sent_at` is the client's time at upload, and corrects the clock skew of `started_at`.
    """
    require_unarchived(activity)
    learner = enrollment.person
    # A concurrent withdrawal or erasure takes the same lock.
    sessions.lock_learner(learner)
    consent_time = consent.get_consent_time(enrollment)
    if consent_time is None:
        detail = "The learner has not consented to playback events in this course."
        raise RequestError(403, "consent_required", detail)
    now = timezone.now()
    stored_spans = {
        span.key: span for span in learner.playback_spans.filter(key__in=[s.key for s in spans])
    }
    new_spans, extended_spans = {}, {}
    for span in sorted(spans, key=lambda span: span.end_seconds):
        age = max((sent_at or now) - span.started_at, timedelta())
        if stored_span := stored_spans.get(span.key):
            if stored_span.started_at >= consent_time and stored_span.activity_id == activity.pk:
                stored_span.end_seconds = max(stored_span.end_seconds, span.end_seconds)
                extended_spans[span.key] = stored_span
        elif age <= min(MAX_SPAN_AGE, now - consent_time):
            fields = span._replace(started_at=now - age)._asdict()
            new_spans[span.key] = PlaybackSpan(learner=learner, activity=activity, **fields)
    update_rows(list(extended_spans.values()), ["end_seconds"])
    if new_spans:
        recent_spans = learner.playback_spans.filter(started_at__gt=now - timedelta(hours=1))
        if recent_spans.count() + len(new_spans) > MAX_SPANS_PER_HOUR:
            detail = f"A learner may start at most {MAX_SPANS_PER_HOUR} spans an hour."
            raise RequestError(429, "rate_limited", detail, retry_after=60)
        PlaybackSpan.objects.bulk_create(new_spans.values())
        if duration_seconds:
            save_reported_duration(activity, duration_seconds)


def save_reported_duration(activity: Activity, duration_seconds: float) -> None:
    """Store the duration of a video on an LMS's page. Attached content defines its own."""
    if not activity.media_files.filter(is_ready=True).exclude(kind=MediaKind.CAPTIONS).exists():
        LessonContent.objects.get_or_create(activity=activity)
        contents = LessonContent.objects.filter(activity=activity, video_url="")
        contents.exclude(duration_seconds=duration_seconds).update(
            duration_seconds=duration_seconds
        )


@transaction.atomic
def store_confusion(enrollment: Enrolment, activity: Activity, position: float | None) -> None:
    """Store a press of "I'm lost". It is a deliberate act, so it needs no standing consent."""
    require_site_configured(Site.get_current())
    require_unarchived(activity)
    sessions.lock_learner(enrollment.person)
    now = timezone.now()
    recent_signal = enrollment.person.confusion_signals.filter(
        activity=activity, at__gt=now - MIN_CONFUSION_INTERVAL
    ).first()
    if recent_signal:
        raise RequestError(
            429,
            "rate_limited",
            f"The minimum interval between signals is {MIN_CONFUSION_INTERVAL.seconds} s.",
            retry_after=math.ceil(
                (recent_signal.at + MIN_CONFUSION_INTERVAL - now).total_seconds()
            ),
        )
    ConfusionSignal.objects.create(
        learner=enrollment.person, activity=activity, at=now, position=position
    )
