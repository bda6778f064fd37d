"""The attention state that explains a period of low engagement."""

from collections.abc import Mapping

from lms_fer_ml.face.attention import Attention

ATTENTION_STATES = [state.value for state in Attention]
REASONS = [state for state in ATTENTION_STATES if state != Attention.ON_SCREEN]
MIN_FRACTION_INCREASE = 0.1


def compute_attention_fractions(sums: Mapping[str, float]) -> dict[str, float]:
    """Return each state's fraction of the seconds in `sums` whose attention is known, if any."""
    known_seconds = sum(sums.get(state, 0) for state in ATTENTION_STATES)
    return {
        state: round(sums.get(state, 0) / known_seconds, 4)
        for state in ATTENTION_STATES
        if known_seconds
    }


def find_reason(sums: Mapping[str, float], usual_sums: Mapping[str, float]) -> str | None:
    """Return the state in REASONS whose fraction in `sums` most exceeds that in `usual_sums`.

    Return None if no fraction increased by MIN_FRACTION_INCREASE.
    """
    fractions = compute_attention_fractions(sums)
    usual_fractions = compute_attention_fractions(usual_sums)
    increases = {
        state: fractions.get(state, 0) - usual_fractions.get(state, 0) for state in REASONS
    }
    reason = max(increases, key=increases.__getitem__)
    return reason if increases[reason] >= MIN_FRACTION_INCREASE else None
