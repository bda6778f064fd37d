"""The page that prompts for the server URL and displays the pairing code."""

import threading

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFormLayout, QLineEdit, QVBoxLayout

from lms_fer_client import pairing
from lms_fer_client.api import ApiClient
from lms_fer_client.errors import CaptureError
from lms_fer_client.ui.widgets import Page, TextLabel, create_button, create_row_layout


class PairingPage(Page):
    paired = Signal(ApiClient, str)

    def __init__(self, server_url: str) -> None:
        super().__init__()
        self.cancel_event = threading.Event()
        self.confirmation_url = ""
        self.url_input = QLineEdit(server_url, placeholderText="https://fer.example.edu")
        self.url_input.returnPressed.connect(self.start_pairing)
        self.start_button = create_button("Get a code", self.start_pairing)
        self.instructions_label = TextLabel()
        self.code_label = TextLabel(style="font: bold 32px monospace; padding: 12px")
        self.code_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.code_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.open_button = create_button(
            "Open the page", lambda: QDesktopServices.openUrl(QUrl(self.confirmation_url))
        )
        form = QFormLayout()
        form.addRow("Your school's &address", self.url_input)
        layout = QVBoxLayout(self)
        layout.addWidget(TextLabel("Pair this computer", "font-size: 18px; font-weight: bold"))
        layout.addWidget(TextLabel("You confirm it in your browser, so no password is typed here."))
        layout.addLayout(form)
        layout.addLayout(create_row_layout(self.start_button))
        layout.addWidget(self.instructions_label)
        layout.addWidget(self.code_label)
        layout.addLayout(create_row_layout(self.open_button))
        layout.addStretch()
        self.error_occurred.connect(self.cancel_pairing)
        self.cancel_pairing()

    def cancel_pairing(self) -> None:
        self.cancel_event.set()
        self.instructions_label.set_text("")
        self.code_label.set_text("")
        self.open_button.hide()

    def start_pairing(self) -> None:
        self.cancel_pairing()
        try:
            api_client = ApiClient(self.url_input.text())
        except CaptureError as error:
            self.error_occurred.emit(error)
        else:
            self.run_in_background(
                lambda: pairing.start_pairing(api_client),
                lambda pairing_request: self.show_code(api_client, pairing_request),
            )

    def show_code(self, api_client: ApiClient, pairing_request: pairing.PairingRequest) -> None:
        """Display `pairing_request.code`, and poll `api_client` for the token in the background."""
        self.cancel_pairing()
        cancel_event = threading.Event()
        self.cancel_event = cancel_event
        self.confirmation_url = pairing_request.url
        self.instructions_label.set_text(f"Sign in at {pairing_request.url} and type this code:")
        self.code_label.set_text(pairing_request.code)
        self.open_button.show()
        self.run_in_background(
            lambda: pairing.poll_for_token(api_client, pairing_request, cancel_event),
            lambda token: self.paired.emit(api_client, token) if token else None,
        )
