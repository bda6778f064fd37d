"""Builds the upload body for a frame: the model outputs, or a JPEG if the site accepts images."""

import hashlib
import logging
import shutil
import threading
from pathlib import Path
from typing import Any

import platformdirs

from lms_fer_client import frames
from lms_fer_client.api import ApiClient
from lms_fer_client.errors import CaptureError
from lms_fer_client.upload_queue import UploadBody
from lms_fer_ml.images import Frame

GRAPH_NAMES = ("locate", "describe")

logger = logging.getLogger(__name__)
# A stopped capture thread may still be downloading when the next one starts.
cache_lock = threading.Lock()


class FrameProcessor:
    def __init__(self, api_client: ApiClient) -> None:
        self.api_client = api_client
        cache_root = platformdirs.user_cache_path("lms-fer-client")
        self.cache_directory = cache_root / compute_short_hash(api_client.url)
        self.tracker: Any = None
        self.track: Any = None
        self.model_version: str | None = None
        self.has_failed = False

    def needs_model_load(self, config: dict[str, Any]) -> bool:
        model = config["model"]
        return bool(model) and model["version"] != self.model_version and not self.has_failed

    def apply_config(self, config: dict[str, Any]) -> None:
        """Reset the face track, and load or unload the model according to `config`."""
        self.track = None
        if self.needs_model_load(config):
            self.load_model(config["model"])
        elif not config["model"]:
            self.unload_model()
        if self.tracker is None and config["analysis"] == "device":
            raise CaptureError("cannot_analyse")

    def load_model(self, model: dict[str, str]) -> None:
        try:
            # Imported lazily, because importing ONNX Runtime fails on some processors.
            from lms_fer_ml.face.tracker import Tracker

            with cache_lock:
                self.tracker = Tracker(*self.get_or_download_graphs(model))
            self.model_version = model["version"]
        except CaptureError:
            raise
        except Exception as error:  # ONNX Runtime's exceptions have no common base class.
            self.disable_model(error)

    def unload_model(self) -> None:
        self.tracker = None
        self.model_version = None

    def get_or_download_graphs(self, model: dict[str, str]) -> tuple[Path, Path]:
        """Return the paths of `model`'s `locate` and `describe` graphs; download if not cached."""
        model_directory = self.cache_directory / compute_short_hash(model["version"])
        if not model_directory.exists():
            # Evict other versions, so that presence mode leaves no expression model on disk.
            shutil.rmtree(self.cache_directory, ignore_errors=True)
            temporary_directory = self.cache_directory / "partial"
            temporary_directory.mkdir(parents=True)
            for graph_name in GRAPH_NAMES:
                graph_bytes = self.api_client.download_file(model[graph_name])
                (temporary_directory / f"{graph_name}.onnx").write_bytes(graph_bytes)
            temporary_directory.rename(model_directory)
        return model_directory / "locate.onnx", model_directory / "describe.onnx"

    def disable_model(self, error: Exception) -> None:
        logger.warning("On-device inference failed: %s", error)
        self.unload_model()
        self.has_failed = True
        # Delete `cache_directory`, because the cached graphs may be corrupt.
        shutil.rmtree(self.cache_directory, ignore_errors=True)

    def build_upload_body(self, frame: Frame) -> UploadBody:
        """Return the model outputs for `frame`, or its JPEG if no model is loaded."""
        if self.tracker is None:
            return frames.encode_jpeg(frame)
        try:
            (detection,) = self.tracker.track_faces([frame], [self.track])
        except Exception as error:
            self.disable_model(error)
            raise CaptureError("analysis_failed") from None
        self.track = detection.track
        height, width = frame.pixels.shape
        model_outputs = {
            "model": self.model_version,
            "width": width,
            "height": height,
            "faces": detection.face_count,
            "blank": detection.is_blank,
        }
        # Presence mode has no probabilities, and must not upload the bounding box either.
        if detection.face and "probabilities" in detection.face:
            model_outputs["face"] = detection.face
        return model_outputs


def compute_short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
