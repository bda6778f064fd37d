"""Face analysis from frames to predictions, for the command line and the workers."""

from collections.abc import Sequence
from pathlib import Path

from lms_fer_ml import registry
from lms_fer_ml.face import graph_cache
from lms_fer_ml.face.postprocessing import (
    AnalysisResult,
    FacePrediction,
    Postprocessor,
    Status,
    get_detection_status,
)
from lms_fer_ml.face.tracker import FaceDetection, Track, Tracker
from lms_fer_ml.images import Frame
from lms_fer_ml.runtime import should_use_cuda

# Minimum detection height in a face crop, as a fraction of the crop's shorter side. Smaller
# detections are false positives or background faces.
MIN_CROPPED_FACE_FRACTION = 0.3


class Analyzer(Tracker):
    def __init__(
        self,
        cache_directory: Path,
        weights_directory: Path | None = None,
        *,
        presence_only: bool = False,
        device: str = "cpu",
        thread_count: int = 1,
    ) -> None:
        weights_directory = weights_directory or registry.get_bundled_directory(
            registry.EXPRESSION_MODEL
        )
        super().__init__(
            *graph_cache.get_face_model_paths(
                cache_directory, weights_directory, presence_only, should_use_cuda(device)
            ),
            device,
            thread_count,
        )
        self.postprocessor = Postprocessor.from_weights(weights_directory)
        self.model_name = graph_cache.get_model_name(weights_directory, presence_only)

    def analyze_frames(
        self, frames: Sequence[Frame], tracks: Sequence[Track | None] = ()
    ) -> list[AnalysisResult]:
        return list(map(self.build_result, frames, self.track_faces(frames, tracks), strict=True))

    def analyze_face_crop(self, frame: Frame) -> AnalysisResult:
        """Analyze `frame` as a face crop. If no face is detected, the box is the entire `frame`."""
        height, width = frame.pixels.shape
        outputs = self.predict_attributes([frame], {0: [0, 0, width, height]})[0]
        if outputs["lost"]:
            status, box = self.locate_face(frame)
            if status is Status.UNUSABLE:
                return AnalysisResult(FacePrediction(status))
            min_face_height = MIN_CROPPED_FACE_FRACTION * min(height, width)
            if status is not Status.NO_FACE and box[3] - box[1] > min_face_height:
                detected_outputs = self.predict_attributes([frame], {0: box})[0]
                outputs = max(outputs, detected_outputs, key=lambda candidate: candidate["score"])
        return self.build_result(frame, FaceDetection(face=outputs))

    def locate_face(self, frame: Frame) -> tuple[Status, list[float]]:
        detection, box = self.detect_face(frame)
        return get_detection_status(detection), box

    def build_result(self, frame: Frame, detection: FaceDetection) -> AnalysisResult:
        return self.postprocessor.build_result(detection, frame.pixels.shape, frame.scale)
