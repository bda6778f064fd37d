"""Backpressure: throttle or reject uploads based on queue depth and free disk space."""

import contextlib
import shutil
import threading
import time
from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

from django.db import OperationalError, connection
from django.db.models import Count, Min, Q
from django.utils import timezone

from lms_fer.capture import encryption
from lms_fer.capture.models import QueuedSnapshotImage, Snapshot
from lms_fer.capture.services import image_keys
from lms_fer.courses.models import MAX_INTERVAL_SECONDS
from lms_fer.exceptions import RequestError
from lms_fer_ml.face.postprocessing import Status

# The capture interval multiplier increases by 1 per THROTTLE_STEP_DEPTH queued images.
THROTTLE_STEP_DEPTH = 500
MAX_THROTTLE_FACTOR = 6
MAX_QUEUE_DEPTH = 20_000
MIN_FREE_DISK_BYTES = 200 * 1024 * 1024
RETRY_AFTER_SECONDS = 30
LOCKED_RETRY_AFTER_SECONDS = 5
FAILURE_WINDOW_SIZE = 10_000

# Set while the latest upload timed out on SQLite's write lock.
database_locked_event = threading.Event()
lock_probe_mutex = threading.Lock()


@lru_cache(1)
def get_load_status(cache_key: int) -> tuple[int, bool]:
    """Return the queue depth, and whether free disk space is below MIN_FREE_DISK_BYTES (SQLite).

    Callers pass the current second as `cache_key`, which caches the result for one second.
    """
    key_ids = encryption.get_readable_key_ids()
    queue_depth = QueuedSnapshotImage.objects.filter(key_id__in=key_ids).count()
    if connection.vendor != "sqlite":
        return queue_depth, False
    database_directory = Path(connection.settings_dict["NAME"]).parent
    return queue_depth, shutil.disk_usage(database_directory).free < MIN_FREE_DISK_BYTES


def get_throttled_interval(interval_seconds: int) -> int:
    """Return `interval_seconds` scaled up by queue depth, capped at MAX_INTERVAL_SECONDS."""
    queue_depth, _ = get_load_status(int(time.monotonic()))
    return min(
        interval_seconds * min(1 + queue_depth // THROTTLE_STEP_DEPTH, MAX_THROTTLE_FACTOR),
        MAX_INTERVAL_SECONDS,
    )


def check_capacity(needs_queue: bool) -> None:
    """Raise a 503 error if free disk space is below MIN_FREE_DISK_BYTES.

    If `needs_queue` is True, also raise it when the queue depth reaches MAX_QUEUE_DEPTH, or when
    the image key is wrong.
    """
    if needs_queue:
        check_image_key()
    queue_depth, is_disk_full = get_load_status(int(time.monotonic()))
    if is_disk_full:
        raise RequestError(
            503,
            "disk_full",
            f"Free space on the database disk is below the minimum of {MIN_FREE_DISK_BYTES} bytes.",
            RETRY_AFTER_SECONDS,
        )
    if needs_queue and queue_depth >= MAX_QUEUE_DEPTH:
        raise RequestError(
            503,
            "overloaded",
            f"The queue depth is {queue_depth}; the maximum is {MAX_QUEUE_DEPTH}.",
            RETRY_AFTER_SECONDS,
        )


@lru_cache(1)
def has_site_key(cache_key: int) -> bool:
    return image_keys.is_site_key()


def check_image_key() -> None:
    """Raise a 503 error if the site's image key was reset after this process started."""
    if not has_site_key(int(time.monotonic())):
        detail = "The site's image key has changed. Restart this server with the new one."
        raise RequestError(503, "wrong_image_key", detail, RETRY_AFTER_SECONDS)


@contextlib.contextmanager
def shed_load_while_locked() -> Iterator[None]:
    """A circuit breaker: after a lock timeout on SQLite, admit one upload at a time.

    Otherwise uploads would occupy every request thread while another process holds the write lock.
    """
    with contextlib.ExitStack() as exit_stack:
        if database_locked_event.is_set():
            if not lock_probe_mutex.acquire(blocking=False):
                detail = "Another process holds the database's write lock."
                raise RequestError(503, "unavailable", detail, LOCKED_RETRY_AFTER_SECONDS)
            exit_stack.callback(lock_probe_mutex.release)
        try:
            yield
        except OperationalError as error:
            if getattr(error.__cause__, "sqlite_errorname", None) == "SQLITE_BUSY":
                database_locked_event.set()
            raise
        database_locked_event.clear()


def get_queue_stats() -> dict[str, Any]:
    """Return queue depth, lag and failure counts for the console and the metrics endpoint."""
    queue_stats = QueuedSnapshotImage.objects.aggregate(
        depth=Count("pk"),
        retried_count=Count("pk", filter=Q(attempts__gt=1)),
        undecryptable_count=Count("pk", filter=~Q(key_id__in=encryption.get_readable_key_ids())),
        oldest_accepted_at=Min("accepted_at"),
    )
    latest_snapshot_id = Snapshot.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
    recent_observations = Snapshot.objects.filter(
        pk__gt=latest_snapshot_id - FAILURE_WINDOW_SIZE
    ).filter_analyzed()
    observation_counts = recent_observations.aggregate(
        analyzed_count=Count("pk"), failed_count=Count("pk", filter=Q(status=Status.FAILED))
    )
    now = timezone.now()
    lag_seconds = round((now - (queue_stats["oldest_accepted_at"] or now)) / timedelta(seconds=1))
    return {
        **queue_stats,
        **observation_counts,
        "lag_seconds": lag_seconds,
        "latest_snapshot_id": latest_snapshot_id,
    }
