"""At-least-once delivery of results. Every attempt for a delivery has the same id and body."""

import time
from datetime import timedelta
from uuid import UUID

import requests
import urllib3
from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from lms_fer import backoff, http_client
from lms_fer.capture.models import Session
from lms_fer.capture.services import expression_deletion
from lms_fer.courses.models import Site
from lms_fer.lms.models import Delivery, Endpoint
from lms_fer.lms.services.delivery import events, payloads, transports
from lms_fer.lms.services.delivery.events import (
    DELIVERY_BATCH_SIZE,
    enqueue_alerts,
    enqueue_corrections,
    enqueue_summaries,
)
from lms_fer.origins import parse_origin
from lms_fer.reports.services.rollups import recompute

INITIAL_RETRY_DELAY = timedelta(seconds=30)
MAX_RETRY_AFTER_SECONDS = 24 * 3600
MAX_DELIVERY_ATTEMPTS = 78  # about 72 hours with delays up to backoff.MAX_RETRY_DELAY
MAX_RUN_SECONDS = 5


def process_outbox() -> None:
    """Enqueue new events for each endpoint, and send the due deliveries."""
    discard_forbidden_bodies()
    if expression_deletion.is_deletion_pending():  # Rollups may still hold expressions.
        return
    for endpoint in Endpoint.objects.filter(is_disabled=False).select_related("platform"):
        enqueue_summaries(endpoint)
        enqueue_corrections(endpoint)
        enqueue_alerts(endpoint)
        send_due_deliveries(endpoint)


def discard_forbidden_bodies() -> None:
    """In presence mode, replace the unsent summaries that were built in expression mode."""
    if not Site.get_current().is_expression_mode:
        for delivery in Delivery.objects.filter(has_expressions=True)[:DELIVERY_BATCH_SIZE]:
            if delivery.session_id:
                events.replace_summary(delivery, "presence")
            else:
                delivery.delete()


def send_due_deliveries(endpoint: Endpoint) -> None:
    """Send the due deliveries of `endpoint` for up to MAX_RUN_SECONDS, with exponential backoff."""
    deadline = time.monotonic() + MAX_RUN_SECONDS
    due_deliveries = endpoint.deliveries.filter(next_try_at__lte=timezone.now())
    http_session = http_client.AllowlistSession([parse_origin(endpoint.url)])
    body_builder = payloads.BodyBuilder()
    delivery_rows = due_deliveries.order_by("next_try_at").values_list("pk", "attempts")
    for delivery_id, attempt_count in delivery_rows[:DELIVERY_BATCH_SIZE]:
        if time.monotonic() > deadline or not endpoint.is_available:
            return
        # Updating `next_try_at` before sending leases the row, so it is retried after a crash.
        retry_delay = backoff.compute_retry_delay(INITIAL_RETRY_DELAY, attempt_count)
        is_claimed = due_deliveries.filter(pk=delivery_id).update(
            attempts=F("attempts") + 1, next_try_at=timezone.now() + retry_delay
        )
        if is_claimed and (delivery := prepare_delivery(endpoint, delivery_id, body_builder)):
            send_delivery(http_session, delivery)


def prepare_delivery(
    endpoint: Endpoint, delivery_id: UUID, body_builder: payloads.BodyBuilder
) -> Delivery | None:
    """Return the delivery with its body stored, or None if it may no longer be sent."""
    is_expression_mode = Site.get_current().is_expression_mode
    recompute.refresh_rollups(Session.objects.filter(deliveries=delivery_id))
    deliveries = endpoint.deliveries.filter(pk=delivery_id)
    # Since enqueueing, rows may have been deleted, or a role or a policy may have changed.
    reportable_deliveries = deliveries.filter(
        Exists(events.get_reportable_sessions(endpoint).filter(pk=OuterRef("session")))
        | Exists(events.get_reportable_alerts(endpoint).filter(pk=OuterRef("alert")))
    )
    # The fingerprint is read before the body is built, so a concurrent change causes a correction.
    delivery = reportable_deliveries.annotate(
        current_fingerprint=events.build_fingerprint_expression("session__summary")
    ).first()
    if delivery is None:
        cancel_deliveries(deliveries)
        return None
    if not delivery.body:
        try:
            body = body_builder.build_body(delivery)
        except ObjectDoesNotExist:
            return None  # A referenced row was deleted, and the next attempt will find that out.
        deliveries.filter(body="").update(
            body=body, fingerprint=delivery.current_fingerprint, has_expressions=is_expression_mode
        )
    return deliveries.filter(
        Q(has_expressions=False) | Q(has_expressions=is_expression_mode)
    ).first()


def cancel_deliveries(deliveries: QuerySet[Delivery]) -> None:
    """Stop sending `deliveries`. The rows remain, so that their events are not enqueued again."""
    deliveries.update(next_try_at=None, attempts=0, body="", has_expressions=False, error="")


def send_delivery(http_session: http_client.AllowlistSession, delivery: Delivery) -> None:
    """Make one attempt to send `delivery`, and store the outcome."""
    deliveries = Delivery.objects.filter(pk=delivery.pk)
    try:
        transports.send_body(http_session, delivery)
    except requests.RequestException as error:
        is_last_attempt = delivery.attempts >= MAX_DELIVERY_ATTEMPTS
        deliveries.update(
            error=http_client.format_error_with_body(error),
            next_try_at=None if is_last_attempt else F("next_try_at"),
        )
        if error.response is not None:
            apply_backpressure(delivery.endpoint, error.response)
    else:
        deliveries.update(
            next_try_at=None, error="", body="", has_expressions=False, replaced_ids=[]
        )


def apply_backpressure(endpoint: Endpoint, response: requests.Response) -> None:
    """Disable `endpoint` after HTTP 410, or pause it as the Retry-After header asks."""
    try:
        retry_policy = urllib3.Retry(retry_after_max=MAX_RETRY_AFTER_SECONDS)
        delay_seconds = retry_policy.parse_retry_after(response.headers.get("Retry-After", "0"))
    except urllib3.exceptions.InvalidHeader, ValueError:
        delay_seconds = 0
    endpoint.is_disabled = response.status_code == 410
    endpoint.paused_until = timezone.now() + timedelta(seconds=delay_seconds)
    Endpoint.objects.filter(pk=endpoint.pk).update(
        is_disabled=endpoint.is_disabled, paused_until=endpoint.paused_until
    )


def retry_failed_deliveries(endpoint: Endpoint) -> int:
    """Enable `endpoint`, and make its failed deliveries due now. Return their count."""
    Endpoint.objects.filter(pk=endpoint.pk).update(is_disabled=False, paused_until=None)
    return endpoint.deliveries.exclude(error="").update(attempts=0, next_try_at=timezone.now())


@transaction.atomic
def skip_restored_deliveries(cancel_pending: bool) -> None:
    """Prevent sending events that may have been delivered after the restored backup was made.

    Existing alerts are never enqueued. If `cancel_pending` is True, pending deliveries and the
    summaries of existing sessions are not sent either.
    """
    now = timezone.now()
    Endpoint.objects.update(skip_alerts_before=now)
    if cancel_pending:
        Endpoint.objects.update(skip_sessions_before=now)
        cancel_deliveries(Delivery.objects.filter(Q(next_try_at__isnull=False) | ~Q(error="")))
