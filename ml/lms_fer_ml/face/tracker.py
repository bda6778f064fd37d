"""Face detection and tracking, for the server and the desktop client.

The browser client implements the same algorithm in JavaScript.
"""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lms_fer_ml.images import Frame
from lms_fer_ml.runtime import create_inference_session, should_use_cuda

DETECTION_INTERVAL_FRAMES = 8
CPU_BATCH_SIZES = tuple(range(1, 9))  # larger batches use more memory and are no faster
CUDA_BATCH_SIZES = (16, 256)  # few, because CUDA plans its kernels again for each new shape

GraphOutputs = dict[str, Any]


class Track(NamedTuple):
    """The face box in a learner's previous frame, and the frame count since the last detection."""

    box: list[float]
    age: int = 0


@dataclasses.dataclass(frozen=True)
class FaceDetection:
    """One frame's face count and blank flag from the detector, and its face attributes, if any."""

    face_count: int = 1
    is_blank: bool = False
    face: GraphOutputs | None = None
    age: int = 0

    @property
    def has_one_face(self) -> bool:
        return self.face_count == 1 and not self.is_blank

    @property
    def track(self) -> Track | None:
        return Track(self.face["box"], self.age) if self.face else None


class Tracker:
    def __init__(
        self,
        detector_path: Path,
        attribute_model_path: Path,
        device: str = "cpu",
        thread_count: int = 1,
    ) -> None:
        # The detector takes one frame and its shapes vary, so CUDA runs it slower than a CPU.
        self.detector_session = create_inference_session(detector_path, "cpu", thread_count)
        self.attribute_session = create_inference_session(
            attribute_model_path, device, thread_count
        )
        self.batch_sizes = CUDA_BATCH_SIZES if should_use_cuda(device) else CPU_BATCH_SIZES
        self.output_names = [output.name for output in self.attribute_session.get_outputs()]

    def track_faces(
        self, frames: Sequence[Frame], tracks: Sequence[Track | None] = ()
    ) -> list[FaceDetection]:
        """Return a detection for each of `frames`, starting from the corresponding box in `tracks`.

        The detector runs only on frames whose track is missing, expired or lost.
        """
        active_tracks = {
            index: track
            for index, track in enumerate(tracks)
            if track and track.age + 1 < DETECTION_INTERVAL_FRAMES
        }
        tracked_faces = self.predict_attributes(
            frames, {index: track.box for index, track in active_tracks.items()}
        )
        detections = {
            index: FaceDetection(face=face, age=active_tracks[index].age + 1)
            for index, face in tracked_faces.items()
            if not face["lost"]
        }
        detected_boxes = {}
        for index, frame in enumerate(frames):
            if index not in detections:
                detections[index], box = self.detect_face(frame)
                if detections[index].has_one_face:
                    detected_boxes[index] = box
        for index, face in self.predict_attributes(frames, detected_boxes).items():
            detections[index] = FaceDetection(face=face)
        return [detections[index] for index in range(len(frames))]

    def detect_face(self, frame: Frame) -> tuple[FaceDetection, list[float]]:
        """Return the detection for `frame`, without face attributes, and the primary face's box."""
        box, face_count, is_blank = self.detector_session.run(None, {"frames": frame.pixels[None]})
        return FaceDetection(int(face_count), bool(is_blank)), box.tolist()

    def predict_attributes(
        self, frames: Sequence[Frame], boxes: dict[int, list[float]]
    ) -> dict[int, GraphOutputs]:
        """Return the attribute graph's outputs for `boxes`, both keyed by index into `frames`."""
        indices_by_shape = defaultdict(list)
        for index in boxes:
            indices_by_shape[frames[index].pixels.shape].append(index)
        outputs_by_index = {}
        for shape_indices in indices_by_shape.values():
            for indices in itertools.batched(shape_indices, self.batch_sizes[-1], strict=False):
                batch_size = next(size for size in self.batch_sizes if size >= len(indices))
                padded_indices = indices + indices[-1:] * (batch_size - len(indices))
                inputs = {
                    "frames": np.stack([frames[index].pixels for index in padded_indices]),
                    "hints": np.array([boxes[index] for index in padded_indices], np.float32),
                }
                batch_outputs = [
                    output[: len(indices)].tolist()
                    for output in self.attribute_session.run(None, inputs)
                ]
                for index, *values in zip(indices, *batch_outputs, strict=True):
                    outputs_by_index[index] = dict(zip(self.output_names, values, strict=True))
        return outputs_by_index
