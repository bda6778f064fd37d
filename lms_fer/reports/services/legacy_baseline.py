"""The offset that reports subtract from observations that have no measures.

An observation with measures is already judged against its learner's baseline. One without is a raw
score on another scale, so it gets a constant offset for each learner in a course.
"""

from collections.abc import Mapping

BASELINE_FIELDS = (
    "rated",
    "engagement",
    "expression_effect",
    "unadjusted",
    "unadjusted_engagement",
)
WARMUP_SECONDS = 300  # the mean expression effect shrinks toward 0 below this much data
ALIGNMENT_WARMUP_SECONDS = 60
MAX_SCALE_DIFFERENCE = 0.3  # a larger difference between the two means is a real change


def compute_baseline(sums: Mapping[str, float]) -> float:
    """Return the offset for a learner whose BASELINE_FIELDS total `sums`.

    It is the mean expression effect. If the learner also has observations with measures, it makes
    the two kinds' means equal, so that no curve steps where one follows the other.
    """
    mean_effect = sums["expression_effect"] / max(sums["unadjusted"], WARMUP_SECONDS)
    adjusted_seconds = sums["rated"] - sums["unadjusted"]
    if not sums["unadjusted"] or adjusted_seconds < 1:
        return mean_effect
    legacy_mean = sums["unadjusted_engagement"] / sums["unadjusted"] - mean_effect
    current_mean = (sums["engagement"] - sums["unadjusted_engagement"]) / adjusted_seconds
    difference = min(max(legacy_mean - current_mean, -MAX_SCALE_DIFFERENCE), MAX_SCALE_DIFFERENCE)
    return mean_effect + difference * min(1, adjusted_seconds / ALIGNMENT_WARMUP_SECONDS)
