"""Detection and false positive rates of lesson findings, on simulated classes.

Run as `python -m benchmarks.lessons`. Each lesson has one planted dip and one planted exit. The
sessions pass through the service's own alignment and detection, without the database.
"""

import argparse
import dataclasses
import os
from collections import Counter
from datetime import UTC, datetime

import django
import numpy as np

AXES = ("video", "self_paced", "meeting")
CLASS_SIZES = (12, 20, 30, 60, 200)
ORIGIN = 1_800_000_000
LESSON_SECONDS = 1800
INTERVAL_SECONDS = 10
TOLERANCE_SECONDS = 30

ERROR_STANDARD_DEVIATION = 0.15
REPEAT_PROBABILITY = 0.5
DRIFT_STANDARD_DEVIATION = 0.05
NO_FACE_PROBABILITY = 0.1
DIP_SECONDS = 120
DIP_PROBABILITY = 0.8
DIP_DEPTH_RANGE = (0.15, 0.35)
EXIT_FRACTION = 0.4
EXIT_SPREAD_SECONDS = 40
DROPOUT_PROBABILITY = 0.1
LATE_JOIN_PROBABILITY = 0.3


@dataclasses.dataclass(frozen=True)
class Scenario:
    axis: str
    dip_seconds: float
    exit_seconds: float
    start_spread_seconds: float  # of self-paced and video attempts; small values make them overlap


def repeat_values(values, rng):
    """Replace each of `values` by its predecessor with probability REPEAT_PROBABILITY."""
    is_new = rng.random(len(values)) >= REPEAT_PROBABILITY
    return values[np.maximum.accumulate(np.arange(len(values)) * is_new)]


def simulate_timing(scenario, stop_seconds, rng):
    """Return one learner's (capture times, lesson positions), until the position `stop_seconds`."""
    elapsed = np.arange(0, 2 * LESSON_SECONDS, INTERVAL_SECONDS) + rng.uniform(0, 1)
    positions = elapsed.copy()
    start = rng.uniform(0, scenario.start_spread_seconds)
    if scenario.axis == "meeting":
        start = rng.uniform(0, 600 if rng.random() < LATE_JOIN_PROBABILITY else 60)
        positions += start
    elif scenario.axis == "video":
        for _ in range(rng.poisson(1.5)):
            positions[rng.integers(1, 170) :] += rng.uniform(-90, 90)
        positions = positions.clip(0)
    snapshot_count = np.argmax(positions >= stop_seconds)
    return (ORIGIN + start + elapsed)[:snapshot_count], positions[:snapshot_count]


def simulate_records(scenario, stop_seconds, rng):
    from lms_fer.reports.services.rollups.traces import RECORD_DTYPE, Presence

    times, positions = simulate_timing(scenario, stop_seconds, rng)
    count = len(times)
    depth = rng.uniform(*DIP_DEPTH_RANGE) * (rng.random() < DIP_PROBABILITY)
    is_in_dip = (positions >= scenario.dip_seconds) & (
        positions < scenario.dip_seconds + DIP_SECONDS
    )
    drift = np.interp(
        positions, np.linspace(0, LESSON_SECONDS, 5), rng.normal(0, DRIFT_STANDARD_DEVIATION, 5)
    )
    errors = repeat_values(rng.normal(0, ERROR_STANDARD_DEVIATION, count), rng)
    engagement = (rng.normal(0.68, 0.08) + drift + errors - depth * is_in_dip).clip(0, 1)
    is_absent = repeat_values(rng.random(count) < NO_FACE_PROBABILITY, rng)
    records = np.zeros(count, RECORD_DTYPE)
    records["start"] = times
    records["duration_seconds"] = records["interval_seconds"] = INTERVAL_SECONDS
    records["position"] = positions if scenario.axis == "video" else np.nan
    records["engagement"] = np.where(is_absent, np.nan, engagement)
    records["presence"] = np.where(is_absent, Presence.ABSENT, Presence.SEEN)
    return records


