"""The model that clients run on the device: its version, graph files and postprocessor."""

import dataclasses
import gzip
from functools import cache, lru_cache
from pathlib import Path

from django.conf import settings

from lms_fer.courses.models import Mode
from lms_fer_ml.face import graph_cache
from lms_fer_ml.face.postprocessing import Postprocessor

GRAPH_NAMES = ("locate", "describe")


@dataclasses.dataclass(frozen=True)
class OnDeviceModel:
    version: str  # depends on the weights, the graph source code and the site mode
    name: str  # stored in Snapshot.model
    presence_only: bool
    postprocessor: Postprocessor

    def get_graph_path(self, name: str) -> Path:
        graph_paths = graph_cache.get_face_model_paths(
            settings.GRAPH_CACHE, settings.WEIGHTS, self.presence_only
        )
        return graph_paths[GRAPH_NAMES.index(name)]


@cache
def get_on_device_model(mode: str) -> OnDeviceModel:
    presence_only = mode == Mode.PRESENCE
    return OnDeviceModel(
        f"{mode}-{graph_cache.compute_face_graph_version(settings.WEIGHTS)}",
        graph_cache.get_model_name(settings.WEIGHTS, presence_only),
        presence_only,
        Postprocessor.from_weights(settings.WEIGHTS),
    )


@lru_cache(len(GRAPH_NAMES))
def compress_graph(graph_path: Path) -> bytes:
    return gzip.compress(graph_path.read_bytes(), compresslevel=4)
