"""A GUI scenario for the desktop client: python -m tests.e2e.desktop_scenario DEMO_DIRECTORY VIDEO.

It runs in a subprocess, because Qt aborts the process when its X display closes.
"""

import sys
import time
from pathlib import Path
from unittest import mock

import keyring
from keyring.backend import KeyringBackend
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QMessageBox, QPushButton

from lms_fer_client import cli
from lms_fer_client.errors import ERROR_MESSAGES, CaptureError
from lms_fer_client.pairing import KEYRING_SERVICE
from lms_fer_client.ui.camera_page import FRAMING_MESSAGES
from lms_fer_client.ui.main_window import MainWindow, create_application
from tests.support.processes import DemoClient
from tests.support.waiting import wait_until


class InMemoryKeyring(KeyringBackend):
    priority = 1
    passwords = {}

    def get_password(self, service, username):
        return self.passwords.get(username)

    def set_password(self, service, username, password):
        self.passwords[username] = password

    def delete_password(self, service, username):
        del self.passwords[username]


def process_events(delay_seconds):
    time.sleep(delay_seconds)
    QApplication.processEvents()


def wait_for_widget(window, widget_class, text):
    def find_visible_widgets():
        widgets = window.findChildren(widget_class)
        return [
            widget
            for widget in widgets
            if widget.isVisible() and widget.isEnabled() and text in widget.text()
        ]

    return wait_until(find_visible_widgets, sleep=process_events)[0]


def wait_for_tray_tooltip(window, text):
    wait_until(lambda: text in window.tray_icon.toolTip(), sleep=process_events)


def click_button(window, text):
    QTest.mouseClick(wait_for_widget(window, QPushButton, text), Qt.MouseButton.LeftButton)


def open_window(video_path):
    window = MainWindow(cli.parse_arguments(["--source", video_path]))
    window.show()
    return window


def check_pairing(window, demo):
    QTest.keyClicks(window.page.url_input, "http://school.test")
    click_button(window, "Get a code")
    wait_for_widget(window, QLabel, ERROR_MESSAGES["insecure"])
    window.page.url_input.setText(demo.url)
    click_button(window, "Get a code")
    pairing_code = wait_until(window.page.code_label.text, sleep=process_events)
    demo.submit_form("learner", "account/pair/confirm/", code=pairing_code)
    wait_for_widget(window, QLabel, "May this course use your camera?")
    assert keyring.get_password(KEYRING_SERVICE, demo.url).startswith("lmsfer_")


def check_consent_and_capture(window, demo):
    assert "No picture ever leaves your device" in window.page.notice_view.toPlainText()
    click_button(window, "Accept")
    click_button(window, "Start camera")
    wait_for_widget(window, QLabel, "No picture leaves it")
    wait_for_widget(window, QLabel, FRAMING_MESSAGES["good"])
    assert "Capturing" in window.tray_icon.toolTip()
    assert demo.get_observations()[0]["on_device"]


def check_activity_change(window, demo):
    QTest.keyClick(window.page.activity_selector, Qt.Key.Key_Down)
    wait_until(
        lambda: (
            [bool(rows) for rows in demo.get_observations_by_session("learner")] == [True, True]
        ),
        sleep=process_events,
    )


def check_pause_and_resume(window):
    frame_source = window.page.camera_page.capture.frame_source
    # A double click: the second click hits the control that replaced "Pause".
    window.tray_icon.menu_actions["Pause"].trigger()
    window.tray_icon.menu_actions["Resume"].trigger()
    window.page.camera_page.start_button.click()
    assert window.page.camera_page.capture is None
    wait_for_tray_tooltip(window, "Paused")
    wait_until(lambda: not frame_source.device.isOpened(), sleep=process_events)
    click_button(window, "Resume")
    wait_for_tray_tooltip(window, "Capturing")


def check_quit_warning(window):
    upload_queue = window.page.camera_page.upload_queue
    with (
        mock.patch.object(upload_queue, "send_item", side_effect=CaptureError("unreachable")),
        mock.patch.object(QMessageBox, "question", return_value=QMessageBox.No) as ask_question,
    ):
        wait_for_widget(window, QLabel, ERROR_MESSAGES["offline"])
        assert not window.request_quit()
    assert "they are lost" in ask_question.call_args.args[2]


def check_consent_withdrawal(window, demo):
    demo.request_api("learner", "DELETE", f"courses/{demo.metadata['course']}/consent/")
    wait_for_widget(window, QLabel, ERROR_MESSAGES["no_consent"])
    wait_for_widget(window, QPushButton, "Accept")


def check_saved_token_and_unpairing(window, demo):
    wait_for_widget(window, QLabel, "Demo learner")
    click_button(window, "Unpair")
    wait_for_widget(window, QLabel, "Pair this computer")
    assert keyring.get_password(KEYRING_SERVICE, demo.url) is None


def run_scenario(demo, video_path):
    window = open_window(video_path)
    check_pairing(window, demo)
    check_consent_and_capture(window, demo)
    check_activity_change(window, demo)
    check_pause_and_resume(window)
    check_quit_warning(window)
    check_consent_withdrawal(window, demo)
    window.hide()
    check_saved_token_and_unpairing(open_window(video_path), demo)


if __name__ == "__main__":
    keyring.set_keyring(InMemoryKeyring())
    app = create_application()
    run_scenario(DemoClient(Path(sys.argv[1])), sys.argv[2])
