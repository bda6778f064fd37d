"""Expression accuracy, measured on the ONNX models that the service runs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lms_fer_ml.face.analyzer import AnalysisResult, Analyzer
from lms_fer_ml.face.outputs import EXPRESSIONS
from lms_fer_ml.face.training.examples import analyze_examples, get_label_index, validate_examples
from lms_fer_ml.face.training.task import UNLABELED
from lms_fer_ml.training.datasets import Example
from lms_fer_ml.training.metrics import ClassPredictions

CONFIDENCE_THRESHOLDS = (0.5, 0.7, 0.9)


def filter_labeled_examples(examples: Sequence[Example]) -> list[Example]:
    """Validate `examples` and return those that have a label."""
    return [
        example for example in validate_examples(examples) if get_label_index(example) != UNLABELED
    ]


def collect_predictions(
    examples: Sequence[Example], results: Iterable[AnalysisResult]
) -> ClassPredictions:
    no_prediction = [0.0] * len(EXPRESSIONS)
    probabilities = np.array(
        [result.outputs["probabilities"] if result.outputs else no_prediction for result in results]
    )
    return ClassPredictions(
        EXPRESSIONS, np.array([get_label_index(example) for example in examples]), probabilities
    )


def evaluate_model(
    examples: Sequence[Example], analyzer: Analyzer
) -> tuple[dict[str, Any], ClassPredictions]:
    """Return the metrics and the predictions for the labeled face crops in `examples`."""
    examples = filter_labeled_examples(examples)
    results = [result for _, result in analyze_examples(examples, analyzer)]
    predictions = collect_predictions(examples, results)
    metrics = predictions.compute_summary_metrics()
    # These are scored on the network's output, although the service reports no expression.
    metrics["mouth_covered"] = sum(
        result.measures.mouth_opening is None for result in results if result.measures
    )
    metrics["answering_from"] = {
        str(threshold): predictions.compute_selective_accuracy(threshold)
        for threshold in CONFIDENCE_THRESHOLDS
    }
    is_unseen = [not example.columns.get("seen_in_training") for example in examples]
    if any(is_unseen) and not all(is_unseen):
        metrics["without_seen_in_training"] = predictions.select_rows(
            is_unseen
        ).compute_summary_metrics()
    return metrics, predictions
