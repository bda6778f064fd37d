"""The `lms-fer ml` subcommands of the handwriting models. Each returns the metrics to print."""

from argparse import Namespace
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from lms_fer.operations.ml_commands.arguments import build_training_config, get_weights_directory
from lms_fer_ml.experiments import cosine_convolution, wap_encoders
from lms_fer_ml.handwriting.evaluation import accuracy
from lms_fer_ml.handwriting.kinds import ENGLISH
from lms_fer_ml.handwriting.recognizer import create_recognizer
from lms_fer_ml.handwriting.training import character_sets, train
from lms_fer_ml.handwriting.training.line_renderer import LineRenderer
from lms_fer_ml.training import datasets

DEFAULT_ENCODER_CPU_SECONDS = 300
DEFAULT_COSINE_STEP_COUNT = 1000


def prepare_characters(options: Namespace) -> dict[str, Any]:
    if not options.fonts:
        raise CommandError("`lms-fer ml prepare characters` requires --fonts.")
    return character_sets.write_character_sets(
        options.data, options.fonts, options.output, options.seed or 0
    )


def train_model(options: Namespace) -> dict[str, Any]:
    return train.train_model(
        options.model,
        build_training_config(options, options.model),
        variant=options.variant,
        line_renderer=LineRenderer(options.fonts, options.words) if options.fonts else None,
        symbols_path=options.symbols,
    ).figures


def evaluate_model(options: Namespace) -> dict[str, Any]:
    weights_directory = get_weights_directory(options, options.model)
    recognizer = create_recognizer(
        options.model,
        settings.GRAPH_CACHE,
        weights_directory,
        options.threads or 1,
        options.language or ENGLISH,
    )
    training_examples = datasets.read_dataset(options.trained_on) if options.trained_on else ()
    examples = datasets.read_dataset(options.data)
    return accuracy.evaluate_model(recognizer, examples, training_examples, bool(options.staged))


def compare_encoders(options: Namespace) -> dict[str, Any]:
    cpu_seconds = options.budget or DEFAULT_ENCODER_CPU_SECONDS
    return wap_encoders.compare_variants(options.data, cpu_seconds)


def compare_convolutions(options: Namespace) -> dict[str, Any]:
    step_count = options.budget or DEFAULT_COSINE_STEP_COUNT
    return cosine_convolution.run_experiment(options.data, step_count)
