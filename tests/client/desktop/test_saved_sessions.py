import time

from lms_fer_client import saved_sessions
from lms_fer_client.clock import Timestamp
from lms_fer_client.upload_queue import Session, UploadQueue
from tests.support.waiting import DEFAULT_TIMEOUT_SECONDS


def test_end_unsent_at_exit_is_sent_once_by_next_run(
    mock_server, desktop_api_client, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    timestamp = Timestamp(time.time() - 600, time.monotonic() - 600)
    session = Session("session-id", interval_seconds=10, last_active_timestamp=timestamp)
    first_queue = UploadQueue(desktop_api_client)
    # The lock blocks the upload thread, as an outage would.
    with first_queue.condition:
        first_queue.enqueue_snapshot(session, b"image", timestamp)
        first_queue.enqueue_session_end(session, None)
        saved_sessions.save_session_ends(first_queue)
        first_queue.pending_items.clear()
    assert "image" not in saved_sessions.get_state_path(desktop_api_client).read_text()

    for _ in range(2):
        next_queue = UploadQueue(desktop_api_client)
        saved_sessions.restore_session_ends(next_queue)
        assert next_queue.wait_until_empty(DEFAULT_TIMEOUT_SECONDS)
    (end_body,) = mock_server.end_bodies
    assert end_body["reason"] == "fault"
    assert end_body["age_seconds"] >= 600
