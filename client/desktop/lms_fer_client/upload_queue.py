"""An in-memory FIFO queue of snapshots and end-of-session requests, sent by a background thread."""

import dataclasses
import math
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from lms_fer_client.api import ApiClient
from lms_fer_client.clock import Timestamp, compute_backoff, get_wall_time
from lms_fer_client.errors import NETWORK_ERRORS, CaptureError
from lms_fer_client.image_permission import ImagePermission

MAX_PENDING_SNAPSHOTS = 120
MAX_SNAPSHOT_AGE_SECONDS = 3600  # The server rejects older snapshots.
# Without Retry-After, retries are frequent, so that the queue drains soon after an outage ends.
MAX_OUTAGE_BACKOFF_SECONDS = 3
# Error codes that affect only one request. Any other error code ends the session.
NON_FATAL_ERRORS = ("rejected", "too_old", *NETWORK_ERRORS)
DELIVERY_ERRORS: dict[str | None, str] = {
    "rejected": "rejected",
    **dict.fromkeys(NETWORK_ERRORS, "offline"),
}

type UploadBody = bytes | dict[str, Any]  # A JPEG, or the model outputs.


@dataclasses.dataclass(eq=False)
class Session:
    id: str
    interval_seconds: int
    next_seq: int = 0
    accepted_count: int = 0
    error_code: str | None = None  # Set when the server accepts no more uploads for the session.
    last_active_timestamp: Timestamp | None = None


@dataclasses.dataclass(eq=False)
class QueueItem:
    """A snapshot, or an end-of-session request if `body` is None."""

    session: Session
    timestamp: Timestamp
    body: UploadBody | None = dataclasses.field(default=None, repr=False)
    seq: int = 0
    end_reason: str | None = None


