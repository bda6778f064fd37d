"""Widgets and layout helpers shared by the pages."""

import threading
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QLabel, QPushButton, QWidget

from lms_fer_client.errors import CaptureError

WARNING_STYLE = "background: #fff0e6; color: #1a2230; padding: 8px; border-radius: 6px"


class TextLabel(QLabel):
    """A label that is hidden while empty, and never interprets its text as HTML."""

    def __init__(self, text: str = "", style: str = "") -> None:
        super().__init__(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.setStyleSheet(style)
        if not text:
            self.hide()

    def set_text(self, text: str) -> None:
        self.setText(text)
        self.setVisible(bool(text))


def create_button(text: str, on_click: Callable[[], object]) -> QPushButton:
    button = QPushButton(text)
    button.clicked.connect(lambda: on_click())
    return button


def create_row_layout(*widgets: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    layout.addStretch()
    return layout


class Page(QWidget):
    error_occurred = Signal(CaptureError)
    _task_finished = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._task_finished.connect(self._invoke_callback)

    def run_in_background(self, task: Callable[[], Any], callback: Callable[[Any], object]) -> None:
        """Run `task` on a worker thread, then pass its result to `callback` on the UI thread.

        If `task` raises CaptureError, emit `error_occurred` instead.
        """

        def run_task() -> None:
            try:
                self._task_finished.emit(callback, [task()])
            except CaptureError as error:
                self.error_occurred.emit(error)

        threading.Thread(target=run_task, daemon=True).start()

    def _invoke_callback(self, callback: Callable[[Any], object], arguments: list[Any]) -> None:
        callback(*arguments)
