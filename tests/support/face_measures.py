"""The measures of typical faces."""

from lms_fer_ml.face.attention import FaceMeasures

ATTENTIVE = FaceMeasures(
    yaw=0, pitch=-5, roll=0, gaze=0, eye_opening=0.09, mouth_opening=0.02, mouth_width=0.55
)
LOOKING_AWAY = ATTENTIVE._replace(yaw=50, gaze=50)
EYES_CLOSED = ATTENTIVE._replace(eye_opening=0.025)
YAWNING = ATTENTIVE._replace(eye_opening=0.04, mouth_opening=0.45)
WRITING = ATTENTIVE._replace(pitch=-35, eye_opening=0.04)
COVERED_EYES = ATTENTIVE._replace(gaze=None, eye_opening=None)