class UploadQueue:
    def __init__(self, api_client: ApiClient) -> None:
        self.api_client = api_client
        self.image_permission = ImagePermission(api_client)
        self.accepted_count = 0
        # A dropped snapshot's `seq` is not reused, so the server reports a gap.
        self.dropped_count = 0
        self.delivery_error: str | None = None  # The message code for the last failed request.
        self.pending_items: list[QueueItem] = []
        self.in_flight_item: QueueItem | None = None
        self.condition = threading.Condition()
        threading.Thread(target=self.run_send_loop, daemon=True).start()

    def enqueue_snapshot(self, session: Session, body: UploadBody, timestamp: Timestamp) -> None:
        """Enqueue `body` for `session`; drop the oldest snapshot beyond MAX_PENDING_SNAPSHOTS."""
        with self.condition:
            self.enqueue_item(QueueItem(session, timestamp, body, session.next_seq))
            session.next_seq += 1
            snapshots = [item for item in self.pending_items if item.body]
            if len(snapshots) > MAX_PENDING_SNAPSHOTS:
                self.discard_snapshots(lambda item: item is snapshots[0])

    def enqueue_session_end(self, session: Session, end_reason: str | None) -> None:
        """Enqueue the end of `session`. `end_reason` is "paused", "fault", or None for an exit."""
        # After a system suspend, the session ends at the time of the suspend.
        timestamp = session.last_active_timestamp or Timestamp.now()
        self.enqueue_item(QueueItem(session, timestamp, end_reason=end_reason))

    def enqueue_item(self, item: QueueItem) -> None:
        with self.condition:
            self.pending_items.append(item)
            self.condition.notify_all()

    def discard_snapshots(
        self, predicate: Callable[[QueueItem], bool], count_as_dropped: bool = True
    ) -> None:
        with self.condition:
            matching_items = [item for item in self.pending_items if item.body and predicate(item)]
            self.pending_items = [item for item in self.pending_items if item not in matching_items]
            if count_as_dropped:
                # The in-flight request may still succeed, so `handle_upload_result` counts it.
                self.dropped_count += sum(
                    item is not self.in_flight_item for item in matching_items
                )

    def count_pending_snapshots(self) -> int:
        with self.condition:
            return sum(bool(item.body) for item in self.pending_items)

    def count_accepted_and_pending(self) -> int:
        with self.condition:
            return self.accepted_count + self.count_pending_snapshots()

    def wait_until_empty(self, timeout: float) -> bool:
        """Return True when the queue is empty, or False after `timeout` seconds."""
        with self.condition:
            return self.condition.wait_for(lambda: not self.pending_items, timeout)

    def run_send_loop(self) -> None:
        failure_count = 0
        while True:
            with self.condition:
                self.condition.wait_for(lambda: self.pending_items)
                item = self.pending_items[0]
                self.in_flight_item = item
            try:
                self.send_item(item)
            except CaptureError as error:
                self.handle_upload_result(item, error.code)
                if error.code in NETWORK_ERRORS:
                    limit_seconds = math.inf if error.retry_after else MAX_OUTAGE_BACKOFF_SECONDS
                    time.sleep(compute_backoff(failure_count, error.retry_after, limit_seconds))
                    failure_count += 1
                    continue
            else:
                self.handle_upload_result(item, None)
            failure_count = 0

    def send_session_end(self, item: QueueItem) -> None:
        age_seconds = item.timestamp.compute_age()
        if age_seconds is None:
            age_seconds = get_wall_time() - item.timestamp.wall_time
        body = {
            "age_seconds": age_seconds,
            **({"reason": item.end_reason} if item.end_reason else {}),
        }
        self.api_client.request_json("POST", f"sessions/{item.session.id}/end/", json=body)

    def send_item(self, item: QueueItem) -> None:
        if item.body is None:
            self.send_session_end(item)
            return
        if isinstance(item.body, bytes):
            self.image_permission.check_policy()
            # `item` can be discarded during the check, for example by a withdrawal of consent.
            if item not in self.pending_items:
                raise CaptureError("too_old")
        age_seconds = item.timestamp.compute_age()
        if age_seconds is None or age_seconds > MAX_SNAPSHOT_AGE_SECONDS:
            raise CaptureError("too_old")
        path = f"sessions/{item.session.id}"
        # The server uses only `sent_at - captured_at`, so wall-clock skew has no effect.
        query_params = {
            "seq": item.seq,
            "captured_at": datetime.fromtimestamp(item.timestamp.wall_time, UTC).isoformat(),
            "sent_at": datetime.fromtimestamp(
                item.timestamp.wall_time + age_seconds, UTC
            ).isoformat(),
        }
        if isinstance(item.body, bytes):
            headers = {"Content-Type": "image/jpeg"}
            response = self.api_client.request_json(
                "POST", f"{path}/snapshots/", params=query_params, data=item.body, headers=headers
            )
        else:
            response = self.api_client.request_json(
                "POST", f"{path}/outputs/", params=query_params, json=item.body
            )
        # A 2xx response without `interval_seconds` is from a proxy, so the upload is retried.
        if "interval_seconds" not in response:
            raise CaptureError("unreachable")
        item.session.interval_seconds = response["interval_seconds"]

    def handle_upload_result(self, item: QueueItem, error_code: str | None) -> None:
        """Dequeue `item` unless `error_code` is in NETWORK_ERRORS; update counters and session."""
        with self.condition:
            self.in_flight_item = None
            if error_code or item.body is None:
                self.image_permission.close_stream()
            self.delivery_error = DELIVERY_ERRORS.get(error_code)
            if error_code in NETWORK_ERRORS and item in self.pending_items:
                return
            self.pending_items = [
                other_item for other_item in self.pending_items if other_item is not item
            ]
            count_as_dropped = error_code != "no_consent"
            if item.body and not error_code:
                self.accepted_count += 1
                item.session.accepted_count += 1
            elif item.body and count_as_dropped:
                self.dropped_count += 1
            if error_code and error_code not in NON_FATAL_ERRORS:
                item.session.error_code = error_code
                self.discard_snapshots(
                    lambda other_item: other_item.session is item.session, count_as_dropped
                )
            self.condition.notify_all()
