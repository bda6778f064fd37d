"""Tests the desktop client against a real server, with simulated cameras."""

import os
import subprocess
import sys
import sysconfig
import time
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
import pytest

from lms_fer_client import camera, capture, cli, clock, devices
from lms_fer_client.api import ApiClient
from lms_fer_client.errors import ERROR_MESSAGES
from lms_fer_client.upload_queue import UploadQueue
from lms_fer_ml.face import tracker
from tests.support import face_images
from tests.support.processes import find_executable, find_free_port
from tests.support.waiting import wait_until

REPOSITORY_ROOT = Path(__file__).parents[2]
FACE_IMAGE = np.asarray(face_images.build_face_frame())[:, :, ::-1].copy()
CLOCK_SKEW_SECONDS = -3e8
ISOLATED_CLIENT_SCRIPT = """
import sys
sys.modules.update(django=None, torch=None, PySide6=None)
from lms_fer_client.cli import main
sys.exit(main())
"""


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "a lesson.avi"
    return face_images.write_video(path, *[face_images.build_face_frame()] * 60, fps=2)


def build_arguments(demo, source):
    return [
        *("--server", demo.url, "--token", demo.metadata["tokens"]["learner"]),
        *("--activity", str(demo.metadata["activity"]), "--source", str(source)),
        *("--headless", "--count", "2"),
    ]


