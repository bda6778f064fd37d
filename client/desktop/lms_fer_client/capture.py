"""The capture thread: opens the frame source, schedules snapshots and retries after errors."""

import logging
import math
import threading
import time
from pathlib import Path

from lms_fer_client import clock, devices, frames
from lms_fer_client.analysis import FrameProcessor
from lms_fer_client.api import ApiClient
from lms_fer_client.camera import CameraSource, FrameSource, VideoFileSource
from lms_fer_client.errors import ERROR_MESSAGES, NETWORK_ERRORS, CaptureError
from lms_fer_client.upload_queue import Session, UploadQueue
from lms_fer_ml.images import Frame

POLL_INTERVAL_SECONDS = 0.5
MAX_SCHEDULE_LAG_SECONDS = 1
SUSPEND_THRESHOLD_SECONDS = 30
# The retry deadline, measured from `first_failure_time`, so the camera cannot reopen unexpectedly.
RECOVERY_TIMEOUT_SECONDS = 600
# A camera's first frames are often black while auto-exposure converges.
WARM_UP_INTERVAL_SECONDS = 0.6
MAX_WARM_UP_ATTEMPTS = 5
RECOVERABLE_ERRORS = (
    *("refused", "no_camera", "busy", "camera_lost", "frozen", "woke"),
    *("policy_changed", "analysis_failed", *NETWORK_ERRORS),
)
# The end reason for each error code; any other is "fault". Only no reason counts as an exit.
END_REASONS = {
    **dict.fromkeys(("superseded", "no_consent"), "paused"),
    **dict.fromkeys(("signed_out", "woke", "video_ended")),
}

logger = logging.getLogger(__name__)


class StopRequested(Exception):
    pass


