"""Combination of several cells' lesson curves. It reads only published figures."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence

from lms_fer.courses.services.disclosure import MIN_GROUP_SIZE
from lms_fer.reports.services.lessons.analysis import MAX_FINDING_COUNT, Bin
from lms_fer.reports.services.lessons.cohorts import Axis
from lms_fer.reports.services.lessons.findings import Finding
from lms_fer.reports.services.statistics import compute_fraction
from lms_fer.reports.services.totals.curves import LessonCurve


def compute_weighted_mean(pairs: Iterable[tuple[float | None, int]]) -> float | None:
    """Return the mean of the (value, weight) `pairs` whose value is not None."""
    known_pairs = [(value, weight) for value, weight in pairs if value is not None]
    return compute_fraction(
        sum(value * weight for value, weight in known_pairs),
        sum(weight for _, weight in known_pairs),
    )


def merge_bins(curves: Sequence[LessonCurve]) -> list[Bin]:
    """Merge the bins of `curves`, each of which has some, at the width of the widest."""
    width = max(curve.bins[0].end_seconds for curve in curves)
    total_count = sum(curve.learner_count for curve in curves)
    bins = []
    for start in range(0, max(curve.bins[-1].end_seconds for curve in curves), width):
        pairs = [
            (curve.bins[index], curve.learner_count)
            for curve in curves
            if (index := start // curve.bins[0].end_seconds) < len(curve.bins)
        ]
        reached_count = sum((item.retention or 0) * count for item, count in pairs)
        items = [item for item, _ in pairs]
        seen_count = sum(item.learner_count for item in items)
        is_published = seen_count or reached_count >= MIN_GROUP_SIZE
        bins.append(
            Bin(
                start,
                start + width,
                compute_fraction(reached_count, total_count) if is_published else None,
                seen_count,
                compute_weighted_mean((item.engagement, item.learner_count) for item in items),
                compute_weighted_mean((item.coverage, item.learner_count) for item in items),
            )
        )
    return bins


def is_same_finding(finding: Finding, other: Finding) -> bool:
    """Return True if both are of one kind, overlap in the lesson and belong to no meeting."""
    return (
        finding.started_at is None
        and other.started_at is None
        and finding.evidence.kind == other.evidence.kind
        and finding.evidence.start_seconds < other.evidence.end_seconds
        and other.evidence.start_seconds < finding.evidence.end_seconds
    )


def add_finding(finding: Finding, other: Finding) -> Finding:
    """Return `finding` with the learners of `other` added."""
    pair = (finding.evidence, other.evidence)
    evidence = dataclasses.replace(
        finding.evidence,
        learner_count=sum(item.learner_count for item in pair),
        sample_size=sum(item.sample_size for item in pair),
        impact=sum(item.impact for item in pair),
        depth=compute_weighted_mean((item.depth, item.sample_size) for item in pair),
        coverage=compute_weighted_mean((item.coverage, item.sample_size) for item in pair),
    )
    return dataclasses.replace(finding, evidence=evidence)


def rank_findings(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -finding.evidence.impact)


def merge_findings(findings: Iterable[Finding]) -> list[Finding]:
    merged_findings: list[Finding] = []
    for finding in rank_findings(findings):
        for index, merged_finding in enumerate(merged_findings):
            if is_same_finding(merged_finding, finding):
                merged_findings[index] = add_finding(merged_finding, finding)
                break
        else:
            merged_findings.append(finding)
    return rank_findings(merged_findings)[:MAX_FINDING_COUNT]


def merge_curves(curves: Sequence[LessonCurve]) -> LessonCurve:
    """Merge `curves` on the axis that has the most learners."""
    if not curves:
        return LessonCurve()
    learner_counts: Counter[Axis] = Counter()
    for curve in curves:
        learner_counts[curve.axis] += curve.learner_count
    ((axis, _),) = learner_counts.most_common(1)
    # Both other axes count from the start of the lesson, but a video's positions do not.
    aligned_curves = [
        curve for curve in curves if (curve.axis == Axis.VIDEO) == (axis == Axis.VIDEO)
    ]
    findings = [finding for curve in aligned_curves for finding in curve.findings]
    findings += [
        dataclasses.replace(finding, start_seconds=None, end_seconds=None)
        for curve in curves
        if curve not in aligned_curves
        for finding in curve.findings
        if finding.started_at
    ]
    plotted_curves = [curve for curve in aligned_curves if curve.bins]
    origins = {curve.origin for curve in aligned_curves}
    return LessonCurve(
        axis,
        origins.pop() if len(origins) == 1 else None,
        sum(curve.learner_count for curve in plotted_curves),
        any(curve.has_off_page_time for curve in curves),
        merge_bins(plotted_curves) if plotted_curves else [],
        merge_findings(findings),
    )
