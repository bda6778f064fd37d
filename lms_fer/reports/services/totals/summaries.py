"""A cell's rounded sums, in which each learner has the same weight."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from lms_fer.courses.services import disclosure
from lms_fer.reports.services.attention import ATTENTION_STATES
from lms_fer.reports.services.statistics import GroupStats
from lms_fer_ml.face.postprocessing import EXPRESSIONS


def round_learner_mean(
    values: Mapping[int, float | None], intakes: disclosure.Intakes
) -> float | None:
    """Return the rounded mean of `values`, by learner ID, or None if too few are known."""
    known_values = {key: value for key, value in values.items() if value is not None}
    learner_ids = intakes.select_publishable(known_values)
    if not learner_ids:
        return None
    return disclosure.round_mean(fmean(known_values[key] for key in learner_ids), len(learner_ids))


def round_distribution(
    distributions: Mapping[int, Mapping[str, float]],
    categories: Sequence[str],
    intakes: disclosure.Intakes,
) -> dict[str, float]:
    """Return the mean of `distributions`, without the categories that too few learners have."""
    fractions = {}
    for category in categories:
        values = {key: shares[category] for key, shares in distributions.items() if shares}
        if intakes.select_publishable(key for key, value in values.items() if value):
            fractions[category] = round_learner_mean(values, intakes) or 0
    total = sum(fractions.values())
    return {category: fraction / total for category, fraction in fractions.items() if total}


def round_total(values: Sequence[float]) -> float:
    """Sum `values` to two significant digits, with the largest capped at the second largest."""
    sorted_values = sorted(values)
    return float(f"{sum(sorted_values[:-1]) + sorted_values[-2]:.2g}")


def build_cell_fields(
    groups: Mapping[int, GroupStats], intakes: disclosure.Intakes
) -> dict[str, float]:
    """Return a Cell's sums and counts, given each learner's statistics by ID in `groups`."""
    stats = {key: groups[key].stats for key in intakes.select_publishable(groups)}
    if not stats:
        return {}

    def round_attribute(name: str) -> float | None:
        return round_learner_mean({key: getattr(stats[key], name) for key in stats}, intakes)

    seen_seconds = max(1, round_total([item.seen_seconds for item in stats.values()]))
    coverage = round_attribute("coverage") or disclosure.get_mean_step(len(stats))
    fields = {
        "learner_count": len(stats),
        "session_count": int(round_total([groups[key].session_count for key in stats])),
        "seen": seen_seconds,
        "open": seen_seconds / coverage,
    }
    if (engagement := round_attribute("engagement")) is not None:
        fields |= {"rated": seen_seconds, "engagement": engagement * seen_seconds}
        classified_seconds = seen_seconds * (1 - (round_attribute("unclassified_fraction") or 0))
        for name, categories, seconds in (
            ("expressions", EXPRESSIONS, classified_seconds),
            ("attention", ATTENTION_STATES, seen_seconds),
        ):
            distributions = {key: getattr(stats[key], name) for key in stats}
            fractions = round_distribution(distributions, categories, intakes)
            fields |= {category: fraction * seconds for category, fraction in fractions.items()}
    return fields
