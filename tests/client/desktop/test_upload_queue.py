from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lms_fer_client.capture import CaptureThread
from lms_fer_client.clock import MAX_BACKOFF_SECONDS, Timestamp, compute_backoff
from lms_fer_client.errors import CaptureError
from lms_fer_client.upload_queue import Session, UploadQueue
from tests.client.desktop.mock_server import ACCEPTED_RESPONSE, INTERVAL_SECONDS
from tests.client.desktop.shared_cases import CASES, parametrize_cases
from tests.support.waiting import DEFAULT_TIMEOUT_SECONDS

RETRYABLE_RESPONSES = [
    case["response"] for case in CASES["errors"] if case["error"] == "unreachable"
]


class RecordingUploadQueue(UploadQueue):
    """Records each value of `delivery_error`, which the next request overwrites."""

    def __init__(self, api_client):
        self.delivery_errors = set()
        super().__init__(api_client)

    def handle_upload_result(self, item, error_code):
        with self.condition:
            super().handle_upload_result(item, error_code)
            if self.delivery_error:
                self.delivery_errors.add(self.delivery_error)


@pytest.fixture
def retry_delays(monkeypatch):
    delays = []
    monkeypatch.setattr("lms_fer_client.upload_queue.time", SimpleNamespace(sleep=delays.append))
    return delays


@pytest.fixture
def upload_queue(desktop_api_client, retry_delays):
    return RecordingUploadQueue(desktop_api_client)


def upload_snapshots(upload_queue, snapshot_count, age_seconds=0, clock_jump_seconds=0):
    """Enqueue `snapshot_count` snapshots, and return their session once `upload_queue` drains."""
    session = Session("session-id", interval_seconds=10)
    now = Timestamp.now()
    timestamp = Timestamp(
        now.wall_time - age_seconds - clock_jump_seconds, now.monotonic - age_seconds
    )
    # The lock blocks the upload thread until every snapshot is queued.
    with upload_queue.condition:
        for _ in range(snapshot_count):
            upload_queue.enqueue_snapshot(session, b"image", timestamp)
    assert upload_queue.wait_until_empty(DEFAULT_TIMEOUT_SECONDS)
    return session


@parametrize_cases("uploads")
def test_upload_queue_matches_shared_case(mock_server, upload_queue, retry_delays, case):
    mock_server.responses = list(case["responses"])
    mock_server.analysis_settings = list(case.get("analysis_settings", []))
    session = upload_snapshots(
        upload_queue,
        case["snapshot_count"],
        case.get("age_seconds", 0),
        case.get("clock_jump_seconds", 0),
    )
    assert mock_server.accepted_seqs == case["accepted_seqs"]
    assert upload_queue.dropped_count == case["dropped_count"]
    assert upload_queue.delivery_errors == set(case.get("delivery_errors", []))
    assert session.error_code == case.get("session_error")
    delay_ranges = case.get("delay_ranges", [])
    for delay_seconds, (min_delay_seconds, max_delay_seconds) in zip(
        retry_delays, delay_ranges, strict=True
    ):
        assert min_delay_seconds <= delay_seconds <= max_delay_seconds
    assert len(set(retry_delays)) == len(retry_delays), "the delays have no jitter"


@parametrize_cases("end_reasons")
def test_session_end_has_shared_reason(mock_server, upload_queue, case):
    capture_thread = CaptureThread(upload_queue, activity_id=1, source=None)
    capture_thread.session = Session("session-id", interval_seconds=10)

    def interrupt_session():
        if case["error"] is None:
            capture_thread.stop("paused")
            capture_thread.sleep_unless_stopped(0)
        raise CaptureError(case["error"])

    capture_thread.load_config = interrupt_session
    capture_thread.run_session()
    assert upload_queue.wait_until_empty(DEFAULT_TIMEOUT_SECONDS)
    assert [body.get("reason") for body in mock_server.end_bodies] == [case["reason"]]


def test_session_end_after_suspend_is_dated_at_suspend(mock_server, upload_queue):
    now = Timestamp.now()
    suspend_timestamp = Timestamp(now.wall_time - 7200, now.monotonic)
    session = Session("session-id", interval_seconds=10, last_active_timestamp=suspend_timestamp)
    upload_queue.enqueue_session_end(session, None)
    assert upload_queue.wait_until_empty(DEFAULT_TIMEOUT_SECONDS)
    assert mock_server.end_bodies[0]["age_seconds"] >= 7200


def test_overflow_drops_oldest_snapshots(mock_server, upload_queue):
    snapshot_count = CASES["overflow"]["snapshot_count"]
    dropped_count = CASES["overflow"]["dropped_count"]
    mock_server.responses = [None]
    upload_snapshots(upload_queue, snapshot_count)
    assert mock_server.accepted_seqs == list(range(dropped_count, snapshot_count))
    assert upload_queue.dropped_count == dropped_count


def test_any_sequence_of_retryable_errors_delivers_each_snapshot_once(mock_server, upload_queue):
    @given(st.lists(st.just(ACCEPTED_RESPONSE) | st.sampled_from(RETRYABLE_RESPONSES), max_size=6))
    def check_delivery(responses):
        mock_server.responses = responses
        mock_server.accepted_seqs = []
        upload_snapshots(upload_queue, 3)
        assert mock_server.accepted_seqs == [0, 1, 2]
        assert upload_queue.dropped_count == 0

    check_delivery()


def test_accepted_upload_updates_session_interval(upload_queue):
    assert upload_snapshots(upload_queue, 1).interval_seconds == INTERVAL_SECONDS


def test_backoff_is_capped_for_large_failure_count():
    assert compute_backoff(failure_count=5000, retry_after=0) <= MAX_BACKOFF_SECONDS
