"""Training a network on expressions and facial measures together."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lms_fer_ml.face.networks.ldfer import MultiTaskLDFER, load_ldfer
from lms_fer_ml.face.outputs import EXPRESSIONS, MEASURES
from lms_fer_ml.face.training import augment, expression, measures
from lms_fer_ml.face.training.measures import MIRRORED_MEASURES, MeasuredFaces
from lms_fer_ml.face.training.occluders import occlude_faces
from lms_fer_ml.face.training.task import compute_accuracy, compute_outputs, run_network
from lms_fer_ml.manifest import Manifest
from lms_fer_ml.training import datasets
from lms_fer_ml.training.config import TrainingConfig
from lms_fer_ml.training.trainer import (
    GraphableTask,
    Hyperparameters,
    Trainer,
    get_training_device,
)

DEFAULT_HYPERPARAMETERS = Hyperparameters(epochs=36)
FINE_TUNING_HYPERPARAMETERS = Hyperparameters(epochs=6, learning_rate=0.0012)
TRAINING_SETS = ("ferplus_train", "fairface_train")
VALIDATION_SET = "ferplus_valid"
CREDIT = (
    "FER+: images from FER2013 (ICML 2013 challenge), votes by Barsoum and others (Microsoft). "
    "FairFace's training part (Kärkkäinen and Joo). Facial measures model-labelled by MediaPipe "
    "Face Mesh (Google)"
)
TERMS = (
    "No licence was found for FER2013's images, which is not permission; the votes are MIT. "
    "FairFace is CC BY 4.0. MediaPipe is Apache 2.0"
)
HEAD_SIZES = (len(EXPRESSIONS), len(MEASURES))
LABELED_FACE_FRACTION = 0.62  # of a batch


def split_outputs(outputs: Tensor) -> list[Tensor]:
    """Return expression logits, measures and features."""
    return list(outputs.split([*HEAD_SIZES, outputs.shape[1] - sum(HEAD_SIZES)], dim=1))


class AllOutputs(nn.Module):
    """`network`, with its outputs in the layout of `split_outputs`."""

    def __init__(self, network: MultiTaskLDFER, projector: nn.Module | None = None) -> None:
        super().__init__()
        self.network = network
        self.projector = projector or nn.Identity()

    def forward(self, faces: Tensor) -> Tensor:
        features = self.network.extract_features(faces)
        heads = self.network.classifier, self.network.regressor, self.projector
        return torch.cat([head(features) for head in heads], 1)


def read_datasets(config: TrainingConfig) -> tuple[MeasuredFaces, MeasuredFaces, str]:
    """Return the training set, the validation set and the training set's fingerprint."""
    *training_sets, validation_rows = (
        measures.read_measured_examples(config.data_path / f"{name}.parquet")
        for name in (*TRAINING_SETS, VALIDATION_SET)
    )
    training_rows = [row for rows in training_sets for row in rows]
    return (
        measures.build_measured_faces(training_rows),
        measures.build_measured_faces(validation_rows),
        datasets.hash_examples(training_rows),
    )


class MeasureTask(GraphableTask):
    def __init__(self, training_set: MeasuredFaces, validation_set: MeasuredFaces) -> None:
        self.training_set = training_set
        self.validation_set = validation_set
        is_mirrored = [name in MIRRORED_MEASURES for name in MEASURES]
        self.is_mirrored_measure = torch.tensor(is_mirrored, device=training_set.measures.device)

    def make_batches(self, batch_size: int) -> Sequence[Tensor]:
        columns = dict(zip(MEASURES, self.training_set.measures.T, strict=True))
        # Closed eyes, open mouths and lowered heads are rare, and engagement depends on them.
        is_rare = (
            (columns["eye_opening"] < -2) | (columns["mouth_opening"] > 3) | (columns["pitch"] < -2)
        )
        labeled_weights = self.training_set.compute_sampling_weights() * (1 + 0.3 * is_rare)
        unlabeled_weights = (labeled_weights == 0) * (1.0 + is_rare)
        sampling_weights = torch.lerp(
            unlabeled_weights / unlabeled_weights.sum(),
            labeled_weights / labeled_weights.sum(),
            LABELED_FACE_FRACTION,
        )
        batch_count = max(1, len(sampling_weights) // batch_size)
        indices = torch.multinomial(sampling_weights, batch_count * batch_size, replacement=True)
        return indices.split(batch_size)

    def compute_loss(self, model: nn.Module, indices: Tensor) -> Tensor:
        jitter = augment.sample_jitter(indices)
        crops, _ = occlude_faces(self.training_set.extract_crops(indices, jitter), jitter)
        crops = augment.apply_randomly(0.6, augment.degrade_faces(crops), crops)
        logits, predictions, _ = split_outputs(run_network(model, crops))
        is_negated = (jitter[:, :1, 0] < 0) & self.is_mirrored_measure
        true_measures = self.training_set.measures[indices] * torch.where(is_negated, -1, 1)
        measure_losses = functional.smooth_l1_loss(
            predictions, true_measures.nan_to_num(), reduction="none", beta=0.5
        )
        return (
            functional.cross_entropy(logits, self.training_set.targets[indices])
            / LABELED_FACE_FRACTION
            + (measure_losses * ~true_measures.isnan()).mean()
        )

    def compute_validation_metrics(self, model: nn.Module) -> dict[str, float]:
        logits, predictions, _ = split_outputs(compute_outputs(model, self.validation_set))
        measure_error = (predictions - self.validation_set.measures).abs().nanmean().item()
        return compute_accuracy(logits, self.validation_set.labels) | {
            "measure_error": measure_error
        }


def train_network(
    model: AllOutputs,
    task: MeasureTask,
    hyperparameters: Hyperparameters,
    fingerprint: str,
    config: TrainingConfig,
    extra_metrics: dict[str, dict[str, float]] | None = None,
) -> Manifest:
    """Train `model` on the device of `task`, and save its calibrated network."""
    model.to(task.training_set.images.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    trainer = Trainer(model, task, config.resolve_hyperparameters(hyperparameters), fingerprint)
    model.load_state_dict(trainer.train_model(config.checkpoint_path).state_dict())
    return expression.save_calibrated_model(
        model.network, task.validation_set, trainer, config, extra_metrics
    )


def train_model(config: TrainingConfig) -> Manifest:
    """Train or fine-tune LDFER on the sets in the directory `config.data_path`."""
    device = get_training_device(config.device)
    training_set, validation_set, fingerprint = read_datasets(config)
    torch.manual_seed(config.seed)
    network = MultiTaskLDFER(len(EXPRESSIONS))
    if config.initial_weights:
        # An expression-only model has no regressor.
        network.load_state_dict(load_ldfer(config.initial_weights).state_dict(), strict=False)
    return train_network(
        AllOutputs(network),
        MeasureTask(training_set.to(device), validation_set.to(device)),
        FINE_TUNING_HYPERPARAMETERS if config.initial_weights else DEFAULT_HYPERPARAMETERS,
        f"{fingerprint} {config.initial_weights}",
        dataclasses.replace(config, credit=config.credit or CREDIT, terms=config.terms or TERMS),
    )