def split_into_traces(learner_id, records, rng):
    """Yield the sessions into which random pauses and reloads divide `records`."""
    from lms_fer.reports.services.lessons.loading import Trace

    boundaries = np.sort(rng.integers(0, len(records) + 1, rng.poisson(2)))
    missing_count = 0
    for index, session_records in enumerate(np.split(records, boundaries)):
        session_records = session_records[missing_count:]
        is_paused = index < len(boundaries) and rng.random() < 0.5
        missing_count = rng.integers(3, 12) if is_paused else rng.integers(0, 2)
        if len(session_records):
            start = datetime.fromtimestamp(session_records["start"][0], UTC)
            end = datetime.fromtimestamp(session_records["start"][-1] + INTERVAL_SECONDS, UTC)
            end_reason = "paused" if is_paused else ""
            yield Trace(
                learner_id, start, end, session_records.tobytes(), True, end, end_reason, False
            )


def simulate_lesson(scenario, class_size, rng):
    """Return the findings of one simulated class."""
    from lms_fer.reports.services.lessons import loading
    from lms_fer.reports.services.lessons.analysis import LessonAnalysis
    from lms_fer.reports.services.lessons.tables import LessonData

    traces = []
    for learner_id in range(class_size):
        stop_seconds = LESSON_SECONDS
        if learner_id < EXIT_FRACTION * class_size:
            stop_seconds = scenario.exit_seconds + rng.uniform(0, EXIT_SPREAD_SECONDS)
        elif rng.random() < DROPOUT_PROBABILITY:
            stop_seconds = rng.uniform(0, LESSON_SECONDS)
        traces += split_into_traces(learner_id, simulate_records(scenario, stop_seconds, rng), rng)
    learner_ids = np.arange(class_size)
    no_rows = np.empty(0)
    data = LessonData(
        learner_ids,
        loading.build_observations(traces, learner_ids, {}, now=np.inf),
        loading.build_spans(no_rows, learner_ids, now=np.inf),
        loading.build_signals(no_rows, learner_ids),
    )
    return LessonAnalysis(data).findings


def get_bounds(finding, axis):
    """Return the (start, end) of `finding` on the true `axis`, or NaN if it has none."""
    if axis != "meeting":
        return np.array([finding.start_seconds, finding.end_seconds], float)
    if finding.started_at is None:
        return np.full(2, np.nan)
    return np.array([finding.started_at.timestamp(), finding.ended_at.timestamp()]) - ORIGIN


def score_lesson(axis, class_size, seed):
    """Count the planted findings that are located within TOLERANCE_SECONDS, and all others."""
    rng = np.random.default_rng([seed, class_size, AXES.index(axis)])
    scenario = Scenario(
        axis, rng.uniform(120, 1560), rng.uniform(660, 1500), rng.choice([900, 3600, 7 * 86400])
    )
    counts = Counter(lessons=1)
    for finding in simulate_lesson(scenario, class_size, rng):
        kind = finding.evidence.kind.value
        start, end = get_bounds(finding, axis)
        errors = {
            "dip": max(
                abs(start - scenario.dip_seconds), abs(end - scenario.dip_seconds - DIP_SECONDS)
            ),
            "exit": abs(start - scenario.exit_seconds),
        }
        is_found = errors.get(kind, np.inf) <= TOLERANCE_SECONDS and not counts[kind]
        counts[kind if is_found else "false"] += 1
    return counts


def score_lessons(axes, class_sizes, seeds):
    return sum(
        (score_lesson(axis, size, seed) for axis in axes for size in class_sizes for seed in seeds),
        Counter(),
    )


def format_row(label, counts):
    dip_rate, exit_rate, false_rate = (
        counts[key] / counts["lessons"] for key in ("dip", "exit", "false")
    )
    return (
        f"| {label} | {counts['lessons']} | {dip_rate:.1%} | {exit_rate:.1%} | {false_rate:.3f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000, help="tuning used seeds below 1000")
    parser.add_argument("--seed-count", type=int, default=100)
    options = parser.parse_args()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lms_fer.settings")
    django.setup()
    seeds = range(options.first_seed, options.first_seed + options.seed_count)
    counts = {
        (axis, size): score_lessons([axis], [size], seeds) for axis in AXES for size in CLASS_SIZES
    }
    print("| Class | Lessons | Dips found | Exits found | False findings a lesson |")
    print("|---|---|---|---|---|")
    for label in (*CLASS_SIZES, *AXES):
        print(format_row(label, sum((counts[key] for key in counts if label in key), Counter())))
    print(format_row("All", sum(counts.values(), Counter())))


if __name__ == "__main__":
    main()
