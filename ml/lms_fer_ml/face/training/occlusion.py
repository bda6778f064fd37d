"""Training the occlusion network on synthetically covered faces."""

import dataclasses

import torch
from torch import Tensor, nn
from torch.nn import functional

from lms_fer_ml.face.networks.occlusion import OcclusionNetwork
from lms_fer_ml.face.outputs import OCCLUSIONS
from lms_fer_ml.face.training import augment, multi_task
from lms_fer_ml.face.training.measures import MeasuredFaces
from lms_fer_ml.face.training.occluders import occlude_faces
from lms_fer_ml.face.training.task import run_network
from lms_fer_ml.manifest import Manifest
from lms_fer_ml.training import serialization
from lms_fer_ml.training.config import TrainingConfig
from lms_fer_ml.training.trainer import Hyperparameters, Trainer

DEFAULT_HYPERPARAMETERS = Hyperparameters(epochs=5, learning_rate=0.004, weight_decay=0.05)
CREDIT = "FER+'s images (FER2013) and FairFace's training part, with synthetic occluders"
TERMS = "No licence was found for FER2013's images, which is not permission. FairFace is CC BY 4.0"
OCCLUDER_RATE = 2.5  # a multiplier of each occluder's probability
LARGE_JITTER_PROBABILITY = 0.3  # the landmarks of a covered face are inexact
# The data contains real dark glasses and hands with no label. For each of OCCLUSIONS, this
# fraction of a batch, the faces with target 0 and the highest prediction, has no loss.
UNLABELED_FRACTIONS = (0.016, 0.008)


def compute_trimmed_loss(logits: Tensor, targets: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    trimmed_loss = sum(
        column.topk(round(fraction * len(losses))).values.sum()
        for column, fraction in zip((losses * (targets == 0)).T, UNLABELED_FRACTIONS, strict=True)
    )
    return (losses.sum() - trimmed_loss) / losses.numel()


def build_batch(faces: MeasuredFaces, indices: Tensor) -> tuple[Tensor, Tensor]:
    """Return augmented crops of `faces` at `indices`, and their occlusion targets."""
    large_jitter = augment.sample_jitter(indices, 22, max_log_zoom=0.28, max_shift=0.12)
    is_large = torch.rand(len(indices), 1, 1) < LARGE_JITTER_PROBABILITY
    jitter = torch.where(is_large, large_jitter, augment.sample_jitter(indices))
    crops, targets = occlude_faces(faces.extract_crops(indices, jitter), jitter, OCCLUDER_RATE)
    return augment.apply_randomly(0.7, augment.degrade_faces(crops), crops), targets


class OcclusionTask(multi_task.MeasureTask):
    def compute_loss(self, model: nn.Module, indices: Tensor) -> Tensor:
        crops, targets = build_batch(self.training_set, indices)
        return compute_trimmed_loss(run_network(model, crops), targets)

    def compute_validation_metrics(self, model: nn.Module) -> dict[str, float]:
        torch.manual_seed(0)
        indices = torch.arange(len(self.validation_set.images))
        crops, targets = build_batch(self.validation_set, indices)
        is_flagged = (run_network(model, crops) > 0).float()
        return {
            f"{name}_{metric}": is_flagged[targets[:, index] == target, index].mean().item()
            for index, name in enumerate(OCCLUSIONS)
            for metric, target in (("recall", 1), ("false_rate", 0))
        }


def train_model(config: TrainingConfig) -> Manifest:
    """Train on the sets in the directory `config.data_path`, and save the model."""
    training_set, validation_set, fingerprint = multi_task.read_datasets(config)
    hyperparameters = config.resolve_hyperparameters(DEFAULT_HYPERPARAMETERS)
    torch.manual_seed(config.seed)
    model = OcclusionNetwork()
    model.to(memory_format=torch.channels_last)
    task = OcclusionTask(training_set, validation_set)
    trainer = Trainer(model, task, hyperparameters, fingerprint)
    trained_model = trainer.train_model(config.checkpoint_path)
    manifest = config.build_manifest(
        "occlusion",
        OCCLUSIONS,
        "the same aligned face as the expression model",
        settings=dataclasses.asdict(hyperparameters),
        metrics={"validation": trainer.get_final_metrics()},
        default_credit=CREDIT,
        default_terms=TERMS,
    )
    serialization.save_model(trained_model, manifest, config.output_directory)
    return manifest
