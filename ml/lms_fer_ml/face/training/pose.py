"""Fitting the pose head on Pointing'04, with leave-one-subject-out cross-validation."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from lms_fer_ml import images, registry
from lms_fer_ml.face.export_detector import load_proposer
from lms_fer_ml.face.networks import geometry
from lms_fer_ml.face.networks.pipeline import FaceDetector
from lms_fer_ml.face.networks.pose import PoseHead
from lms_fer_ml.manifest import Manifest
from lms_fer_ml.training import serialization
from lms_fer_ml.training.config import TrainingConfig
from lms_fer_ml.training.datasets import Example, read_dataset

MAX_YAW_DEGREES = 60
MAX_PITCH_DEGREES = 30
BOXES_PER_FACE = 6
RIDGE_PENALTY = 1500


@dataclasses.dataclass(frozen=True)
class PoseDataset:
    """Copy 0 of a face uses the detected box. The other copies are jittered or mirrored."""

    features: NDArray[np.float32]  # faces × copies × features
    angles: NDArray[np.float32]  # faces × copies × 2
    subjects: NDArray[np.int64]
    undetected_count: int


@torch.no_grad()
def extract_features(examples: Sequence[Example]) -> PoseDataset:
    """Return the O-Net features of `examples` within MAX_YAW_DEGREES and MAX_PITCH_DEGREES."""
    torch.manual_seed(0)
    detector = FaceDetector(load_proposer(registry.get_bundled_directory(registry.DETECTOR_MODEL)))
    examples = [
        example
        for example in examples
        if abs(example.columns["yaw"]) <= MAX_YAW_DEGREES
        and abs(example.columns["pitch"]) <= MAX_PITCH_DEGREES
    ]
    features = []
    angles = []
    subjects = []
    for example in tqdm(examples, "pose", leave=False, disable=None):
        frames = torch.tensor(images.decode_frame(example.image).pixels)[None]
        box, face_count, _ = detector(frames)
        if not face_count:
            continue
        boxes = box.repeat(BOXES_PER_FACE, 1)
        boxes[1:] += (
            torch.randn(BOXES_PER_FACE - 1, 4) * 0.04 * geometry.compute_longest_sides(box[None])
        )
        mirrored_boxes = boxes[:, [2, 1, 0, 3]]
        mirrored_boxes[:, [0, 2]] = frames.shape[2] - mirrored_boxes[:, [0, 2]]
        frame = frames[:, None].float()
        faces = detector.refine(frame, geometry.make_square_boxes(boxes))
        mirrored_faces = detector.refine(frame.flip(3), geometry.make_square_boxes(mirrored_boxes))
        features.append(torch.cat([faces.features, mirrored_faces.features]))
        # In Pointing'04, yaw is positive towards the left of the image.
        yaw = -example.columns["yaw"]
        pitch = example.columns["pitch"]
        angles.append([[yaw, pitch]] * BOXES_PER_FACE + [[-yaw, pitch]] * BOXES_PER_FACE)
        subjects.append(example.columns["subject"])
    return PoseDataset(
        torch.stack(features).numpy(),
        np.array(angles, np.float32),
        np.array(subjects),
        undetected_count=len(examples) - len(subjects),
    )


@torch.no_grad()
def fit_model(features: NDArray[np.float32], angles: NDArray[np.float32]) -> PoseHead:
    feature_matrix = features.reshape(-1, features.shape[-1])
    scale = StandardScaler().fit(feature_matrix).scale_.clip(min=0.03)
    ridge = Ridge(RIDGE_PENALTY).fit(feature_matrix / scale, angles.reshape(-1, 2))
    head = PoseHead()
    head.weight.copy_(torch.tensor(ridge.coef_ / scale))
    head.bias.copy_(torch.tensor(ridge.intercept_))
    return head


@torch.no_grad()
def cross_validate(dataset: PoseDataset) -> dict[str, float]:
    """Return the leave-one-subject-out mean absolute errors, in degrees."""
    errors = np.zeros((len(dataset.subjects), 2))
    for subject in np.unique(dataset.subjects):
        is_test = dataset.subjects == subject
        head = fit_model(dataset.features[~is_test], dataset.angles[~is_test])
        predictions = head(torch.tensor(dataset.features[is_test, 0])).numpy()
        errors[is_test] = predictions - dataset.angles[is_test, 0]
    yaw_error, pitch_error = np.abs(errors).mean(axis=0).round(2).tolist()
    return {
        "yaw_error": yaw_error,
        "pitch_error": pitch_error,
        "faces": len(errors),
        "missed": dataset.undetected_count,
    }


def train_model(config: TrainingConfig) -> Manifest:
    """Fit and save the pose head, and return its manifest."""
    dataset = extract_features(read_dataset(config.data_path))
    manifest = config.build_manifest(
        "pose",
        ["yaw", "pitch"],
        "the 256 features of O-Net's last hidden layer",
        settings={"ridge_penalty": RIDGE_PENALTY},
        metrics=dict(cross_validate(dataset)),
        default_credit="Pointing'04 (Gourier, Hall and Crowley, INRIA)",
        default_terms="any purpose, with citation",
    )
    model = fit_model(dataset.features, dataset.angles)
    serialization.save_model(model, manifest, config.output_directory)
    return manifest