def test_client_wheel_analyzes_video_without_django_or_torch(demo_server, video_path, tmp_path):
    build_command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    project_directory = REPOSITORY_ROOT / "client" / "desktop"
    subprocess.run(build_command, cwd=project_directory, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    metadata = next(tmp_path.glob("*.dist-info/METADATA")).read_text().lower()
    assert "django" not in metadata
    assert "torch" not in metadata

    demo_server.set_policy("device")
    # -S skips the editable install, so that only the wheel's modules can be imported.
    command = [sys.executable, "-S", "-c", ISOLATED_CLIENT_SCRIPT]
    command += build_arguments(demo_server, video_path)
    env = {**os.environ, "PYTHONPATH": sysconfig.get_path("purelib")}
    subprocess.run(command, cwd=tmp_path, env=env, check=True, timeout=90)
    (session,) = demo_server.request_api("learner", "GET", "me/export/").json()["sessions"]
    assert session["ended_at"]
    results = [(row["expression"], row["on_device"]) for row in session["observations"]]
    assert results == [("happiness", True)] * 2


def test_gui_completes_scenario_from_pairing_to_unpairing(demo_server, video_path):
    demo_server.set_policy("device")
    demo_server.request_api("learner", "DELETE", "me/data/")
    command = [
        sys.executable,
        "-m",
        "tests.e2e.desktop_scenario",
        demo_server.data_directory,
        video_path,
    ]
    env = {**os.environ, "QT_QPA_PLATFORM": "xcb"}
    subprocess.run(
        [find_executable("xvfb-run"), "-a", *command],
        cwd=REPOSITORY_ROOT,
        env=env,
        check=True,
        timeout=180,
    )


@pytest.mark.parametrize(
    ("build_override", "error_code"),
    [
        (lambda demo: ["--token", "lmsfer_expired"], "signed_out"),
        (lambda demo: ["--token", demo.metadata["tokens"]["new_learner"]], "no_consent"),
        (lambda demo: ["--token", demo.metadata["tokens"]["instructor"]], "not_found"),
        (lambda demo: ["--activity", "999999"], "not_found"),
        (lambda demo: ["--source", __file__], "bad_video"),
        (lambda demo: ["--source", demo.url], "bad_video"),
        (lambda demo: ["--server", f"http://127.0.0.1:{find_free_port()}"], "unreachable"),
        (lambda demo: ["--server", "http://school.test"], "insecure"),
    ],
)
def test_invalid_argument_exits_with_error_message(
    shared_demo, video_path, build_override, error_code
):
    shared_demo.request_api("learner", "POST", f"courses/{shared_demo.metadata['course']}/consent/")
    with pytest.raises(SystemExit) as exc_info:
        cli.main([*build_arguments(shared_demo, video_path), *build_override(shared_demo)])
    assert exc_info.value.code == f"lms-fer-client: {ERROR_MESSAGES[error_code]}"


class FakeWebcam:
    """Replaces cv2.VideoCapture. `mode` is "face", "black", "frozen" or "busy"."""

    FRAME_PERIOD_SECONDS = 0.04
    INITIAL_BLACK_FRAME_COUNT = capture.MAX_WARM_UP_ATTEMPTS - 1

    def __init__(self):
        self.mode = "face"
        self.connected_cameras = {0: "Built in"}
        self.open_handle_count = 0
        self.camera_index = None
        self.frame_count = 0
        self.rng = np.random.default_rng(0)

    def open_device(self, camera_index):
        self.camera_index = camera_index
        self.frame_count = 0
        self.open_handle_count += self.isOpened()
        return self

    def isOpened(self):
        return self.camera_index in self.connected_cameras and self.mode != "busy"

    def set(self, property_id, value):
        pass

    def read(self):
        time.sleep(self.FRAME_PERIOD_SECONDS)  # A real driver blocks until the next frame.
        self.frame_count += 1
        if self.mode == "black" or self.frame_count <= self.INITIAL_BLACK_FRAME_COUNT:
            return self.isOpened(), np.zeros_like(FACE_IMAGE)
        image = FACE_IMAGE.copy()
        image[0, :8] = 0 if self.mode == "frozen" else self.rng.integers(256, size=(8, 3))
        return self.isOpened(), image

    def release(self):
        self.open_handle_count -= 1


@pytest.fixture
def webcam(monkeypatch):
    webcam = FakeWebcam()
    monkeypatch.setattr(cv2, "VideoCapture", webcam.open_device)
    monkeypatch.setattr(devices, "list_cameras", lambda: dict(webcam.connected_cameras))
    monkeypatch.setattr(devices.os, "access", lambda path, mode: True)
    monkeypatch.setattr(camera, "FRAME_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(capture, "WARM_UP_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(clock, "MAX_BACKOFF_SECONDS", 0.8)
    return webcam


@pytest.fixture
def capture_thread(demo_server, webcam):
    upload_queue = UploadQueue(
        ApiClient(demo_server.url, demo_server.metadata["tokens"]["learner"])
    )
    capture_thread = capture.CaptureThread(upload_queue, demo_server.metadata["activity"], source=0)
    yield capture_thread
    capture_thread.stop()
    capture_thread.join()
    assert webcam.open_handle_count == 0


def wait_for_message(capture_thread, code):
    wait_until(lambda: ERROR_MESSAGES[code] in capture_thread.get_messages())


def test_capture_recovers_from_each_camera_error(demo_server, webcam, capture_thread):
    webcam.connected_cameras = {}
    capture_thread.start()
    wait_for_message(capture_thread, "no_camera")
    webcam.mode = "busy"
    webcam.connected_cameras = {0: "Built in", 2: "USB"}
    wait_for_message(capture_thread, "busy")
    webcam.mode = "face"
    first_observation = wait_until(demo_server.get_observations)[0]
    assert first_observation["expression"] == "happiness"
    assert first_observation["on_device"] is False

    del webcam.connected_cameras[0]
    wait_for_message(capture_thread, "camera_changed")
    webcam.mode = "black"
    wait_for_message(capture_thread, "covered")
    webcam.mode = "frozen"
    wait_for_message(capture_thread, "frozen")
    webcam.mode = "face"
    wait_until(lambda: capture_thread.state == "capturing" and capture_thread.lighting == "good")


def test_suspend_with_clock_skew_starts_new_session_with_correct_timestamps(
    demo_server, capture_thread, monkeypatch
):
    start_time = datetime.now(UTC)
    monkeypatch.setattr(clock, "get_wall_time", lambda: time.time() + CLOCK_SKEW_SECONDS)
    capture_thread.start()
    wait_until(demo_server.get_observations)
    monkeypatch.setattr(clock, "get_wall_time", lambda: time.time() + CLOCK_SKEW_SECONDS + 8 * 3600)
    wait_until(
        lambda: (
            [bool(rows) for rows in demo_server.get_observations_by_session("learner")]
            == [True, True]
        )
    )
    for row in demo_server.get_observations():
        assert start_time <= datetime.fromisoformat(row["captured_at"]) <= datetime.now(UTC)


def test_consent_withdrawal_stops_capture(demo_server, capture_thread):
    capture_thread.start()
    wait_until(demo_server.get_observations)
    demo_server.request_api(
        "learner", "DELETE", f"courses/{demo_server.metadata['course']}/consent/"
    )
    wait_until(lambda: not capture_thread.is_alive())
    assert capture_thread.state == "off"
    assert capture_thread.error_code == "no_consent"


def test_model_load_failure_falls_back_to_server_only_if_policy_allows(
    demo_server, capture_thread, monkeypatch
):
    def raise_load_error(*arguments):
        raise RuntimeError("unsupported processor")

    def record_status(response, **options):
        status_codes.append(response.status_code)

    status_codes = []
    monkeypatch.setattr(tracker, "create_inference_session", raise_load_error)
    demo_server.set_policy("prefer_device")
    capture_thread.start()
    wait_for_message(capture_thread, "server_fallback")
    image_permission = capture_thread.upload_queue.image_permission
    wait_until(lambda: demo_server.get_observations() and image_permission.is_streaming)
    capture_thread.api_client.http_session.hooks["response"].append(record_status)
    # The lock blocks uploads, so that none is in flight while the policy changes.
    with capture_thread.upload_queue.condition:
        demo_server.set_policy("device")
        wait_until(lambda: not image_permission.is_streaming)
        status_codes.clear()
    wait_for_message(capture_thread, "cannot_analyse")
    assert status_codes
    assert 403 not in status_codes, "the server received an image and refused it"
