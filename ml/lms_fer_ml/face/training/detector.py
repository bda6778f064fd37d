"""Training the proposal network on synthetic scenes, with hard negative mining."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lms_fer_ml.face.networks import geometry
from lms_fer_ml.face.networks.mtcnn import Refiner
from lms_fer_ml.face.networks.proposer import REFERENCE_SIDE, STRIDE, ProposalNetwork
from lms_fer_ml.face.training import measures, scenes
from lms_fer_ml.face.training.measures import IMAGE_SIDE
from lms_fer_ml.face.training.occluders import occlude_faces
from lms_fer_ml.face.training.scenes import FaceCrop, SceneBuilder
from lms_fer_ml.face.training.task import run_network
from lms_fer_ml.manifest import Manifest
from lms_fer_ml.registry import DETECTOR_MODEL
from lms_fer_ml.training import datasets, serialization
from lms_fer_ml.training.config import TrainingConfig
from lms_fer_ml.training.trainer import (
    Hyperparameters,
    Trainer,
)

DEFAULT_HYPERPARAMETERS = Hyperparameters(
    epochs=10, batch_size=48, learning_rate=0.006, weight_decay=0.05
)
CREDIT = "FairFace's training part (Kärkkäinen and Joo), over Debian's wallpaper photographs"
TERMS = (
    "FairFace is CC BY 4.0. The wallpapers are CC0, CC BY, CC BY-SA, MIT or GPL. "
    "The graphs also contain O-Net's weights from facenet-pytorch 2.5.3, which is MIT"
)
VALIDATION_FRACTION = 0.05  # the last rows of the data
VALIDATION_SCENE_COUNT = 512
HARD_NEGATIVE_COUNT = 4  # cells per scene
# Distances from a face's center, in box sides. Cells between the two have no face target.
POSITIVE_RADIUS = 0.2
NEGATIVE_RADIUS = 0.45
MIN_BOX_SCORE = 0.5
BOX_BATCH_SIZE = 32
BOX_TO_ALIGNMENT_RATIO = 1.15  # the side of a typical box over that of the aligned face
OCCLUDED_BATCH_FRACTION = 0.7  # of the batches, whose synthetically covered faces are added


@torch.no_grad()
def build_face_crops(rows: list[datasets.Example], occluded_fraction: float) -> list[FaceCrop]:
    """Return the faces of `rows`, with O-Net's boxes, since O-Net is the next stage."""
    faces = measures.build_measured_faces(rows)
    refiner = Refiner()
    crops: list[FaceCrop] = []
    for indices in torch.arange(len(rows)).split(BOX_BATCH_SIZE):
        pixels = faces.images[indices]
        matrices, centers = faces.transforms[indices].split(2, dim=2)
        half_sides = matrices[:, :, 0].norm(dim=1, keepdim=True) * BOX_TO_ALIGNMENT_RATIO / 2
        boxes = torch.cat([centers[..., 0] - half_sides, centers[..., 0] + half_sides], dim=1)
        refined = refiner(pixels.float(), boxes)
        boxes = torch.where((refined.scores > MIN_BOX_SCORE)[:, None], refined.boxes, boxes)
        # The first two columns of each transform hold the side, and the last the center.
        box_parameters = geometry.compute_box_transform(boxes)[:, [0, 1, 0], [2, 2, 0]].tolist()
        crops += (
            FaceCrop(image[0].numpy(), *box)
            for image, box in zip(pixels, box_parameters, strict=True)
        )
        if torch.rand(()) < occluded_fraction:
            to_template = matrices.inverse() @ torch.cat(
                [torch.eye(2).expand_as(matrices) * IMAGE_SIDE, IMAGE_SIDE / 2 - centers], dim=2
            )
            occluded_pixels, occlusions = occlude_faces(pixels / 255, to_template)
            crops += (
                FaceCrop((image[0] * 255).byte().numpy(), *box)
                for image, box, occlusion in zip(
                    occluded_pixels, box_parameters, occlusions, strict=True
                )
                if occlusion.any()
            )
    return crops


def build_batch(builder: SceneBuilder, scene_count: int) -> tuple[Tensor, Tensor]:
    """Return N×1×SCENE_SIDE×SCENE_SIDE pixels, and N×slots×3 placements."""
    pixels, placements = zip(*(builder.build_scene() for _ in range(scene_count)), strict=True)
    return torch.from_numpy(np.stack(pixels))[:, None].float(), torch.tensor(placements)


