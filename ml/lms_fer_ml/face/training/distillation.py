"""Fine-tuning a teacher, and distilling it into LDFER."""

import dataclasses
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from lms_fer_ml.face.networks.ldfer import MultiTaskLDFER
from lms_fer_ml.face.outputs import EXPRESSIONS
from lms_fer_ml.face.training import augment, multi_task
from lms_fer_ml.face.training.measures import MeasuredFaces
from lms_fer_ml.face.training.multi_task import AllOutputs, MeasureTask, split_outputs
from lms_fer_ml.face.training.occluders import occlude_faces
from lms_fer_ml.face.training.task import compute_outputs, run_network
from lms_fer_ml.face.training.teacher import BACKBONE, Teacher
from lms_fer_ml.manifest import Manifest
from lms_fer_ml.training.config import TrainingConfig
from lms_fer_ml.training.trainer import Hyperparameters, Trainer, get_training_device

TEACHER_HYPERPARAMETERS = Hyperparameters(
    epochs=10, batch_size=192, learning_rate=1e-4, weight_decay=0.05
)
STUDENT_HYPERPARAMETERS = Hyperparameters(
    epochs=140, batch_size=512, learning_rate=0.003, weight_decay=0.05
)
CREDIT = f"{multi_task.CREDIT}. Distilled from DINOv2 (Meta)"
TERMS = f"{multi_task.TERMS}. DINOv2 is Apache 2.0"
TEMPERATURES = (1, 2)
MIXUP_PROBABILITY = 0.3
FEATURE_SAMPLE_SIZE = 4096


class DistillationTask(MeasureTask):
    def __init__(
        self, training_set: MeasuredFaces, validation_set: MeasuredFaces, teacher: nn.Module
    ):
        super().__init__(training_set, validation_set)
        self.teacher = teacher
        image_count = len(training_set.images)
        sample_faces = training_set[
            torch.arange(0, image_count, max(1, image_count // FEATURE_SAMPLE_SIZE))
        ]
        features = split_outputs(compute_outputs(teacher, sample_faces))[-1]
        self.feature_mean = features.mean(0)
        self.feature_deviation = features.std(0) + 1e-3

    def compute_loss(self, model: nn.Module, indices: Tensor) -> Tensor:
        with torch.no_grad():
            jitter = augment.sample_jitter(indices)
            crops = self.training_set.extract_crops(indices, jitter)
            mixup_crops = crops.lerp(crops.roll(1, 0), augment.sample_uniform(crops, 0, 0.5))
            crops = augment.apply_randomly(MIXUP_PROBABILITY, mixup_crops, crops)
            crops, _ = occlude_faces(crops, jitter)
            # The teacher's input is not degraded, so the student learns invariance to artifacts.
            targets = split_outputs(run_network(self.teacher, crops))
            crops = augment.apply_randomly(0.8, augment.degrade_faces(crops), crops)
        target_logits, target_measures, target_features = targets
        outputs = split_outputs(run_network(model, crops))
        logits, predicted_measures, features = outputs
        standardized_features = (target_features - self.feature_mean) / self.feature_deviation
        return (
            compute_divergence(logits, target_logits)
            + functional.smooth_l1_loss(predicted_measures, target_measures, beta=0.3)
            + (1 - functional.cosine_similarity(features, standardized_features).mean())
        )


def compute_divergence(logits: Tensor, target_logits: Tensor) -> Tensor:
    divergences = [
        temperature
        * functional.kl_div(
            (logits / temperature).log_softmax(1),
            (target_logits / temperature).softmax(1),
            reduction="batchmean",
        )
        for temperature in TEMPERATURES
    ]
    return torch.stack(divergences).sum()


def train_teacher(
    task: MeasureTask,
    backbone_name: str,
    hyperparameters: Hyperparameters,
    fingerprint: str,
    checkpoint_path: Path,
) -> tuple[nn.Module, dict[str, float]]:
    """Return the frozen teacher and its validation metrics."""
    torch.manual_seed(hyperparameters.seed)
    teacher = Teacher(backbone_name).to(task.training_set.images.device)
    trainer = Trainer(
        teacher, task, hyperparameters, fingerprint, [teacher.create_optimizer(hyperparameters)]
    )
    return trainer.train_model(checkpoint_path).requires_grad_(False), trainer.get_final_metrics()


def train_model(
    config: TrainingConfig,
    backbone_name: str = BACKBONE,
    teacher_hyperparameters: Hyperparameters = TEACHER_HYPERPARAMETERS,
) -> Manifest:
    """Train on the sets in the directory `config.data_path`, and save the student."""
    device = get_training_device(config.device)
    training_set, validation_set, fingerprint = multi_task.read_datasets(config)
    training_set, validation_set = training_set.to(device), validation_set.to(device)
    fingerprint += f" {backbone_name}"
    teacher, teacher_metrics = train_teacher(
        MeasureTask(training_set, validation_set),
        backbone_name,
        dataclasses.replace(teacher_hyperparameters, seed=config.seed),
        fingerprint,
        config.output_directory / "teacher.pt",
    )
    if device.type == "cuda":
        teacher.bfloat16()
    task = DistillationTask(training_set, validation_set, teacher)
    torch.manual_seed(config.seed)
    network = MultiTaskLDFER(len(EXPRESSIONS))
    # Only training uses the projection to the teacher's features.
    projector = nn.Linear(network.classifier.in_features, len(task.feature_mean))
    return multi_task.train_network(
        AllOutputs(network, projector),
        task,
        STUDENT_HYPERPARAMETERS,
        fingerprint,
        dataclasses.replace(config, credit=config.credit or CREDIT, terms=config.terms or TERMS),
        {"teacher": teacher_metrics},
    )
