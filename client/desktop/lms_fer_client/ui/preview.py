import numpy as np
from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

STATE_LABELS = {
    "capturing": "● Capturing",
    "starting": "Starting…",
    "paused": "Paused. The camera is off.",
    "waiting": "The camera is off.",
    "off": "The camera is off.",
}
CAPTURING_COLOR = "#c42b1c"
BADGE_COLOR = "#3c4656"
BACKGROUND_COLOR = "#0c0f14"


class CameraPreview(QWidget):
    """Displays the mirrored camera image, a state badge and an optional face outline."""

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumSize(280, 210)
        self.image: np.ndarray | None = None
        self.state = "off"
        self.has_outline = False

    def set_content(self, image: np.ndarray | None, state: str, has_outline: bool) -> None:
        if image is not self.image or state != self.state:
            self.image = image
            self.state = state
            self.has_outline = has_outline
            self.setAccessibleName(STATE_LABELS[state])
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.fillRect(self.rect(), QColor(BACKGROUND_COLOR))
            if self.image is not None:
                self.paint_image(painter, self.image)
            text = STATE_LABELS[self.state]
            badge_rect = QRectF(10, 10, painter.fontMetrics().horizontalAdvance(text) + 24, 26)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(CAPTURING_COLOR if self.state == "capturing" else BADGE_COLOR))
            painter.drawRoundedRect(badge_rect, 13, 13)
            painter.setPen(QColor("white"))
            painter.drawText(badge_rect, Qt.AlignmentFlag.AlignCenter, text)

    def paint_image(self, painter: QPainter, image: np.ndarray) -> None:
        height, width = image.shape[:2]
        qt_image = QImage(image.data, width, height, image.strides[0], QImage.Format.Format_BGR888)
        widget_rect = QRectF(self.rect())
        image_rect = QRectF()
        image_rect.setSize(
            QSizeF(width, height).scaled(widget_rect.size(), Qt.AspectRatioMode.KeepAspectRatio)
        )
        image_rect.moveCenter(widget_rect.center())
        painter.drawImage(image_rect, qt_image.flipped(Qt.Orientation.Horizontal))
        if self.has_outline:
            painter.setPen(QPen(QColor("white"), 2, Qt.PenStyle.DashLine))
            painter.drawEllipse(
                image_rect.center(), 0.27 * image_rect.height(), 0.36 * image_rect.height()
            )
