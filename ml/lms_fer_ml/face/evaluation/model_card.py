"""Computing the model card's metrics on the public datasets."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lms_fer_ml import images
from lms_fer_ml.face.analyzer import AnalysisResult, Analyzer
from lms_fer_ml.face.evaluation import expression, frames, occlusion, textures
from lms_fer_ml.face.postprocessing import Status
from lms_fer_ml.face.training import engagement, pose
from lms_fer_ml.training import datasets, plots
from lms_fer_ml.training.datasets import Example
from lms_fer_ml.training.metrics import compute_wilson_interval

CROPPED_DATASETS = ("ferplus_test", "ckplus", "jaffe")
BRIGHTNESS_FACTORS = {"full light": 1, "a third of the light": 1 / 3}


def compute_card_metrics(
    data_directory: Path, output_directory: Path, analyzer: Analyzer
) -> dict[str, Any]:
    """Return the metrics by dataset, and write confusion.png to `output_directory`."""

    def load_examples(name: str) -> list[Example]:
        return datasets.read_dataset(data_directory / f"{name}.parquet")

    metrics = {}
    predictions = {}
    for name in CROPPED_DATASETS:
        metrics[name], predictions[name] = expression.evaluate_model(load_examples(name), analyzer)
    plots.plot_confusion_matrices(predictions, output_directory / "confusion.png")
    return metrics | {
        "london": evaluate_portraits(load_examples("london"), analyzer),
        "fairface": compute_detection_rates_by_race(load_examples("fairface"), analyzer),
        "fairface_called_covered": compute_covered_rates_by_race(
            load_examples("fairface"), analyzer
        ),
        "london_covered": occlusion.evaluate_covered_portraits(load_examples("london"), analyzer),
        "false_faces": compute_false_face_rate(analyzer),
        "intel": count_statuses_by_person_count(load_examples("intel"), analyzer),
        "found": compute_webcam_detection_rates(load_examples, analyzer),
        "pose": pose.cross_validate(pose.extract_features(load_examples("pointing04"))),
        "engagement": engagement.cross_validate(
            engagement.extract_samples(load_examples("wacv2016"), analyzer)
        ),
        "engagement_by_group": compute_engagement_by_group(load_examples("london"), analyzer),
        "engagement_by_pose": compute_engagement_by_pose(load_examples("pointing04"), analyzer),
    }


def analyze_image(image: bytes, analyzer: Analyzer) -> AnalysisResult:
    return analyzer.analyze_frames([images.decode_frame(image)])[0]


def compute_rates_by_column(
    column: str, examples: Sequence[Example], outcomes: Iterable[bool]
) -> dict[str, Any]:
    """Return the success rate of `outcomes` for each value of `column`."""
    groups = defaultdict(list)
    for example, outcome in zip(examples, outcomes, strict=True):
        groups[str(example.columns[column])].append(bool(outcome))
    return {
        name: compute_wilson_interval(sum(group), len(group))
        for name, group in sorted(groups.items())
    }


def evaluate_portraits(examples: Sequence[Example], analyzer: Analyzer) -> dict[str, Any]:
    """Return how many people's smiling portrait reads happier than their neutral one."""
    happiness_by_subject: dict[str, dict[str, float]] = defaultdict(dict)
    for example in examples:
        prediction = analyze_image(frames.pad_to_frame(example.image), analyzer).prediction
        happiness = prediction.probabilities["happiness"] if prediction.probabilities else math.nan
        happiness_by_subject[example.columns["subject"]][example.columns["expression"]] = happiness
    outcomes = [pair["smiling"] > pair["neutral"] for pair in happiness_by_subject.values()]
    return compute_wilson_interval(sum(outcomes), len(outcomes))


def compute_false_face_rate(analyzer: Analyzer) -> dict[str, Any]:
    outcomes = [
        analyzer.locate_face(frame)[0] in (Status.OK, Status.MULTIPLE_FACES)
        for frame in textures.generate_texture_frames()
    ]
    return compute_wilson_interval(sum(outcomes), len(outcomes))