class CellAssignment:
    """The relation of each output cell to each face slot. Tensors are N×slots×cells."""

    def __init__(self, placements: Tensor) -> None:
        positions = torch.arange(0, scenes.SCENE_SIDE, STRIDE)
        offsets = placements[:, :, None, :2] - torch.cartesian_prod(positions, positions).flip(1)
        distances = offsets.norm(dim=3)
        is_present = placements[:, :, 2:] > 0
        sides = placements[:, :, 2:].clamp(min=1)
        is_nearest = distances == distances.amin(dim=2, keepdim=True)
        self.is_positive = is_present & (is_nearest | (distances < POSITIVE_RADIUS * sides))
        self.is_near = is_present & (distances < NEGATIVE_RADIUS * sides + STRIDE / 2)
        log_sizes = (sides / REFERENCE_SIDE).log().expand_as(distances)
        self.box_targets = torch.cat([offsets / sides[..., None], log_sizes[..., None]], dim=3)

    def select_face_logits(self, logits: Tensor) -> Tensor:
        """Return the highest logit of each slot's positive cells."""
        return logits[:, None].masked_fill(~self.is_positive, -50).amax(dim=2)

    def select_hard_negatives(self, logits: Tensor) -> Tensor:
        negative_logits = logits.masked_fill(self.is_near.any(dim=1), -50)
        return negative_logits.topk(HARD_NEGATIVE_COUNT, dim=1).values


def average_over_faces(cell_losses: Tensor, mask: Tensor) -> Tensor:
    """Average `cell_losses` within `mask` for each face, so that large faces weigh no more."""
    face_losses = (cell_losses * mask).sum(dim=2) / mask.sum(dim=2).clamp(min=1)
    return face_losses.sum(dim=1).mean()


@dataclasses.dataclass
class DetectionTask:
    faces: Sequence[FaceCrop]
    backgrounds: Sequence[scenes.Pixels]
    validation_batch: tuple[Tensor, Tensor]

    def make_batches(self, batch_size: int) -> Sequence[Tensor]:
        """Return the size of each batch. An epoch has as many scenes as there are faces."""
        self.builder = SceneBuilder(self.faces, self.backgrounds, int(torch.randint(2**31, ())))
        return [torch.tensor(batch_size)] * max(1, len(self.faces) // batch_size)

    def compute_loss(self, model: nn.Module, batch_size: Tensor) -> Tensor:
        pixels, placements = build_batch(self.builder, int(batch_size))
        cells = CellAssignment(placements)
        outputs = run_network(model, pixels).flatten(2)
        logits = outputs[:, 0]
        box_errors = (outputs[:, None, 1:].mT - cells.box_targets).abs().sum(dim=3)
        return (
            average_over_faces(functional.softplus(-logits)[:, None], cells.is_positive)
            + functional.softplus(cells.select_hard_negatives(logits)).sum(dim=1).mean()
            + average_over_faces(box_errors, cells.is_near)
        )

    def compute_validation_metrics(self, model: nn.Module) -> dict[str, float]:
        pixels, placements = self.validation_batch
        cells = CellAssignment(placements)
        logits = run_network(model, pixels)[:, 0].flatten(1)
        is_detected = cells.select_face_logits(logits)[placements[:, :, 2] > 0] > 0
        has_false_face = cells.select_hard_negatives(logits)[:, 0] > 0
        return {
            "recall": is_detected.float().mean().item(),
            "false_face_rate": has_false_face.float().mean().item(),
        }


def train_model(config: TrainingConfig, background_directory: Path) -> Manifest:
    """Train on the faces in `config.data_path`, and save the model."""
    hyperparameters = config.resolve_hyperparameters(DEFAULT_HYPERPARAMETERS)
    torch.manual_seed(config.seed)
    backgrounds = scenes.read_backgrounds(background_directory)
    rows = measures.read_measured_examples(config.data_path)
    validation_count = max(1, round(VALIDATION_FRACTION * len(rows)))
    validation_builder = SceneBuilder(
        build_face_crops(rows[-validation_count:], 0), backgrounds, config.seed
    )
    task = DetectionTask(
        build_face_crops(rows[:-validation_count], OCCLUDED_BATCH_FRACTION),
        backgrounds,
        build_batch(validation_builder, min(VALIDATION_SCENE_COUNT, len(rows))),
    )
    model = ProposalNetwork()
    model.to(memory_format=torch.channels_last)
    fingerprint = f"{datasets.hash_examples(rows)} {background_directory}"
    trainer = Trainer(model, task, hyperparameters, fingerprint)
    trained_model = trainer.train_model(config.checkpoint_path)
    manifest = config.build_manifest(
        DETECTOR_MODEL,
        ["face"],
        "a grayscale frame, at most 320 pixels long",
        settings=dataclasses.asdict(hyperparameters),
        metrics={"validation": trainer.get_final_metrics()},
        default_credit=CREDIT,
        default_terms=TERMS,
    )
    serialization.save_model(trained_model, manifest, config.output_directory)
    return manifest
