"""Saves the session ends that are unsent at exit, so that the next run can send them.

The server then counts the time of any lost snapshots as a gap. No image is ever saved.
"""

import contextlib
import json
import time
from pathlib import Path

import platformdirs

from lms_fer_client.analysis import compute_short_hash
from lms_fer_client.api import ApiClient
from lms_fer_client.clock import Timestamp, get_wall_time
from lms_fer_client.upload_queue import Session, UploadQueue


def get_state_path(api_client: ApiClient) -> Path:
    account_hash = compute_short_hash(f"{api_client.url} {api_client.token}")
    return platformdirs.user_state_path("lms-fer-client") / f"{account_hash}.json"


def save_session_ends(upload_queue: UploadQueue) -> None:
    with upload_queue.condition:
        items = list(upload_queue.pending_items)
    # The server lacks the last snapshots of these sessions, so their ends must not count as exits.
    default_reasons = {item.session.id: "fault" for item in items if item.body}
    session_ends = [
        (
            item.session.id,
            item.timestamp.wall_time,
            item.end_reason or default_reasons.get(item.session.id),
        )
        for item in items
        if item.body is None
    ]
    if session_ends:
        state_path = get_state_path(upload_queue.api_client)
        state_path.parent.mkdir(parents=True, exist_ok=True)
        state_path.write_text(json.dumps(session_ends))


def restore_session_ends(upload_queue: UploadQueue) -> None:
    """Move the saved session ends of this server and token into `upload_queue`."""
    state_path = get_state_path(upload_queue.api_client)
    with contextlib.suppress(OSError, ValueError):
        state_text = state_path.read_text()
        state_path.unlink()
        for session_id, wall_time, end_reason in json.loads(state_text):
            age_seconds = max(0, get_wall_time() - wall_time)
            timestamp = Timestamp(wall_time, time.monotonic() - age_seconds)
            session = Session(session_id, interval_seconds=0, last_active_timestamp=timestamp)
            upload_queue.enqueue_session_end(session, end_reason)
