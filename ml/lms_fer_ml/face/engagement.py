"""The engagement estimate: a logistic regression on how far a face is from its baseline."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

from lms_fer_ml import registry
from lms_fer_ml.face.attention import (
    INITIAL_BASELINE_SECONDS,
    OPEN_EYE_RATIO,
    Attention,
    Baseline,
    FaceMeasures,
    classify_attention,
    compute_eye_ratio,
)
from lms_fer_ml.manifest import Manifest

# After a gap this long the camera may have moved, so the baseline adapts quickly again.
NEW_SITTING_SECONDS = 1800


class Assessment(NamedTuple):
    attention: Attention | None
    engagement: float | None
    baseline: Baseline  # including this observation


def compute_terms(measures: FaceMeasures, baseline: Baseline) -> dict[str, float] | None:
    """Return the regression's inputs, or None if engagement cannot be estimated.

    That is so for covered eyes, and for looking down: a face does not show what is on the desk.
    """
    if measures.gaze is None or classify_attention(measures, baseline) is Attention.LOOKING_DOWN:
        return None
    return {
        "eye_closure": max(0, OPEN_EYE_RATIO - compute_eye_ratio(measures, baseline)),
        "gaze_degrees": abs(measures.gaze - baseline.gaze),
        "roll_degrees": abs(measures.roll - baseline.roll),
    }


@dataclasses.dataclass(frozen=True)
class EngagementModel:
    intercept: float
    weights: dict[str, float]

    @classmethod
    @functools.cache
    def load_bundled_model(cls) -> Self:
        return cls(**Manifest.from_directory(registry.get_bundled_directory("engagement")).settings)

    def estimate_engagement(self, terms: dict[str, float]) -> float:
        logit = self.intercept + sum(self.weights[name] * value for name, value in terms.items())
        return (1 + math.tanh(logit / 2)) / 2

    def assess_frame(self, measures: FaceMeasures, baseline: Baseline) -> Assessment:
        terms = compute_terms(measures, baseline)
        engagement = None if terms is None else round(self.estimate_engagement(terms), 4)
        return Assessment(classify_attention(measures, baseline), engagement, baseline)

    def assess_sequence(
        self, observations: Sequence[tuple[float, FaceMeasures]], baseline: Baseline
    ) -> list[Assessment]:
        """Assess one person's `observations`, in time order, starting from `baseline`.

        Each observation is the seconds since the previous one, and its measures. Closed eyes
        next to open ones only are a blink, whose attention and engagement are unknown.
        """
        assessments = []
        for elapsed_seconds, measures in observations:
            if elapsed_seconds > NEW_SITTING_SECONDS:
                baseline = baseline._replace(weight_seconds=INITIAL_BASELINE_SECONDS)
            baseline = baseline.add_observation(measures, elapsed_seconds)
            assessments.append(self.assess_frame(measures, baseline))
        is_closed = [assessment.attention is Attention.EYES_CLOSED for assessment in assessments]
        for index, assessment in enumerate(assessments):
            neighborhood = is_closed[max(0, index - 1) : index + 2]
            if is_closed[index] and len(neighborhood) > 1 and sum(neighborhood) == 1:
                assessments[index] = Assessment(None, None, assessment.baseline)
        return assessments


@dataclasses.dataclass
class StreamAssessor:
    """Assesses one person's frames as they arrive, so a first closed frame counts as a blink."""

    model: EngagementModel
    baseline: Baseline = dataclasses.field(default_factory=Baseline)
    previous_measures: FaceMeasures | None = None

    def assess_next(self, elapsed_seconds: float, measures: FaceMeasures) -> Assessment:
        context = [(0.0, self.previous_measures)] if self.previous_measures else []
        observations = [*context, (elapsed_seconds, measures)]
        assessment = self.model.assess_sequence(observations, self.baseline)[-1]
        self.baseline = assessment.baseline
        self.previous_measures = measures
        return assessment
