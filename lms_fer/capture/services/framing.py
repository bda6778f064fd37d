"""Camera framing advice, computed from a session's latest observation."""

import enum

from lms_fer.capture.models import Session
from lms_fer_ml.face.postprocessing import Status

# The minimum box_height / max(frame_width, frame_height). A smaller face is below the
# expression model's training resolution.
MIN_FACE_HEIGHT_RATIO = 0.15


class FramingAdvice(enum.StrEnum):
    GOOD = "good"
    NO_FACE = "no_face"
    MULTIPLE_FACES = "multiple_faces"
    TOO_FAR = "too_far"
    AT_EDGE = "at_edge"


def get_framing_advice(
    session: Session, frame_width: int, frame_height: int
) -> FramingAdvice | None:
    """Return advice for the latest observation of `session`, or None if there is none.

    `frame_width` and `frame_height` are in pixels.
    """
    observations = session.snapshots.filter_analyzed().exclude(status=Status.FAILED)
    latest_observation = observations.order_by("captured_at").last()
    if latest_observation is None:
        return None
    if latest_observation.status != Status.OK:
        return (
            FramingAdvice.MULTIPLE_FACES
            if latest_observation.status == Status.MULTIPLE_FACES
            else FramingAdvice.NO_FACE
        )
    if latest_observation.box is None:  # presence mode
        return FramingAdvice.GOOD
    left, top, box_width, box_height = latest_observation.box
    if min(left, top, frame_width - left - box_width, frame_height - top - box_height) <= 0:
        return FramingAdvice.AT_EDGE
    return (
        FramingAdvice.TOO_FAR
        if box_height < MIN_FACE_HEIGHT_RATIO * max(frame_width, frame_height)
        else FramingAdvice.GOOD
    )
