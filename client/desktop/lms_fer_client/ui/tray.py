from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QMenu, QSystemTrayIcon

from lms_fer_client.ui.preview import CAPTURING_COLOR, STATE_LABELS

STATE_COLORS = {"capturing": CAPTURING_COLOR, "starting": "#d98a00", "waiting": "#d98a00"}
DEFAULT_COLOR = "#7b8696"


def create_state_icon(state: str) -> QIcon:
    """Return a filled circle if the camera is open in `state`, otherwise a ring."""
    pixmap = QPixmap(64, 64)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(STATE_COLORS.get(state, DEFAULT_COLOR)))
        painter.drawEllipse(4, 4, 56, 56)
        if state not in ("capturing", "starting"):
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
            painter.drawEllipse(16, 16, 32, 32)
    return QIcon(pixmap)


class TrayIcon(QSystemTrayIcon):
    def __init__(self, handlers: dict[str, Callable[[], object]]) -> None:
        super().__init__()
        self.state = ""
        self.menu = QMenu()
        self.menu_actions = {
            text: self.menu.addAction(text, handler) for text, handler in handlers.items()
        }
        self.setContextMenu(self.menu)
        self.set_state("off")
        self.show()

    def set_state(self, state: str) -> None:
        if state != self.state:
            self.state = state
            self.setIcon(create_state_icon(state))
            self.setToolTip(f"lms-fer: {STATE_LABELS[state]}")
            self.menu_actions["Resume"].setVisible(state == "paused")
            self.menu_actions["Pause"].setVisible(state == "capturing")
            self.menu_actions["Stop"].setVisible(state != "off")
