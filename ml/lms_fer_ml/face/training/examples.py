"""Conversion of labeled images to LDFER's training data, with the serving face detector."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from lms_fer_ml import images
from lms_fer_ml.errors import InputError
from lms_fer_ml.face.analyzer import AnalysisResult, Analyzer
from lms_fer_ml.face.networks import geometry, pipeline
from lms_fer_ml.face.outputs import EXPRESSIONS
from lms_fer_ml.face.training.task import UNLABELED, FaceDataset
from lms_fer_ml.training import datasets
from lms_fer_ml.training.datasets import Example

LABEL_ALIASES = {
    "happy": "happiness",
    "smiling": "happiness",
    "surprised": "surprise",
    "sad": "sadness",
    "angry": "anger",
    "disgusted": "disgust",
    "fearful": "fear",
}
# Patches store a face at FER+'s resolution, plus a margin for geometric augmentation.
PATCH_SIZE = 64
PATCH_SCALE = PATCH_SIZE / pipeline.TRAINING_RESOLUTION


def get_label_index(example: Example) -> int:
    raw_label = example.columns.get("label", example.columns.get("expression"))
    name = "" if raw_label is None else str(raw_label).strip().casefold()
    if not name and example.columns.get("votes"):
        return UNLABELED
    if (name := LABEL_ALIASES.get(name, name)) not in EXPRESSIONS:
        message = (
            f"the label {raw_label!r} is not one of {', '.join(EXPRESSIONS)}"
            if name
            else "it has no label"
        )
        raise InputError(message)
    return EXPRESSIONS.index(name)


def compute_soft_target(example: Example) -> Tensor | None:
    """Return the vote fraction per expression, or None if most are not in EXPRESSIONS."""
    if not (votes := example.columns.get("votes")):
        return functional.one_hot(torch.tensor(get_label_index(example)), len(EXPRESSIONS)).float()
    expression_votes = torch.tensor(votes[: len(EXPRESSIONS)]).float()
    return (
        expression_votes / expression_votes.sum()
        if expression_votes.sum() * 2 >= max(1, sum(votes))
        else None
    )


def validate_examples(examples: Sequence[Example]) -> Sequence[Example]:
    """Return `examples`, or raise InputError listing each invalid label and unreadable image."""
    error_messages = []
    for example in examples:
        try:
            get_label_index(example)
            decode_example(example)
        except (InputError, OSError) as error:
            error_messages.append(f"{example.name}: {getattr(error, 'strerror', None) or error}")
    datasets.raise_dataset_errors(error_messages)
    return examples


def decode_example(example: Example) -> images.Frame:
    return images.decode_frame(example.image, images.FILE_FORMATS)


def analyze_examples(
    examples: Sequence[Example], analyzer: Analyzer
) -> Iterator[tuple[images.Frame, AnalysisResult]]:
    for example in tqdm(examples, "finding faces", leave=False, disable=None):
        frame = decode_example(example)
        yield frame, analyzer.analyze_face_crop(frame)


def extract_patch(frame: images.Frame, result: AnalysisResult) -> tuple[Tensor, Tensor]:
    """Return a PATCH_SIZE square that contains the face, and the face's transform within it."""
    height, width = frame.pixels.shape
    pixels = torch.tensor(frame.pixels)[None, None].float()
    landmarks, score = (
        (result.outputs["landmarks"], result.outputs["score"])
        if result.outputs
        else (geometry.LANDMARK_TEMPLATE, 0)
    )
    image_box = torch.tensor([[0.0, 0, width, height]])
    transform = pipeline.compute_face_transforms(
        image_box, torch.tensor([landmarks]), torch.tensor([score])
    )
    if max(height, width) <= PATCH_SIZE:  # pad a small image, since resampling would blur it
        return functional.pad(
            pixels, (0, PATCH_SIZE - width, 0, PATCH_SIZE - height), "replicate"
        ), transform
    patch_transform = transform * torch.tensor([PATCH_SCALE, PATCH_SCALE, 1])
    margin = (PATCH_SIZE - pipeline.TRAINING_RESOLUTION) / 2
    face_transform = geometry.compute_box_transform(
        torch.tensor([[margin, margin, PATCH_SIZE - margin, PATCH_SIZE - margin]])
    )
    return geometry.warp_images_antialiased(pixels, patch_transform, PATCH_SIZE), face_transform


def build_face_dataset(examples: Sequence[Example], analyzer: Analyzer) -> FaceDataset:
    labeled_examples = [
        (example, target)
        for example in examples
        if (target := compute_soft_target(example)) is not None
    ]
    patches = [
        extract_patch(*frame_and_result)
        for frame_and_result in analyze_examples(
            [example for example, _ in labeled_examples], analyzer
        )
    ]
    return FaceDataset(
        images=torch.cat([patch.round().byte() for patch, _ in patches]),
        transforms=torch.cat([transform for _, transform in patches]),
        targets=torch.stack([target for _, target in labeled_examples]),
        labels=torch.tensor([get_label_index(example) for example, _ in labeled_examples]),
    )
