"""Comparing the thesis's eight encoder variants, each trained for the same CPU time."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lms_fer_ml.errors import InputError
from lms_fer_ml.handwriting.kinds import MATH
from lms_fer_ml.handwriting.networks.encoders import THESIS_VARIANTS
from lms_fer_ml.handwriting.networks.wap import WAP
from lms_fer_ml.handwriting.preprocessing.normalization import rescale_image
from lms_fer_ml.handwriting.training import samples, train
from lms_fer_ml.handwriting.training.formulas import FormulaTask
from lms_fer_ml.training import datasets
from lms_fer_ml.training.trainer import Trainer

BATCH_SIZE = 12  # a short run benefits more from extra updates than from low gradient variance
# The attention aligns within minutes on short formulas, and needs several times longer on all.
MAX_TOKEN_COUNT = 8
IMAGE_SCALE = 0.8  # for more formulas within the budget


def compare_variants(dataset_path: Path, cpu_seconds: int) -> dict[str, Any]:
    """Train each of THESIS_VARIANTS for `cpu_seconds` on short formulas; return its metrics."""
    examples = datasets.read_dataset(dataset_path)
    splits = samples.split_by_writer(examples, MATH, train.VALIDATION_FRACTIONS[MATH], seed=0)
    training_samples, validation_samples = map(select_short_formulas, splits)
    labels = train.build_vocabulary(MATH, [*training_samples, *validation_samples])
    task = FormulaTask(training_samples, validation_samples, labels)
    return {
        variant: run_trial(task, len(labels), variant, cpu_seconds) for variant in THESIS_VARIANTS
    }


def select_short_formulas(examples: Sequence[datasets.Example]) -> list[samples.Sample]:
    preprocessed_samples = samples.preprocess_examples(examples, MATH)
    short_samples = [
        samples.Sample(rescale_image(image, IMAGE_SCALE, IMAGE_SCALE), tokens)
        for image, tokens in preprocessed_samples
        if len(tokens) <= MAX_TOKEN_COUNT
    ]
    if not short_samples:
        raise InputError(
            "The training and validation parts each need a formula of at most "
            f"{MAX_TOKEN_COUNT} tokens."
        )
    return short_samples


def run_trial(
    task: FormulaTask, num_classes: int, variant: str, cpu_seconds: int
) -> dict[str, Any]:
    torch.manual_seed(0)
    model = WAP(num_classes, variant).to(memory_format=torch.channels_last)
    trainer = Trainer(model, task, train.DEFAULT_HYPERPARAMETERS[MATH])
    batches: list[Tensor] = []
    sample_count = 0
    start_time = time.process_time()
    while (progress := (time.process_time() - start_time) / cpu_seconds) < 1:
        batches = batches or task.make_batches(BATCH_SIZE)
        sample_count += len(batches[-1])
        trainer.set_progress(progress)
        trainer.run_step(batches.pop())
    with torch.no_grad():
        metrics = task.compute_validation_metrics(model.eval())
    return {
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "formulas_seen": sample_count,
        "validation_formulas": len(task.validation_samples),
        **{name: round(value, 3) for name, value in metrics.items()},
    }
