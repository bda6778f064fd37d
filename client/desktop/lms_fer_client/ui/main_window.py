"""The main window, which shows the pairing page or the lesson page."""

import signal
from argparse import Namespace
from collections.abc import Callable

from PySide6.QtCore import QSettings, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import (
    QApplication,
    QMessageBox,
    QPushButton,
    QSystemTrayIcon,
    QVBoxLayout,
    QWidget,
)

from lms_fer_client import pairing, saved_sessions
from lms_fer_client.api import ApiClient
from lms_fer_client.errors import ERROR_MESSAGES, CaptureError
from lms_fer_client.ui.camera_page import CameraPage
from lms_fer_client.ui.lesson_page import LessonPage
from lms_fer_client.ui.pairing_page import PairingPage
from lms_fer_client.ui.tray import TrayIcon, create_state_icon
from lms_fer_client.ui.widgets import WARNING_STYLE, Page, TextLabel

REFRESH_INTERVAL_MS = 100
SHUTDOWN_TIMEOUT_SECONDS = 3


class MainWindow(QWidget):
    def __init__(self, options: Namespace) -> None:
        super().__init__(windowTitle="lms-fer")
        self.options = options
        self.settings = QSettings()
        self.page: Page = Page()
        self.warning_label = TextLabel(style=WARNING_STYLE)
        self.main_layout = QVBoxLayout(self)
        self.main_layout.addWidget(self.warning_label)
        self.tray_icon = TrayIcon(
            {
                "Show": self.showNormal,
                "Resume": lambda: self.apply_to_camera_page(CameraPage.handle_start_click),
                "Pause": lambda: self.apply_to_camera_page(CameraPage.handle_pause_click),
                "Stop": lambda: self.apply_to_camera_page(CameraPage.handle_stop_click),
                "Quit": self.request_quit,
            }
        )
        self.refresh_timer = QTimer(self, interval=REFRESH_INTERVAL_MS)
        self.refresh_timer.timeout.connect(lambda: self.apply_to_camera_page(self.refresh_state))
        self.refresh_timer.start()
        self.setWindowIcon(create_state_icon("off"))
        self.resize(460, 660)
        server_url = options.server or str(self.settings.value("server", ""))
        api_client = ApiClient(server_url, options.token) if server_url else None
        if api_client:
            api_client.token = api_client.token or pairing.load_token(api_client)
        if api_client and api_client.token:
            self.show_lesson_page(api_client)
        else:
            self.show_pairing_page(server_url)

    def show_page(self, page: Page) -> None:
        self.apply_to_camera_page(CameraPage.stop_capture)
        self.page.hide()
        self.page = page
        self.main_layout.addWidget(page, 1)
        self.tray_icon.set_state("off")
        page.error_occurred.connect(self.handle_error)
        for button in page.findChildren(QPushButton):
            button.pressed.connect(lambda: self.warning_label.set_text(""))

    def show_pairing_page(self, server_url: str) -> None:
        page = PairingPage(server_url)
        page.paired.connect(self.complete_pairing)
        self.show_page(page)

    def complete_pairing(self, api_client: ApiClient, token: str) -> None:
        self.settings.setValue("server", api_client.url)
        is_saved = pairing.save_token(api_client, token)
        self.warning_label.set_text("" if is_saved else ERROR_MESSAGES["no_keyring"])
        self.show_lesson_page(api_client)

    def show_lesson_page(self, api_client: ApiClient) -> None:
        page = LessonPage(api_client, self.options)
        saved_sessions.restore_session_ends(page.camera_page.upload_queue)
        page.unpaired.connect(lambda: self.show_pairing_page(api_client.url))
        self.show_page(page)
        page.load_courses()

    def handle_error(self, error: CaptureError) -> None:
        self.warning_label.set_text(str(error))
        if error.code == "signed_out" and isinstance(self.page, LessonPage):
            pairing.delete_token(self.page.api_client)
            self.show_pairing_page(self.page.api_client.url)

    def apply_to_camera_page(self, action: Callable[[CameraPage], None]) -> None:
        """Call `action` with the camera page. Do nothing while the pairing page is shown."""
        if isinstance(self.page, LessonPage):
            action(self.page.camera_page)

    def refresh_state(self, camera_page: CameraPage) -> None:
        was_active = camera_page.is_active
        camera_page.poll_capture()
        self.tray_icon.set_state(camera_page.state)
        if was_active and not camera_page.is_active:
            self.show()  # An error stopped capture, and only the window displays its message.
        max_snapshots = camera_page.max_snapshots
        if max_snapshots and camera_page.upload_queue.accepted_count >= max_snapshots:
            QApplication.exit()

    def request_quit(self) -> bool:
        """Quit and return True, unless snapshots are queued in an outage and the user cancels."""
        if isinstance(self.page, LessonPage):
            upload_queue = self.page.camera_page.upload_queue
            pending_count = upload_queue.count_pending_snapshots()
            if pending_count > 1 or (pending_count and upload_queue.delivery_error):
                question = (
                    f"Snapshots that have not been sent yet: {pending_count}. "
                    "If you quit now, they are lost and count as a gap. Quit anyway?"
                )
                buttons = QMessageBox.StandardButton
                answer = QMessageBox.question(self, "lms-fer", question, defaultButton=buttons.No)
                if answer != buttons.Yes:
                    return False
        QApplication.exit()
        return True

    def closeEvent(self, event: QCloseEvent) -> None:
        # Capture may continue with the window closed only if a tray icon indicates it.
        if self.tray_icon.state == "off" or not QSystemTrayIcon.isSystemTrayAvailable():
            event.setAccepted(self.request_quit())


def shut_down_capture(camera_page: CameraPage) -> None:
    """Stop `camera_page`'s capture; wait for the capture thread, then for pending uploads.

    Each wait times out after SHUTDOWN_TIMEOUT_SECONDS.
    """
    capture_thread = camera_page.capture
    camera_page.stop_capture(end_reason=None)
    if capture_thread:
        capture_thread.join(SHUTDOWN_TIMEOUT_SECONDS)
    camera_page.upload_queue.wait_until_empty(SHUTDOWN_TIMEOUT_SECONDS)
    saved_sessions.save_session_ends(camera_page.upload_queue)


def create_application() -> QApplication:
    app = QApplication(["lms-fer-client"])
    app.setOrganizationName("lms-fer")
    app.setQuitOnLastWindowClosed(False)
    return app


def run_client(options: Namespace) -> None:
    app = create_application()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: app.exit())
    window = MainWindow(options)
    window.show()
    app.exec()
    window.hide()
    window.apply_to_camera_page(shut_down_capture)
