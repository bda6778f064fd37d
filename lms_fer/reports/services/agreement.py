"""Agreement between the engagement estimate and learners' self-reports."""

import dataclasses
from collections import defaultdict
from datetime import timedelta

import numpy as np
from django.db.models import Avg, OuterRef, Subquery

from lms_fer.capture.models import SelfReport, SelfReportRating, Snapshot
from lms_fer.courses.models import Site
from lms_fer.courses.services.disclosure import MIN_GROUP_SIZE

ESTIMATE_WINDOW = timedelta(minutes=2)  # averaging period that precedes each self-report
MAX_SELF_REPORT_COUNT = 2000


@dataclasses.dataclass(frozen=True)
class Agreement:
    rows: list[tuple[str, int, float]]  # (rating label, self-report count, mean estimate)
    auroc: float | None


def compute_auroc(positive_scores: list[float], negative_scores: list[float]) -> float:
    """Return the area under the ROC curve for `positive_scores` versus `negative_scores`.

    It equals the fraction of pairs in which the positive score is higher; ties count as 0.5.
    """
    signs = np.sign(np.subtract.outer(positive_scores, negative_scores))
    return float((signs.mean() + 1) / 2)


def measure_agreement() -> Agreement:
    """Compare the latest self-reports with the mean estimate of the preceding ESTIMATE_WINDOW.

    Ratings reported by fewer than MIN_GROUP_SIZE distinct learners are omitted. So are totals-only
    courses, since the change after one more self-report would reveal that learner's estimate.
    """
    preceding_snapshots = Snapshot.objects.filter(
        session=OuterRef("session"),
        captured_at__lte=OuterRef("at"),
        captured_at__gt=OuterRef("at") - ESTIMATE_WINDOW,
    )
    mean_estimate = Subquery(
        preceding_snapshots.values("session").annotate(mean=Avg("engagement")).values("mean")
    )
    unexpired_reports = SelfReport.objects.filter(
        session__started_at__gte=Site.get_current().retention_cutoff,
        session__activity__course__totals_only=False,
    )
    self_reports = unexpired_reports.order_by("-pk").values_list(
        "feeling", "session__learner", mean_estimate
    )
    estimates_by_rating = defaultdict(list)
    learner_ids_by_rating = defaultdict(set)
    for rating, learner_id, estimate in self_reports[:MAX_SELF_REPORT_COUNT]:
        if estimate is not None:
            estimates_by_rating[rating].append(estimate)
            learner_ids_by_rating[rating].add(learner_id)
    included_ratings = [
        rating
        for rating in SelfReportRating
        if len(learner_ids_by_rating[rating]) >= MIN_GROUP_SIZE
    ]
    rows = [
        (
            str(rating.label),
            len(estimates_by_rating[rating]),
            float(np.mean(estimates_by_rating[rating])),
        )
        for rating in included_ratings
    ]
    if (
        SelfReportRating.DISENGAGED not in included_ratings
        or SelfReportRating.ENGAGED not in included_ratings
    ):
        return Agreement(rows, None)
    return Agreement(
        rows,
        compute_auroc(
            estimates_by_rating[SelfReportRating.ENGAGED],
            estimates_by_rating[SelfReportRating.DISENGAGED],
        ),
    )