def compute_covered_rates_by_race(
    examples: Sequence[Example], analyzer: Analyzer
) -> dict[str, Any]:
    """Return the fraction of faces whose eyes or mouth are called covered, rightly or not."""
    predictions = (
        analyzer.analyze_frames([frames.build_frame_from_crop(example.image)])[0].prediction
        for example in examples
    )
    outcomes = (
        prediction.status is Status.OK
        and None in (prediction.eye_opening, prediction.mouth_opening)
        for prediction in predictions
    )
    return compute_rates_by_column("race", examples, outcomes)


def is_face_detected(frame: images.Frame, analyzer: Analyzer) -> bool:
    return analyzer.locate_face(frame)[0] is Status.OK


def compute_detection_rates_by_race(
    examples: Sequence[Example], analyzer: Analyzer
) -> dict[str, Any]:
    detection_rates = {}
    for name, brightness in BRIGHTNESS_FACTORS.items():
        outcomes = (
            is_face_detected(frames.build_frame_from_crop(example.image, brightness), analyzer)
            for example in examples
        )
        detection_rates[name] = compute_rates_by_column("race", examples, outcomes)
    return detection_rates


def count_statuses_by_person_count(
    examples: Sequence[Example], analyzer: Analyzer
) -> dict[str, Any]:
    status_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        status = analyze_image(example.image, analyzer).prediction.status
        status_counts[f"{example.columns['people']} people"][status] += 1
    return dict(sorted(status_counts.items()))


def compute_webcam_detection_rates(
    load_examples: Callable[[str], list[Example]], analyzer: Analyzer
) -> dict[str, Any]:
    frames_by_dataset = {
        "intel, one person": (
            images.decode_frame(example.image)
            for example in load_examples("intel")
            if example.columns["people"] == 1
        ),
        "casual": (images.decode_frame(example.image) for example in load_examples("casual")),
        "wacv2016 crops, placed": (
            frames.build_frame_from_crop(example.image) for example in load_examples("wacv2016")
        ),
    }
    detection_rates = {}
    for name, dataset_frames in frames_by_dataset.items():
        outcomes = [is_face_detected(frame, analyzer) for frame in dataset_frames]
        detection_rates[name] = compute_wilson_interval(sum(outcomes), len(outcomes))
    return detection_rates


def compute_engagement_by_group(examples: Sequence[Example], analyzer: Analyzer) -> dict[str, Any]:
    """Return the mean estimate by expression, gender and ethnicity, against the default baseline.

    All subjects face the camera, so a difference between groups is a bias.
    """
    groups = defaultdict(list)
    for example in examples:
        estimate = analyze_image(frames.pad_to_frame(example.image), analyzer).prediction.engagement
        if estimate is not None:
            for column in ("expression", "gender", "ethnicity"):
                groups[example.columns[column]].append(estimate)
    return {
        name: {"mean": round(float(np.mean(estimates)), 3), "of": len(estimates)}
        for name, estimates in sorted(groups.items())
    }


def compute_engagement_by_pose(examples: Sequence[Example], analyzer: Analyzer) -> dict[str, Any]:
    """Return the mean estimate and the attention states at three (yaw, pitch) head poses."""
    poses = {"ahead": (0, 0), "down 30°": (0, -30), "aside 45°": (45, 0)}
    metrics = {}
    for name, (yaw, pitch) in poses.items():
        predictions = [
            analyze_image(example.image, analyzer).prediction
            for example in examples
            if abs(example.columns["yaw"]) == yaw and example.columns["pitch"] == pitch
        ]
        estimates = [row.engagement for row in predictions if row.engagement is not None]
        metrics[name] = {
            "mean": round(float(np.mean(estimates)), 3) if estimates else None,
            "attention": dict(Counter(str(row.attention) for row in predictions)),
        }
    return metrics
