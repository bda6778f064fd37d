"""Selection of the summaries, corrections and alerts that an endpoint has not received."""

import uuid
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import BigIntegerField, CharField, Exists, F, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Cast, Concat, Round
from django.utils import timezone

from lms_fer.capture.models import QueuedSnapshotImage, Session
from lms_fer.capture.services import sessions
from lms_fer.courses.models import Site
from lms_fer.courses.services import visibility
from lms_fer.lms.models import Delivery, Endpoint
from lms_fer.reports.models import Alert
from lms_fer.reports.services.alerts import evaluation
from lms_fer.reports.services.rollups import recompute

# A session is finished GRACE_PERIOD after it ends, which allows for late snapshots, or
# SESSION_IDLE_TIMEOUT after its last snapshot.
GRACE_PERIOD = timedelta(minutes=1)
SESSION_IDLE_TIMEOUT = timedelta(minutes=20)
MAX_EVENT_AGE = timedelta(days=7)
DELIVERY_BATCH_SIZE = 500
MESSAGE_ID_NAMESPACE = uuid.UUID("6d0c3f0e-52b4-4a53-9a0e-7c1de1f6b8a2")
# The sums of a session's own observations. The learner's baseline, which later sessions shift,
# is not among them.
FINGERPRINT_FIELDS = ("open", "seen", "rated", "engagement")


def build_message_id(endpoint: Endpoint, *event_key: object) -> uuid.UUID:
    """Derive an id from `event_key`, so that an event has the same id after a restore."""
    return uuid.uuid5(MESSAGE_ID_NAMESPACE, " ".join(map(str, (endpoint.secret, *event_key))))


def build_fingerprint_expression(rollup_lookup: str) -> Concat:
    """Return the FINGERPRINT_FIELDS of the rollup at `rollup_lookup`, rounded and joined in SQL."""
    parts: list[Cast | Value] = []
    for field_name in FINGERPRINT_FIELDS:
        parts += [Cast(Round(f"{rollup_lookup}__{field_name}"), BigIntegerField()), Value(":")]
    return Concat(*parts, output_field=CharField())


def get_reportable_sessions(endpoint: Endpoint) -> QuerySet[Session]:
    """Return the sessions that `endpoint` may receive: those that a course's report names."""
    learner_enrollments = visibility.get_visible_learners(None).filter(
        person=OuterRef("learner"), course=OuterRef("activity__course")
    )
    return Session.objects.filter(
        Exists(learner_enrollments),
        activity__course__link__platform=endpoint.platform_id,
        learner__link__platform=endpoint.platform_id,
        started_at__gte=Site.get_current().retention_cutoff,
    )


def get_reportable_alerts(endpoint: Endpoint) -> QuerySet[Alert]:
    is_reportable_session = Exists(get_reportable_sessions(endpoint).filter(pk=OuterRef("session")))
    return evaluation.get_visible_alerts().filter(
        Q(session=None) | Q(is_reportable_session),
        activity__course__link__platform=endpoint.platform_id,
        start__gte=Site.get_current().retention_cutoff,
    )


def get_finished_sessions(endpoint: Endpoint, now: datetime) -> QuerySet[Session]:
    finished_sessions = get_reportable_sessions(endpoint).filter(
        Q(ended_at__lt=now - GRACE_PERIOD)
        | Q(summary__end__lt=now - SESSION_IDLE_TIMEOUT)
        | Q(summary=None),
        ~Exists(QueuedSnapshotImage.objects.filter(snapshot__session=OuterRef("pk"))),
    )
    if endpoint.skip_sessions_before:
        return finished_sessions.filter(started_at__gte=endpoint.skip_sessions_before)
    return finished_sessions


def enqueue_summaries(endpoint: Endpoint) -> None:
    now = timezone.now()
    new_sessions = get_finished_sessions(endpoint, now).filter(
        ~Exists(endpoint.deliveries.filter(session=OuterRef("pk"))),
        summary__end__gte=max(endpoint.created_at, now - MAX_EVENT_AGE),
    )
    if session_ids := list(new_sessions.values_list("pk", flat=True)[:DELIVERY_BATCH_SIZE]):
        with transaction.atomic():
            deliveries = [
                Delivery(id=build_message_id(endpoint, pk), endpoint=endpoint, session_id=pk)
                for pk in sessions.lock_sessions(Session.objects.filter(pk__in=session_ids))
            ]
            save_deliveries(deliveries)


def enqueue_corrections(endpoint: Endpoint) -> None:
    """Replace each summary whose observations changed after its body was built."""
    now = timezone.now()
    recompute.refresh_rollups(Session.objects.filter(deliveries__endpoint=endpoint))
    finished_sessions = get_finished_sessions(endpoint, now).filter(pk=OuterRef("session"))
    outdated_deliveries = (
        endpoint.deliveries.filter(session__started_at__gte=now - MAX_EVENT_AGE)
        .exclude(fingerprint="")
        .annotate(current_fingerprint=build_fingerprint_expression("session__summary"))
        .exclude(fingerprint=F("current_fingerprint"))
        .filter(Exists(finished_sessions))
    )
    for delivery in outdated_deliveries[:DELIVERY_BATCH_SIZE]:
        replace_summary(delivery, delivery.current_fingerprint)


@transaction.atomic
def replace_summary(delivery: Delivery, fingerprint: str) -> None:
    """Delete `delivery`, and enqueue the next revision of its summary under a new id."""
    assert delivery.session_id  # every summary has a session
    is_session_stored = sessions.lock_sessions(Session.objects.filter(pk=delivery.session_id))
    deleted_count, _ = Delivery.objects.filter(pk=delivery.pk).delete()
    if is_session_stored and deleted_count:
        revision = delivery.revision + 1
        correction = Delivery(
            id=build_message_id(delivery.endpoint, delivery.session_id, revision, fingerprint),
            endpoint=delivery.endpoint,
            session_id=delivery.session_id,
            revision=revision,
            # A failed attempt may also have been received.
            replaced_ids=[*delivery.replaced_ids, str(delivery.pk)],
        )
        save_deliveries([correction])


@transaction.atomic
def enqueue_alerts(endpoint: Endpoint) -> None:
    new_alerts = get_reportable_alerts(endpoint).filter(
        ~Exists(endpoint.deliveries.filter(alert=OuterRef("pk"))),
        end__gte=max(endpoint.created_at - GRACE_PERIOD, timezone.now() - MAX_EVENT_AGE),
    )
    if endpoint.skip_alerts_before:
        new_alerts = new_alerts.filter(start__gte=endpoint.skip_alerts_before)
    deliveries = [
        Delivery(
            id=build_message_id(
                endpoint, alert.activity_id, alert.session_id, alert.start.timestamp()
            ),
            endpoint=endpoint,
            alert=alert,
        )
        for alert in new_alerts.select_for_update(of=["self"])[:DELIVERY_BATCH_SIZE]
    ]
    save_deliveries(deliveries)


def save_deliveries(deliveries: list[Delivery]) -> None:
    """Insert `deliveries` as due now, except those that another process has inserted."""
    for delivery in deliveries:
        delivery.next_try_at = timezone.now()
    Delivery.objects.bulk_create(deliveries, ignore_conflicts=True)
