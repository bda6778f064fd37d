"""Measuring how covered faces are handled, with occluders unlike those of training.

Training blends superellipses over aligned crops. These are opaque polygons on the photograph,
drawn before detection, so the detector and the alignment meet them too.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import ImageDraw

from lms_fer_ml import images
from lms_fer_ml.face.analyzer import Analyzer
from lms_fer_ml.face.evaluation import frames
from lms_fer_ml.face.postprocessing import FacePrediction
from lms_fer_ml.training.datasets import Example
from lms_fer_ml.training.metrics import compute_wilson_interval

LOWERED_SCORE_MARGIN = 0.15
# Outlines of an occluder's right half, in interocular distances from the point between the eyes.
type Outline = Sequence[tuple[float, float]]

GLASSES_OUTLINES: Sequence[Outline] = (
    [(0, -0.2), (1.02, -0.27), (0.95, 0.22), (0.7, 0.38), (0.25, 0.33), (0.1, -0.05), (0, -0.05)],
    [(0, -0.3), (1.1, -0.3), (1.1, 0.3), (0, 0.3)],
)
GLASSES_COLORS = ("#0a0a0a", "#382c22")
MASK_OUTLINES: Sequence[Outline] = (
    [(0, 0.3), (1.05, 0.5), (0.95, 1.4), (0.4, 1.9), (0, 1.95)],
    [(0, 0.5), (1, 0.5), (1, 1.8), (0, 1.8)],
)
MASK_COLORS = ("#9cc4e4", "#f4f4f4", "#1c1c1c")


def draw_occluder(
    jpeg: bytes, eyes: Sequence[Sequence[float]], outline: Outline, color: str
) -> images.Frame:
    """Return `jpeg` as a frame, with `outline` and its mirror image drawn relative to `eyes`."""
    left_eye, right_eye = (complex(*eye) for eye in eyes)
    image = frames.decode_rgb_image(jpeg)
    for sign in (-1, 1):
        points = [
            (left_eye + right_eye) / 2 + complex(sign * x, y) * (right_eye - left_eye)
            for x, y in outline
        ]
        ImageDraw.Draw(image).polygon([(point.real, point.imag) for point in points], color)
    return images.decode_frame(frames.encode_jpeg(image))


def is_score_lowered(original: FacePrediction, covered: FacePrediction) -> bool:
    if original.engagement is None or covered.engagement is None:
        return False
    return original.engagement - covered.engagement > LOWERED_SCORE_MARGIN


def evaluate_covered_portraits(examples: Sequence[Example], analyzer: Analyzer) -> dict[str, Any]:
    """Return the rates of wrong results under dark glasses and masks, and of faces found."""
    outcomes: dict[str, list[bool]] = {}

    def record_outcome(name: str, outcome: bool) -> None:
        outcomes.setdefault(name, []).append(outcome)

    for example in examples:
        jpeg = frames.pad_to_frame(example.image)
        frame = images.decode_frame(jpeg)
        (result,) = analyzer.analyze_frames([frame])
        if not result.outputs:
            continue
        eyes = (np.array(result.outputs["landmarks"][:2]) * frame.scale).tolist()
        for name, styles in (
            ("glasses", itertools.product(GLASSES_OUTLINES, GLASSES_COLORS)),
            ("mask", itertools.product(MASK_OUTLINES, MASK_COLORS)),
        ):
            covered_frames = [draw_occluder(jpeg, eyes, *style) for style in styles]
            for covered_result in analyzer.analyze_frames(covered_frames):
                covered = covered_result.prediction
                record_outcome(f"{name}, face found", covered.status == "ok")
                record_outcome(
                    f"{name}, score lowered", is_score_lowered(result.prediction, covered)
                )
                if name == "mask" and result.prediction.expression == "happiness":
                    is_misread = covered.expression not in (None, "happiness")
                    record_outcome("mask, smile given another expression", is_misread)
    return {
        name: compute_wilson_interval(sum(values), len(values)) for name, values in outcomes.items()
    }
