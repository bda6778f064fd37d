"""The environment variables that both the library and the service's settings read."""

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from lms_fer_ml import registry
from lms_fer_ml.handwriting.kinds import CHARACTER, ENGLISH, LINE
from lms_fer_ml.handwriting.trocr import files as trocr_files


def get_weights_directory() -> Path:
    bundled_directory = registry.get_bundled_directory(registry.EXPRESSION_MODEL)
    return Path(os.environ.get("LMS_FER_WEIGHTS") or bundled_directory).expanduser()


def get_cache_directory() -> Path:
    return Path(os.environ.get("LMS_FER_CACHE_DIR") or platformdirs.user_cache_dir("lms-fer"))


def get_trocr_directory() -> Path:
    """Return the destination of `lms-fer download-model line`. The demo shares the default."""
    data_directory = os.environ.get("LMS_FER_DATA_DIR") or platformdirs.user_data_dir("lms-fer")
    return Path(data_directory, "models", trocr_files.MODEL_NAME).expanduser().resolve()


def find_trocr_directory(kind: str, language: str) -> Path | None:
    """Return the directory of TrOCR if it is installed and reads `kind` in `language`."""
    if (kind, language) != (LINE, ENGLISH):
        return None
    directory = get_trocr_directory()
    return directory if trocr_files.is_installed(directory) else None


def resolve_handwriting_model(
    kind: str, language: str, alphabet: str, get_directory: Callable[[str], Path]
) -> tuple[str, Path]:
    """Return the model's name, and TrOCR's directory if it applies, else `get_directory(name)`."""
    name = alphabet if kind == CHARACTER else kind
    return name, find_trocr_directory(kind, language) or get_directory(name)


def get_device() -> str:
    return os.environ.get("LMS_FER_DEVICE", "auto")
