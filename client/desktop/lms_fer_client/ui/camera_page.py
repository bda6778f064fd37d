"""The camera preview, capture controls, camera selector, and framing and lighting check."""

import time
from pathlib import Path

from PySide6.QtCore import QSettings, Signal
from PySide6.QtWidgets import QApplication, QCheckBox, QComboBox, QFormLayout, QVBoxLayout

from lms_fer_client import devices
from lms_fer_client.capture import CaptureThread
from lms_fer_client.ui.preview import CameraPreview
from lms_fer_client.ui.widgets import (
    WARNING_STYLE,
    Page,
    TextLabel,
    create_button,
    create_row_layout,
)
from lms_fer_client.upload_queue import UploadQueue

FRAMING_POLL_SECONDS = 2
# The poll interval while `framing_advice` is "good". The check may run for a whole lesson.
GOOD_FRAMING_POLL_SECONDS = 30
CAMERA_LIST_REFRESH_SECONDS = 3
LIGHTING_MESSAGES = {
    "good": "✓ The light is good.",
    "dark": "It is dark. Turn on a light in front of you.",
    "glare": "There is strong light behind you. Turn away from it.",
    "covered": "No light reaches the camera.",
}
FRAMING_MESSAGES = {
    None: "Looking for your face…",
    "good": "✓ Your face is well placed.",
    "no_face": "No face was seen in the last snapshot. Face the camera.",
    "multiple_faces": "More than one face is in view.",
    "too_far": "Move closer to the camera.",
    "at_edge": "Your face is at the edge. Move it to the middle.",
}


