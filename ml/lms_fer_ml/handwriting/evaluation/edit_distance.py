"""Edit distance metrics over (prediction, reference) pairs."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

SequencePairs = Sequence[tuple[Sequence[object], Sequence[object]]]


def compute_error_rate(prediction_reference_pairs: SequencePairs) -> float:
    """Return the total edit distance divided by the total reference length."""
    edit_count = sum(
        Levenshtein.distance(prediction, reference)
        for prediction, reference in prediction_reference_pairs
    )
    return edit_count / sum(len(reference) for _, reference in prediction_reference_pairs)


def count_matches(prediction_reference_pairs: SequencePairs, max_edits: int) -> int:
    """Return the number of pairs whose edit distance is at most `max_edits`."""
    return sum(
        Levenshtein.distance(prediction, reference) <= max_edits
        for prediction, reference in prediction_reference_pairs
    )