class CaptureThread(threading.Thread):
    """Adds a snapshot from `source` to `upload_queue` at each capture interval.

    Other threads poll `state`: "starting", "capturing", "off" or "waiting". While "waiting", the
    camera is closed until the next retry, and `error_code` identifies the failure.
    """

    def __init__(
        self,
        upload_queue: UploadQueue,
        activity_id: int,
        source: int | Path | None,
        max_snapshots: int | None = None,
    ) -> None:
        super().__init__(daemon=True)
        self.upload_queue = upload_queue
        self.activity_id = activity_id
        self.source = source
        self.max_snapshots = max_snapshots
        self.api_client = upload_queue.api_client
        self.frame_processor = FrameProcessor(self.api_client)
        self.state = "starting"
        self.error_code: str | None = None
        self.info_code: str | None = None
        self.session: Session | None = None
        self.frame_source: FrameSource | None = None
        self.camera_index = source if isinstance(source, int) else None
        self.lighting: str | None = None
        self.frame_shape: tuple[int, ...] = ()
        self.is_monitoring_lighting = False
        self.has_started_session = False
        self.stop_event = threading.Event()
        self.stop_reason: str | None = None
        self.first_failure_time: float | None = None
        self.failure_count = 0

    def stop(self, end_reason: str | None = None) -> None:
        """Release the camera immediately, even if the thread is blocked on a request.

        `end_reason` is "paused" if the learner stays in the activity, or None if they leave it.
        """
        self.stop_reason = end_reason
        self.stop_event.set()
        if frame_source := self.frame_source:
            frame_source.close()

    def get_messages(self) -> list[str]:
        """Return the status messages to display, most severe first."""
        uses_fallback = self.frame_processor.has_failed and self.session
        message_codes = (
            self.error_code or self.upload_queue.delivery_error,
            self.info_code,
            self.lighting,
            "server_fallback" if uses_fallback else None,
        )
        return [ERROR_MESSAGES[code] for code in message_codes if code in ERROR_MESSAGES]

    def run(self) -> None:
        while error := self.run_session():
            self.first_failure_time = self.first_failure_time or clock.get_wall_time()
            self.error_code = error.code
            if error.code not in RECOVERABLE_ERRORS:
                break
            self.state = "waiting"
            delay_seconds = clock.compute_backoff(self.failure_count, error.retry_after)
            self.failure_count += 1
            if self.stop_event.wait(delay_seconds):
                break
            if clock.get_wall_time() - self.first_failure_time > RECOVERY_TIMEOUT_SECONDS:
                break
        self.state = "off"

    def run_session(self) -> CaptureError | None:
        """Capture one session. Return the error that ended it, or None after `stop`."""
        end_reason: str | None = "fault"
        try:
            self.load_config()
            self.run_capture_loop(self.open_frame_source(), self.start_session())
        except StopRequested:
            pass
        except CaptureError as error:
            end_reason = END_REASONS.get(error.code, "fault")
            return None if self.stop_event.is_set() else error
        except Exception:
            logger.exception("Unhandled exception while capturing activity %s", self.activity_id)
            return CaptureError("broken")
        finally:
            self.release_resources(self.stop_reason if self.stop_event.is_set() else end_reason)
        return None

    def sleep_unless_stopped(self, duration_seconds: float) -> None:
        if self.stop_event.wait(duration_seconds):
            raise StopRequested

    def load_config(self) -> None:
        require_consent(self.api_client, self.activity_id)
        config = self.api_client.request_json("GET", "client/")
        if config["analysis"] == "device":
            self.upload_queue.discard_snapshots(lambda item: isinstance(item.body, bytes))
        self.info_code = "loading" if self.frame_processor.needs_model_load(config) else None
        self.frame_processor.apply_config(config)
        self.info_code = None
        # Do not open the camera if `stop` was called during the download.
        self.sleep_unless_stopped(0)

    def open_frame_source(self) -> FrameSource:
        if isinstance(self.source, Path):
            self.frame_source = VideoFileSource(self.source, loop=self.max_snapshots is not None)
        else:
            camera_index = devices.select_camera(self.source)
            self.frame_source = CameraSource(camera_index)
            self.info_code = None if self.camera_index in (None, camera_index) else "camera_changed"
            self.camera_index = camera_index
        self.state = "starting"
        for _ in range(MAX_WARM_UP_ATTEMPTS):
            self.sleep_unless_stopped(WARM_UP_INTERVAL_SECONDS)
            if frames.classify_lighting(self.frame_source.wait_for_frame().pixels) != "covered":
                break
        return self.frame_source

    def start_session(self) -> Session:
        response = self.api_client.request_json(
            "POST", "sessions/", json={"activity": self.activity_id}
        )
        self.session = Session(response["id"], response["interval_seconds"])
        self.state = "capturing"
        self.error_code = None
        self.has_started_session = True
        return self.session

    def run_capture_loop(self, frame_source: FrameSource, session: Session) -> None:
        last_due_time = -math.inf
        last_poll_time = clock.get_wall_time()
        while not (error_code := session.error_code or frame_source.error_code):
            lag_seconds = time.monotonic() - last_due_time - session.interval_seconds
            snapshot_count = self.upload_queue.count_accepted_and_pending()
            is_below_limit = snapshot_count < (self.max_snapshots or math.inf)
            is_due = is_below_limit and lag_seconds >= 0
            needs_frame = is_due or self.is_monitoring_lighting or self.lighting == "covered"
            frame = self.read_frame(frame_source) if needs_frame else None
            # A system suspend must not count as lesson time, so it ends the session.
            if clock.get_wall_time() - last_poll_time > SUSPEND_THRESHOLD_SECONDS:
                raise CaptureError("woke")
            last_poll_time = clock.get_wall_time()
            session.last_active_timestamp = clock.Timestamp.now()
            if frame and is_due:
                timestamp = clock.Timestamp.now()
                # Schedule from the due time, not the capture time, to avoid drift.
                if lag_seconds < MAX_SCHEDULE_LAG_SECONDS:
                    last_due_time += session.interval_seconds
                else:
                    last_due_time = timestamp.monotonic
                body = self.frame_processor.build_upload_body(frame)
                self.upload_queue.enqueue_snapshot(session, body, timestamp)
            if session.accepted_count:
                self.first_failure_time = None
                self.failure_count = 0
            delay_seconds = POLL_INTERVAL_SECONDS
            if is_below_limit:
                delay_seconds = min(
                    delay_seconds, last_due_time + session.interval_seconds - time.monotonic()
                )
            self.sleep_unless_stopped(delay_seconds)
        raise CaptureError(error_code)

    def read_frame(self, frame_source: FrameSource) -> Frame:
        """Return the next frame of `frame_source`, and update `lighting` and `frame_shape`."""
        frame = frame_source.wait_for_frame()
        self.lighting = frames.classify_lighting(frame.pixels)
        self.frame_shape = frame.pixels.shape
        return frame

    def release_resources(self, end_reason: str | None) -> None:
        if self.frame_source:
            self.frame_source.close()
        if self.session:
            self.upload_queue.enqueue_session_end(self.session, end_reason)
        self.frame_source = None
        self.session = None
        self.lighting = None
        self.info_code = None


def require_consent(api_client: ApiClient, activity_id: int) -> None:
    """Raise CaptureError unless the learner has consented in the course of `activity_id`."""
    # `POST sessions/` also checks consent, but it is sent after the camera has been opened.
    for course in api_client.request_json("GET", "courses/"):
        if any(activity["id"] == activity_id for activity in course["activities"]):
            notice = api_client.request_json("GET", f"courses/{course['id']}/consent/")
            if notice["given_at"] is None:
                raise CaptureError("no_consent")
            return
    raise CaptureError("not_found")
