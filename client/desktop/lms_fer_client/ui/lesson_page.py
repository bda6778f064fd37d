"""Course and activity selection, and the consent form. The camera page requires consent."""

from argparse import Namespace
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QTextBrowser, QVBoxLayout

from lms_fer_client import pairing
from lms_fer_client.api import ApiClient
from lms_fer_client.errors import CaptureError
from lms_fer_client.ui.camera_page import CameraPage
from lms_fer_client.ui.widgets import Page, TextLabel, create_button, create_row_layout
from lms_fer_client.upload_queue import UploadQueue

NOTICE_STYLE = "dt { font-weight: bold; margin-top: 8px } dd { margin-left: 0 }"
CONSENT_ERRORS = ("no_consent", "notice_changed")


class LessonPage(Page):
    unpaired = Signal()

    def __init__(self, api_client: ApiClient, options: Namespace) -> None:
        super().__init__()
        self.api_client = api_client
        self.requested_activity_id = options.activity
        self.courses: list[dict[str, Any]] = []
        self.notice_version: int | None = None
        self.camera_page = CameraPage(UploadQueue(api_client), options.source, options.count)
        self.camera_page.capture_failed.connect(self.handle_capture_failure)
        self.error_occurred.connect(self.handle_consent_error)
        self.account_label = TextLabel("Connecting…")
        self.course_selector = QComboBox()
        self.course_selector.activated.connect(self.open_course)
        self.activity_selector = QComboBox()
        self.activity_selector.activated.connect(self.open_activity)
        self.heading_label = TextLabel(style="font-size: 16px; font-weight: bold")
        self.notice_view = QTextBrowser()
        self.notice_view.document().setDefaultStyleSheet(NOTICE_STYLE)
        self.accept_button = create_button("Accept", self.grant_consent)
        self.decline_button = create_button("Decline", self.withdraw_consent)
        self.withdraw_button = create_button("Withdraw consent", self.withdraw_consent)
        self.reload_button = create_button("Reload", self.load_courses)
        self.unpair_button = create_button("Unpair", self.unpair_device)
        self.build_layout()
        self.update_view()

    def build_layout(self) -> None:
        form = QFormLayout()
        selectors = {"&Course": self.course_selector, "&Activity": self.activity_selector}
        for label, selector in selectors.items():
            selector.setMinimumWidth(200)
            form.addRow(label, selector)
        layout = QVBoxLayout(self)
        layout.addLayout(form)
        layout.addWidget(self.heading_label)
        layout.addWidget(self.notice_view, 100)
        layout.addLayout(create_row_layout(self.accept_button, self.decline_button))
        layout.addWidget(self.camera_page, 100)
        layout.addStretch(1)
        layout.addWidget(self.account_label)
        layout.addLayout(
            create_row_layout(self.withdraw_button, self.reload_button, self.unpair_button)
        )

    def update_view(
        self, heading: str = "", show_consent_form: bool = False, has_consent: bool = False
    ) -> None:
        """Show the consent form if `show_consent_form`; stop capture unless `has_consent`."""
        self.heading_label.set_text(heading)
        for widget in (self.notice_view, self.accept_button, self.decline_button):
            widget.setVisible(show_consent_form)
        self.camera_page.setVisible(has_consent)
        self.withdraw_button.setVisible(has_consent)
        self.reload_button.setVisible(not has_consent)
        self.camera_page.activity_id = self.activity_selector.currentData() if has_consent else None
        if not has_consent:
            self.camera_page.stop_capture()

    def load_courses(self) -> None:
        self.run_in_background(
            lambda: [self.api_client.request_json("GET", path) for path in ("client/", "courses/")],
            lambda responses: self.show_courses(*responses),
        )

    def show_courses(self, config: dict[str, Any], courses: list[dict[str, Any]]) -> None:
        self.account_label.set_text(f"{config['name']}, at {self.api_client.url}")
        self.courses = [course for course in courses if not course["is_archived"]]
        self.course_selector.clear()
        for course in self.courses:
            self.course_selector.addItem(course["title"], course["id"])
            if self.requested_activity_id in [activity["id"] for activity in course["activities"]]:
                self.course_selector.setCurrentIndex(self.course_selector.count() - 1)
        self.open_course()

    def open_course(self) -> None:
        selector = self.activity_selector
        selector.clear()
        self.update_view("" if self.courses else "You are not a learner in any course.")
        if not self.courses:
            return
        for activity in self.courses[self.course_selector.currentIndex()]["activities"]:
            if not activity["is_archived"]:
                selector.addItem(activity["title"], activity["id"])
        selector.setCurrentIndex(max(0, selector.findData(self.requested_activity_id)))
        if self.requested_activity_id and selector.currentData() != self.requested_activity_id:
            self.requested_activity_id = None
            self.error_occurred.emit(CaptureError("not_found"))
        self.load_notice()

    def open_activity(self) -> None:
        self.requested_activity_id = None
        activity_id = self.activity_selector.currentData()
        if self.camera_page.activity_id not in (None, activity_id):
            self.camera_page.activity_id = activity_id
            if self.camera_page.is_active:
                self.camera_page.start_capture()

    def get_consent_path(self) -> str:
        return f"courses/{self.course_selector.currentData()}/consent/"

    def load_notice(self) -> None:
        path = self.get_consent_path()
        self.run_in_background(
            lambda: self.api_client.request_json("GET", path),
            # Ignore the response if another course was selected during the request.
            lambda notice: self.show_notice(notice) if path == self.get_consent_path() else None,
        )

    def show_notice(self, notice: dict[str, Any]) -> None:
        self.notice_version = notice["version"]
        self.notice_view.setHtml(notice["html"])
        if notice["given_at"] is None:
            self.update_view("May this course use your camera?", show_consent_form=True)
            return
        heading = "" if self.activity_selector.count() else "This course has no activity yet."
        self.update_view(heading, has_consent=True)
        if self.requested_activity_id:
            self.requested_activity_id = None
            self.camera_page.start_capture()

    def grant_consent(self) -> None:
        path = self.get_consent_path()
        body = {"version": self.notice_version}
        self.run_in_background(
            lambda: self.api_client.request_json("POST", path, json=body),
            lambda _: self.load_notice(),
        )

    def withdraw_consent(self) -> None:
        path = self.get_consent_path()
        self.camera_page.stop_capture()
        self.camera_page.upload_queue.discard_snapshots(lambda item: True, count_as_dropped=False)
        self.run_in_background(
            lambda: self.api_client.request_json("DELETE", path),
            lambda _: self.update_view("Nothing will be captured in this course."),
        )

    def unpair_device(self) -> None:
        self.camera_page.stop_capture()
        self.run_in_background(
            lambda: pairing.revoke_token(self.api_client), lambda _: self.unpaired.emit()
        )

    def handle_capture_failure(self, error_code: str) -> None:
        # These errors hide the camera page, so the main window must display their message.
        if error_code in ("signed_out", *CONSENT_ERRORS):
            self.error_occurred.emit(CaptureError(error_code))

    def handle_consent_error(self, error: CaptureError) -> None:
        if error.code in CONSENT_ERRORS:
            self.load_notice()
