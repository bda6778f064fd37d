"""False positive and detection rates of the alert rules, on simulated learners.

Each simulated snapshot is a residual: the engagement estimate for a WACV 2016 image, minus the
mean estimate for that subject's images labeled engaged. Normal minutes sample the residuals of
images labeled engaged, and an injected drop samples those of images labeled disengaged.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from lms_fer.reports.services.alerts import drop_detection
from lms_fer_ml.face.analyzer import Analyzer
from lms_fer_ml.face.training import engagement
from lms_fer_ml.training import datasets

SNAPSHOTS_PER_MINUTE = 6  # at the default capture interval of 10 s
FACE_DETECTION_RATE = 0.9
CLASS_SIZE = 30
LESSON_COUNT = 100
LESSON_MINUTES = 60
DROP_MINUTES = 5


def compute_residuals(dataset_path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the (engaged, disengaged) residuals of the labeled images at `dataset_path`."""
    with tempfile.TemporaryDirectory() as cache_directory:
        analyzer = Analyzer(Path(cache_directory))
    estimates = defaultdict(list)
    for sample in engagement.extract_samples(datasets.read_dataset(dataset_path), analyzer):
        estimates[sample.subject_id, sample.is_engaged].append(
            analyzer.postprocessor.engagement.estimate_engagement(sample.terms)
        )
    residuals = defaultdict(list)
    for (subject_id, is_engaged), subject_estimates in estimates.items():
        residuals[is_engaged].extend(
            np.array(subject_estimates) - np.mean(estimates[subject_id, True])
        )
    return np.array(residuals[True]), np.array(residuals[False])


def sample_snapshots(
    residuals: np.ndarray, minute_count: int, repeat_probability: float, rng: np.random.Generator
) -> np.ndarray:
    """Sample a (CLASS_SIZE, snapshot count) array from `residuals`, for `minute_count` minutes.

    Each snapshot repeats the previous snapshot with probability `repeat_probability`.
    """
    snapshots = rng.choice(residuals, (CLASS_SIZE, minute_count * SNAPSHOTS_PER_MINUTE))
    for snapshot_index in range(1, snapshots.shape[1]):
        is_repeated = rng.random(CLASS_SIZE) < repeat_probability
        snapshots[is_repeated, snapshot_index] = snapshots[is_repeated, snapshot_index - 1]
    return snapshots


def compute_minute_means(snapshots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the per-minute means of `snapshots`.

    Each snapshot is included with probability FACE_DETECTION_RATE.
    """
    has_face = rng.random(snapshots.shape) < FACE_DETECTION_RATE
    has_face = has_face.reshape(len(snapshots), -1, SNAPSHOTS_PER_MINUTE)
    sums = (snapshots.reshape(has_face.shape) * has_face).sum(axis=2)
    return sums / has_face.sum(axis=2).clip(min=1)


def count_alerts(is_drop: Callable[[int], bool], end_minutes: range) -> int:
    """Count the `end_minutes` where `is_drop` is true, at least COOLDOWN_MINUTES apart."""
    alert_minutes: list[int] = []
    for window_end in end_minutes:
        is_in_cooldown = (
            alert_minutes and window_end - alert_minutes[-1] < drop_detection.COOLDOWN_MINUTES
        )
        if not is_in_cooldown and is_drop(window_end):
            alert_minutes.append(window_end)
    return len(alert_minutes)


def count_learner_alerts(minute_means: list[float], end_minutes: range) -> int:
    def is_drop(window_end: int) -> bool:
        window_start = window_end - drop_detection.WINDOW_MINUTES
        history_means = minute_means[
            max(0, window_start - drop_detection.MAX_HISTORY_MINUTES) : window_start
        ]
        return drop_detection.is_learner_drop(minute_means[window_start:window_end], history_means)

    return count_alerts(is_drop, end_minutes)


def count_class_alerts(minute_means: np.ndarray, end_minutes: range) -> int:
    def is_drop(window_end: int) -> bool:
        window_start = window_end - drop_detection.WINDOW_MINUTES
        window_means = minute_means[:, window_start:window_end].mean(axis=1)
        deltas = window_means - minute_means[:, :window_start].mean(axis=1)
        return drop_detection.is_class_drop(deltas.tolist())

    return count_alerts(is_drop, end_minutes)


def simulate_lessons(
    engaged_residuals: np.ndarray,
    disengaged_residuals: np.ndarray,
    repeat_probability: float,
    seed: int,
) -> str:
    """Simulate LESSON_COUNT lessons, and return a Markdown row of false alert and detection rates.

    Snapshots are sampled from `engaged_residuals`, or from `disengaged_residuals` during a drop.
    """
    rng = np.random.default_rng(seed)
    false_learner_alert_count = 0
    false_class_alert_count = 0
    detected_learner_drop_count = 0
    detected_class_drop_count = 0
    lesson_range = range(LESSON_MINUTES + drop_detection.WINDOW_MINUTES, 2 * LESSON_MINUTES + 1)
    for _ in range(LESSON_COUNT):
        snapshots = sample_snapshots(engaged_residuals, 2 * LESSON_MINUTES, repeat_probability, rng)
        control_means = compute_minute_means(snapshots, rng)
        false_learner_alert_count += sum(
            count_learner_alerts(row, lesson_range) for row in control_means.tolist()
        )
        false_class_alert_count += count_class_alerts(control_means, lesson_range)

        drop_start = int(
            rng.integers(
                (LESSON_MINUTES + 5) * SNAPSHOTS_PER_MINUTE,
                (2 * LESSON_MINUTES - 10) * SNAPSHOTS_PER_MINUTE,
            )
        )
        drop_end = drop_start + DROP_MINUTES * SNAPSHOTS_PER_MINUTE
        snapshots[:, drop_start:drop_end] = sample_snapshots(
            disengaged_residuals, DROP_MINUTES, repeat_probability, rng
        )
        drop_means = compute_minute_means(snapshots, rng)
        drop_minute = drop_start // SNAPSHOTS_PER_MINUTE
        detection_range = range(drop_minute + 1, drop_minute + 8)
        detected_learner_drop_count += sum(
            count_learner_alerts(row, detection_range) > 0 for row in drop_means.tolist()
        )
        detected_class_drop_count += count_class_alerts(drop_means, detection_range) > 0
    learner_hours = CLASS_SIZE * LESSON_COUNT
    cells = [
        f"{repeat_probability:.0%}",
        f"{100 * false_learner_alert_count / learner_hours:.2f}",
        f"{detected_learner_drop_count / learner_hours:.1%}",
        f"{false_class_alert_count} in {LESSON_COUNT} lessons",
        f"{detected_class_drop_count / LESSON_COUNT:.0%}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="path to wacv2016.parquet")
    parser.add_argument("--seed", type=int, default=1, help="the thresholds were tuned on seed 0")
    options = parser.parse_args()
    residuals = compute_residuals(options.data)
    print(
        "| Repeat probability | False alerts per 100 learner-hours "
        "| Drops detected | False class alerts | Class drops detected |"
    )
    print("|---|---|---|---|---|")
    for repeat_probability in (0, 0.5):
        print(simulate_lessons(*residuals, repeat_probability, options.seed))


if __name__ == "__main__":
    main()
