"""The models that this site serves."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from lms_fer_ml import environment, registry
from lms_fer_ml.handwriting.kinds import CHARACTER, ENGLISH
from lms_fer_ml.manifest import Manifest

if TYPE_CHECKING:
    from lms_fer_ml.handwriting.recognizer import PageRecognizer


def get_active_weights_directory(name: str) -> Path:
    """Return the weights directory of model `name`: the site's override, or the bundled one."""
    if name == registry.EXPRESSION_MODEL:
        return settings.WEIGHTS
    custom_directory = settings.CUSTOM_MODELS_DIR / name
    if name in registry.REPLACEABLE_MODELS and custom_directory.exists():
        return custom_directory
    return registry.get_bundled_directory(name)


def get_recognizer(
    kind: str, language: str = ENGLISH, alphabet: str = CHARACTER, thread_count: int = 1
) -> PageRecognizer:
    """Return the recognizer of `kind`. `language` applies to lines, and `alphabet` to characters.

    The directory is looked up on every call, so a downloaded model is served without a restart.
    """
    name, directory = environment.resolve_handwriting_model(
        kind, language, alphabet, get_active_weights_directory
    )
    return load_recognizer(name, directory, thread_count, language)


def get_recognizer_labels(
    kind: str, language: str = ENGLISH, alphabet: str = CHARACTER
) -> list[str] | None:
    """Return the labels of the model of `get_recognizer`, or None for TrOCR, which has no list."""
    name, directory = environment.resolve_handwriting_model(
        kind, language, alphabet, get_active_weights_directory
    )
    manifest = Manifest.from_directory(directory)
    return manifest.labels if manifest.name == name else None


@functools.cache
def load_recognizer(
    name: str, weights_directory: Path, thread_count: int, language: str
) -> PageRecognizer:
    # Imported lazily, so that only processes that run recognition load OpenCV.
    from lms_fer_ml.handwriting.recognizer import create_recognizer

    return create_recognizer(name, settings.GRAPH_CACHE, weights_directory, thread_count, language)