class CameraPage(Page):
    capture_failed = Signal(str)  # The argument is the error code.

    def __init__(
        self, upload_queue: UploadQueue, source: int | Path | None, max_snapshots: int | None
    ) -> None:
        super().__init__()
        self.upload_queue = upload_queue
        self.max_snapshots = max_snapshots
        self.settings = QSettings()
        saved_index = str(self.settings.value("camera", ""))
        self.source = int(saved_index) if source is None and saved_index.isdecimal() else source
        self.activity_id: int | None = None
        self.capture: CaptureThread | None = None
        self.state = "off"
        self.framing_advice: str | None = None
        self.next_framing_poll_time = 0.0
        self.next_camera_list_time = 0.0
        self.restart_allowed_time = 0.0
        self.preview = CameraPreview()
        self.camera_selector = QComboBox()
        self.camera_selector.activated.connect(self.switch_camera)
        self.warning_label = TextLabel(style=WARNING_STYLE)
        self.analysis_location_label = TextLabel()
        self.advice_label = TextLabel()
        self.start_button = create_button("Start camera", self.handle_start_click)
        self.pause_button = create_button("Pause", self.handle_pause_click)
        self.stop_button = create_button("Stop", self.handle_stop_click)
        self.advice_checkbox = QCheckBox("Check framing and light")
        self.advice_checkbox.setChecked(not self.settings.contains("checked"))
        form = QFormLayout()
        form.addRow("Ca&mera", self.camera_selector)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.preview, 1)
        layout.addWidget(self.warning_label)
        layout.addLayout(create_row_layout(self.start_button, self.pause_button, self.stop_button))
        layout.addLayout(form)
        for widget in (self.analysis_location_label, self.advice_checkbox, self.advice_label):
            layout.addWidget(widget)

    @property
    def is_active(self) -> bool:
        return self.state not in ("off", "paused")

    @property
    def can_start(self) -> bool:
        return time.monotonic() >= self.restart_allowed_time

    def handle_start_click(self) -> None:
        if self.can_start:
            self.start_capture()

    def handle_pause_click(self) -> None:
        self.handle_stop_click()
        self.state = "paused"

    def handle_stop_click(self) -> None:
        self.stop_capture()
        # The second click of a double click hits the button or menu item that replaced the first.
        guard_seconds = 2 * QApplication.doubleClickInterval() / 1000
        self.restart_allowed_time = time.monotonic() + guard_seconds

    def start_capture(self) -> None:
        if self.activity_id is not None:
            is_same_activity = self.capture and self.capture.activity_id == self.activity_id
            self.stop_capture("paused" if is_same_activity else None)
            self.capture = CaptureThread(
                self.upload_queue, self.activity_id, self.source, self.max_snapshots
            )
            self.capture.start()
            self.state = "starting"

    def stop_capture(self, end_reason: str | None = "paused") -> None:
        if self.capture:
            self.capture.stop(end_reason)
        self.capture = None
        self.state = "off"
        self.framing_advice = None

    def switch_camera(self) -> None:
        self.source = self.camera_selector.currentData()
        if isinstance(self.source, int):
            self.settings.setValue("camera", self.source)
        if self.is_active:
            self.start_capture()

    def poll_capture(self) -> None:
        """Copy the capture thread's state, and update the widgets if the page is visible."""
        was_active = self.is_active
        if capture := self.capture:
            self.state = capture.state
            capture.is_monitoring_lighting = self.advice_checkbox.isChecked() and self.isVisible()
            if was_active and not self.is_active and capture.error_code:
                self.capture_failed.emit(capture.error_code)
        if self.isVisible():
            self.update_controls()
            self.update_status_labels()
            self.update_advice()
            self.update_camera_list()

    def update_controls(self) -> None:
        frame_source = self.capture.frame_source if self.capture else None
        image = frame_source.latest_image if frame_source else None
        self.preview.set_content(image, self.state, self.advice_checkbox.isChecked())
        self.start_button.setText("Resume" if self.state == "paused" else "Start camera")
        self.start_button.setVisible(self.state in ("off", "paused", "waiting"))
        self.start_button.setEnabled(self.can_start)
        self.pause_button.setVisible(self.state == "capturing")
        self.stop_button.setVisible(self.state != "off")

    def update_status_labels(self) -> None:
        capture = self.capture
        messages = capture.get_messages() if capture else []
        if self.state == "waiting":
            messages.append("Capture starts again by itself, if it can within ten minutes.")
        if dropped_count := self.upload_queue.dropped_count:
            messages.append(
                f"Snapshots that could not be sent, and count as a gap: {dropped_count}"
            )
        self.warning_label.set_text("\n".join(messages))
        session = capture.session if capture else None
        location_text = (
            "analysed on this device. No picture leaves it."
            if capture and capture.frame_processor.tracker
            else "analysed on your school's server."
        )
        self.analysis_location_label.set_text(
            f"A snapshot every {session.interval_seconds} s, {location_text}" if session else ""
        )

    def update_advice(self) -> None:
        capture = self.capture
        session = capture.session if capture else None
        lighting = capture.lighting if capture else None
        if not (capture and session and lighting and self.advice_checkbox.isChecked()):
            self.advice_label.set_text("")
            return
        self.advice_label.set_text(
            f"{LIGHTING_MESSAGES[lighting]}\n{FRAMING_MESSAGES[self.framing_advice]}"
        )
        is_framing_good = self.framing_advice == "good"
        if is_framing_good and lighting == "good" and not self.settings.contains("checked"):
            self.settings.setValue("checked", True)
        if time.monotonic() >= self.next_framing_poll_time and not self.upload_queue.delivery_error:
            delay_seconds = GOOD_FRAMING_POLL_SECONDS if is_framing_good else FRAMING_POLL_SECONDS
            self.next_framing_poll_time = time.monotonic() + delay_seconds
            path = f"sessions/{session.id}/framing/"
            frame_size = dict(zip(("height", "width"), capture.frame_shape, strict=True))
            self.run_in_background(
                lambda: capture.api_client.request_json("GET", path, params=frame_size),
                lambda response: setattr(self, "framing_advice", response["advice"]),
            )

    def update_camera_list(self) -> None:
        selector = self.camera_selector
        if time.monotonic() < self.next_camera_list_time or selector.view().isVisible():
            return
        self.next_camera_list_time = time.monotonic() + CAMERA_LIST_REFRESH_SECONDS
        selector.clear()
        if isinstance(self.source, Path):
            selector.addItem(self.source.name, self.source)
        active_source = self.capture.camera_index if self.capture else self.source
        for camera_index, camera_name in devices.list_cameras().items():
            selector.addItem(camera_name, camera_index)
            if camera_index == active_source:
                selector.setCurrentIndex(selector.count() - 1)
