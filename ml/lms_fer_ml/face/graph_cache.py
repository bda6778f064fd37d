"""The paths and version of the face pipeline's graphs."""

import hashlib
from pathlib import Path

from lms_fer_ml import registry
from lms_fer_ml.errors import InputError
from lms_fer_ml.manifest import WEIGHTS_FILE, Manifest


def compute_face_graph_version(weights_directory: Path) -> str:
    """Return a hash of the graph versions of the detector and the model in `weights_directory`."""
    detector_weights_directory = registry.get_bundled_directory(registry.DETECTOR_MODEL)
    versions = "".join(
        map(registry.compute_graph_version, [detector_weights_directory, weights_directory])
    )
    return hashlib.sha256(versions.encode()).hexdigest()[: registry.HASH_LENGTH]


def get_model_name(weights_directory: Path, presence_only: bool) -> str:
    return (
        "mtcnn"
        if presence_only
        else f"ldfer-{registry.hash_files(weights_directory / WEIGHTS_FILE)}"
    )


def get_face_model_paths(
    cache_directory: Path, weights_directory: Path, presence_only: bool, use_float: bool = False
) -> tuple[Path, Path]:
    """Return the paths of the detector graph and the attribute graph for `weights_directory`.

    If `presence_only`, the second path is the face verification graph. If `use_float`, it has
    no 8-bit layers. Missing graphs are exported to `cache_directory`.
    """
    detector_weights_directory = registry.get_bundled_directory(registry.DETECTOR_MODEL)
    detector_directory = registry.get_or_export_graphs(cache_directory, detector_weights_directory)
    locate_path = detector_directory / registry.LOCATE_GRAPH
    if presence_only:
        return locate_path, detector_directory / registry.PRESENCE_GRAPH
    if (name := Manifest.from_directory(weights_directory).name) != registry.EXPRESSION_MODEL:
        raise InputError(
            f"{weights_directory} holds a model named {name!r}, not an expression model."
        )
    filename = registry.FLOAT_DESCRIBE_GRAPH if use_float else registry.DESCRIBE_GRAPH
    return locate_path, registry.get_or_export_graphs(cache_directory, weights_directory) / filename
