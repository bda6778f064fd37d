"""Where a learner's attention is, judged against their baseline. See docs/engagement.md."""

import enum
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from lms_fer_ml.face.outputs import MEASURES

# Real dark glasses are unlabeled in training, so they score lower than synthetic ones.
EYES_COVERED_PROBABILITY = 0.07
MOUTH_COVERED_PROBABILITY = 0.5
GAZE_DEGREES_PER_IRIS_OFFSET = 400
LOOKING_AWAY_DEGREES = 25
LOOKING_DOWN_DEGREES = 10
# Fractions of the baseline's eye opening.
OPEN_EYE_RATIO = 0.85
CLOSED_EYE_RATIO = 0.5
# Fractions of the distance between the outer eye corners. Speech rarely opens the mouth past 0.2.
YAWN_MOUTH_OPENING = 0.3
SMILE_MOUTH_WIDTH = 0.66

# A baseline ignores measures that no position of camera and screen explains.
MAX_BASELINE_GAZE_DEGREES = 38
MIN_BASELINE_EYE_OPENING = 0.045
MAX_OBSERVATION_SECONDS = 10  # the largest weight of one observation
INITIAL_BASELINE_SECONDS = 5
MAX_BASELINE_SECONDS = 1800


class Attention(enum.StrEnum):
    ON_SCREEN = "on_screen"
    LOOKING_AWAY = "looking_away"
    LOOKING_DOWN = "looking_down"
    EYES_CLOSED = "eyes_closed"
    YAWNING = "yawning"


class FaceMeasures(NamedTuple):
    """One face's geometry. The measures of a covered feature are None.

    Angles are in degrees, and lengths are fractions of the distance between the outer eye corners.
    """

    yaw: float
    pitch: float
    roll: float
    gaze: float | None  # horizontal: the head's and the eyes' rotation together
    eye_opening: float | None
    mouth_opening: float | None
    mouth_width: float | None

    @classmethod
    def from_graph_outputs(cls, face: Mapping[str, Any]) -> Self:
        measures = dict(zip(MEASURES, face["measures"], strict=True))
        are_eyes_covered = face["occlusions"][0] > EYES_COVERED_PROBABILITY
        is_mouth_covered = face["occlusions"][1] > MOUTH_COVERED_PROBABILITY
        (left_x, left_y), (right_x, right_y) = face["landmarks"][:2]
        gaze = measures["yaw"] + GAZE_DEGREES_PER_IRIS_OFFSET * measures["gaze_x"]
        return cls(
            yaw=round(face["pose"][0], 1),
            pitch=round(face["pose"][1], 1),
            roll=round(math.degrees(math.atan2(right_y - left_y, right_x - left_x)), 1),
            gaze=None if are_eyes_covered else round(gaze, 1),
            eye_opening=None if are_eyes_covered else round(measures["eye_opening"], 4),
            mouth_opening=None if is_mouth_covered else round(measures["mouth_opening"], 3),
            mouth_width=None if is_mouth_covered else round(measures["mouth_width"], 3),
        )


class Baseline(NamedTuple):
    """A learner's usual measures while they look at the screen. The defaults suit most people."""

    yaw: float = 0
    pitch: float = -5
    roll: float = 0
    gaze: float = 0
    eye_opening: float = 0.09
    weight_seconds: float = INITIAL_BASELINE_SECONDS

    def add_observation(self, measures: FaceMeasures, seconds: float) -> Baseline:
        """Return the running mean after `measures`, which lasted `seconds`.

        Each step is clipped, so that a stretch of looking away moves the baseline little.
        """
        if (
            measures.gaze is None
            or measures.eye_opening is None
            or abs(measures.gaze) > MAX_BASELINE_GAZE_DEGREES
            or measures.eye_opening < MIN_BASELINE_EYE_OPENING
        ):
            return self
        seconds = min(seconds, MAX_OBSERVATION_SECONDS)
        weight_seconds = min(self.weight_seconds + seconds, MAX_BASELINE_SECONDS)

        def update_mean(mean: float, value: float, max_difference: float) -> float:
            difference = min(max(value - mean, -max_difference), max_difference)
            return round(mean + difference * seconds / weight_seconds, 6)

        return Baseline(
            yaw=update_mean(self.yaw, measures.yaw, 15),
            pitch=update_mean(self.pitch, measures.pitch, 10),
            roll=update_mean(self.roll, measures.roll, 5),
            gaze=update_mean(self.gaze, measures.gaze, 15),
            eye_opening=update_mean(self.eye_opening, measures.eye_opening, 0.015),
            weight_seconds=round(weight_seconds, 3),
        )


def compute_eye_ratio(measures: FaceMeasures, baseline: Baseline) -> float:
    """Return the eye opening as a fraction of `baseline`'s, or 1 if it shows no drowsiness."""
    is_smiling = (measures.mouth_width or 0) > SMILE_MOUTH_WIDTH  # a smile narrows the eyes
    if measures.eye_opening is None or is_smiling:
        return 1
    return measures.eye_opening / baseline.eye_opening


def classify_attention(measures: FaceMeasures, baseline: Baseline) -> Attention | None:
    """Return the attention state of one frame, or None if covered eyes hide it."""
    if measures.gaze is None:
        is_turned = abs(measures.yaw - baseline.yaw) > MAX_BASELINE_GAZE_DEGREES
        return Attention.LOOKING_AWAY if is_turned else None
    eye_ratio = compute_eye_ratio(measures, baseline)
    # Surprise also opens the mouth, but it widens the eyes.
    if (measures.mouth_opening or 0) > YAWN_MOUTH_OPENING and eye_ratio < OPEN_EYE_RATIO:
        return Attention.YAWNING
    # Under a high camera the head is always lowered, but the eyes stay open.
    if measures.pitch < baseline.pitch - LOOKING_DOWN_DEGREES and eye_ratio < OPEN_EYE_RATIO:
        return Attention.LOOKING_DOWN
    if eye_ratio < CLOSED_EYE_RATIO:
        return Attention.EYES_CLOSED
    if abs(measures.gaze - baseline.gaze) > LOOKING_AWAY_DEGREES:
        return Attention.LOOKING_AWAY
    return Attention.ON_SCREEN
