"""Converts the parsed flags of `lms-fer ml` to the arguments of the training code."""

from argparse import Namespace
from pathlib import Path

from django.conf import settings

from lms_fer.model_registry import get_active_weights_directory
from lms_fer_ml.training.config import TrainingConfig


def get_weights_directory(options: Namespace, model_name: str) -> Path:
    return options.weights or get_active_weights_directory(model_name)


def get_device_name(options: Namespace) -> str:
    return options.device or settings.DEVICE


def build_training_config(options: Namespace, model_name: str) -> TrainingConfig:
    return TrainingConfig(
        data_path=options.data,
        output_directory=options.output,
        validation_path=options.validation,
        initial_weights=get_weights_directory(options, model_name) if options.fine_tune else None,
        epochs=options.epochs,
        batch_size=options.batch_size,
        learning_rate=options.learning_rate,
        seed=options.seed or 0,
        device=get_device_name(options),
        credit=options.credit or "",
        terms=options.terms or "",
    )
