"""The names and order of the values in LDFER's outputs."""

EXPRESSIONS = (
    "neutral",
    "happiness",
    "surprise",
    "sadness",
    "anger",
    "disgust",
    "fear",
    "contempt",
)
# The mean and standard deviation of each measure. The networks predict standardized values.
# Angles are in degrees, and the rest are fractions of the distance between the outer eye corners.
MEASURE_STATISTICS = {
    "yaw": (0, 15),
    "pitch": (-5, 10),
    "eye_opening": (0.085, 0.022),
    "gaze_x": (0, 0.02),
    "gaze_y": (0.015, 0.012),
    "mouth_opening": (0.04, 0.08),
    "brow_height": (0.27, 0.04),
    "mouth_width": (0.58, 0.08),
}
MEASURES = tuple(MEASURE_STATISTICS)
OCCLUSIONS = ("eyes_covered", "mouth_covered")
