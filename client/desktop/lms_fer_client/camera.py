"""Camera and video file sources, read continuously because drivers buffer stale frames."""

import threading
import time
from pathlib import Path

import cv2
import numpy as np

from lms_fer_client import devices, frames
from lms_fer_client.errors import CaptureError
from lms_fer_ml.images import Frame

CAMERA_CONSTRAINTS = {
    cv2.CAP_PROP_FRAME_WIDTH: 640,
    cv2.CAP_PROP_FRAME_HEIGHT: 480,
    cv2.CAP_PROP_FPS: 15,
}
FRAME_TIMEOUT_SECONDS = 3
CLOSE_TIMEOUT_SECONDS = 1
DEFAULT_FPS = 25
MIN_FPS = 0.5
MAX_FPS = 240

cv2.setNumThreads(1)
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class FrameSource:
    def __init__(self, device: cv2.VideoCapture) -> None:
        self.device = device
        self.latest_image: np.ndarray | None = None  # In BGR channel order.
        self.error_code: str | None = None  # Set when the source fails or is closed.
        self.image_available = threading.Condition()
        self.reader_thread = threading.Thread(target=self.run_read_loop, daemon=True)
        self.reader_thread.start()

    def read_image(self) -> np.ndarray | None:
        """Return the next BGR image, or None if it duplicates the previous one."""
        raise NotImplementedError

    def run_read_loop(self) -> None:
        try:
            while not self.error_code:
                if (image := self.read_image()) is not None:
                    with self.image_available:
                        self.latest_image = image
                        self.image_available.notify_all()
        except CaptureError as error:
            self.error_code = error.code
        finally:
            self.device.release()
            with self.image_available:
                self.latest_image = None
                self.error_code = self.error_code or "camera_lost"
                self.image_available.notify_all()

    def wait_for_frame(self) -> Frame:
        """Return a frame read after this call. Raise CaptureError on a timeout or device error."""
        with self.image_available:
            is_new = not self.error_code and self.image_available.wait(FRAME_TIMEOUT_SECONDS)
            image = self.latest_image
        if self.error_code or not is_new or image is None:
            raise CaptureError(self.error_code or "frozen")
        return frames.convert_to_frame(image)

    def close(self) -> None:
        self.error_code = self.error_code or "camera_lost"
        # CLOSE_TIMEOUT_SECONDS bounds how long a hung driver can block the UI thread.
        self.reader_thread.join(CLOSE_TIMEOUT_SECONDS)


class CameraSource(FrameSource):
    def __init__(self, camera_index: int) -> None:
        device = cv2.VideoCapture(camera_index)
        if not device.isOpened():
            raise CaptureError(devices.diagnose_open_failure(camera_index))
        for property_id, value in CAMERA_CONSTRAINTS.items():
            device.set(property_id, value)
        super().__init__(device)

    def read_image(self) -> np.ndarray | None:
        is_read_successful, image = self.device.read()
        if not is_read_successful:
            # A camera in use by another process may open, and then fail on the first read.
            raise CaptureError("busy" if self.latest_image is None else "camera_lost")
        # A frozen driver repeats its last image. Sensor noise makes live images differ, unless
        # they are black.
        is_duplicate = self.latest_image is not None and np.array_equal(image, self.latest_image)
        if is_duplicate and frames.classify_lighting(image[::8, ::8]) != "covered":
            return None
        return image


class VideoFileSource(FrameSource):
    """Reads the video file at `path` at its native frame rate, restarting if `loop` is True."""

    def __init__(self, path: Path, loop: bool) -> None:
        self.path = path
        self.loop = loop
        device = self.open_file()
        fps = device.get(cv2.CAP_PROP_FPS)
        self.frame_period_seconds = 1 / (fps if MIN_FPS <= fps <= MAX_FPS else DEFAULT_FPS)
        self.next_frame_time = time.monotonic()
        super().__init__(device)

    def open_file(self) -> cv2.VideoCapture:
        # Require a regular file, because OpenCV would also open a URL.
        if self.path.is_file() and (device := cv2.VideoCapture(self.path.resolve())).isOpened():
            return device
        raise CaptureError("bad_video")

    def read_image(self) -> np.ndarray:
        self.next_frame_time += self.frame_period_seconds
        time.sleep(max(0, self.next_frame_time - time.monotonic()))
        is_read_successful, image = self.device.read()
        if not is_read_successful and self.loop:
            self.device = self.open_file()
            is_read_successful, image = self.device.read()
        if not is_read_successful:
            raise CaptureError("bad_video" if self.latest_image is None else "video_ended")
        return image
