"""The LDFER paper's experiment, with its random split and with a split by person."""

import copy
import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import efficientnet_b0

from lms_fer_ml.face.analyzer import Analyzer
from lms_fer_ml.face.evaluation import gradcam
from lms_fer_ml.face.networks.ldfer import LDFER, standardize_images
from lms_fer_ml.face.outputs import EXPRESSIONS
from lms_fer_ml.face.training import augment, examples
from lms_fer_ml.face.training.task import ExpressionTask, FaceDataset, compute_outputs, run_network
from lms_fer_ml.training import datasets, plots
from lms_fer_ml.training.metrics import ClassPredictions
from lms_fer_ml.training.trainer import Hyperparameters, Trainer

FOLD_COUNT = 5
VALIDATION_COUNT = 10  # validation passes per training run
BATCH_SIZE = 128
# The paper trains for 150 epochs on ten augmented copies of each image.
FULL_SCHEDULE_PASS_COUNT = 1500
DATASET_NAMES = ("ckplus", "jaffe")
SPLITS = ("random", "by person")


class EfficientNet(nn.Module):
    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.network = efficientnet_b0(num_classes=num_classes)

    def forward(self, faces: Tensor) -> Tensor:
        return self.network(standardize_images(faces).expand(-1, 3, -1, -1))


NETWORKS: dict[str, Callable[[int], nn.Module]] = {"LDFER": LDFER, "EfficientNet-B0": EfficientNet}


@dataclasses.dataclass(frozen=True)
class PaperTask(ExpressionTask):
    """The paper's augmentation (table 3.2). Stores the model with the best validation accuracy."""

    images_per_validation: int
    best_checkpoint: dict[str, Any] = dataclasses.field(default_factory=lambda: {"accuracy": -1})

    def make_batches(self, batch_size: int) -> Sequence[Tensor]:
        image_count = len(self.training_set.images)
        permutations = [
            torch.randperm(image_count)
            for _ in range(math.ceil(self.images_per_validation / image_count))
        ]
        return torch.cat(permutations).split(batch_size)[: self.images_per_validation // batch_size]

    def compute_loss(self, model: nn.Module, indices: Tensor) -> Tensor:
        jitter = augment.sample_jitter(indices, math.degrees(0.1), max_log_zoom=0.1, max_shift=0.1)
        crops = self.training_set.extract_crops(indices, jitter)
        crops = (crops - 0.5) * augment.sample_uniform(crops, 0.9, 1.1) + 0.5
        crops = crops + torch.randn_like(crops) * augment.sample_uniform(crops, 0, 0.1)
        logits = run_network(model, crops.clamp(0, 1))
        return functional.cross_entropy(logits, self.training_set.targets[indices])

    def compute_validation_metrics(self, model: nn.Module) -> dict[str, float]:
        metrics = super().compute_validation_metrics(model)
        if metrics["accuracy"] >= self.best_checkpoint["accuracy"]:
            self.best_checkpoint.update(accuracy=metrics["accuracy"], model=copy.deepcopy(model))
        return metrics


def split_folds(labels: Tensor, subject_ids: list[str], split: str) -> list[Tensor]:
    """Return fold indices stratified by `labels`; `split` "by person" groups by `subject_ids`."""
    if split == "random":
        splits = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=0).split(labels, labels)
    else:
        splits = StratifiedGroupKFold(FOLD_COUNT, shuffle=True, random_state=0).split(
            labels, labels, subject_ids
        )
    return [torch.tensor(indices) for _, indices in splits]


def run_fold(
    network_name: str,
    face_dataset: FaceDataset,
    folds: list[Tensor],
    images_per_run: int | None,
    device: torch.device,
) -> nn.Module:
    """Train on `folds[2:]`; return the best model on `folds[1]`. `folds[0]` is the test fold."""
    face_dataset = face_dataset.to(device)
    training_indices = torch.cat(folds[2:])
    images_per_run = images_per_run or FULL_SCHEDULE_PASS_COUNT * len(training_indices)
    task = PaperTask(
        face_dataset[training_indices],
        face_dataset[folds[1]],
        max(BATCH_SIZE, images_per_run // VALIDATION_COUNT),
    )
    torch.manual_seed(0)
    model = NETWORKS[network_name](len(EXPRESSIONS)).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    Trainer(model, task, Hyperparameters(VALIDATION_COUNT, BATCH_SIZE)).train_model()
    return task.best_checkpoint["model"]


def run_experiment(
    data_directory: Path,
    output_directory: Path,
    analyzer: Analyzer,
    images_per_run: int | None,
    device: torch.device,
) -> dict[str, Any]:
    """Cross-validate each network on each dataset and split, and return the accuracies.

    Each of the 40 runs trains on `images_per_run` augmented images; if None, the paper's number.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    metrics: dict[str, Any] = {"images_a_run": images_per_run}
    predictions = {}
    for dataset_name in DATASET_NAMES:
        dataset_examples = examples.validate_examples(
            datasets.read_dataset(data_directory / f"{dataset_name}.parquet")
        )
        face_dataset = examples.build_face_dataset(dataset_examples, analyzer)
        for network_name, split in itertools.product(NETWORKS, SPLITS):
            title = f"{dataset_name}, {network_name}, {split}"
            folds = split_folds(
                face_dataset.labels,
                [example.columns["subject"] for example in dataset_examples],
                split,
            )
            probabilities = np.zeros((len(dataset_examples), len(EXPRESSIONS)))
            for fold_index, test_indices in enumerate(folds):
                predictions_path = (
                    output_directory / f"{title}, fold {fold_index + 1} of {images_per_run}.npy"
                )
                # Skip a fold whose `predictions_path` exists, to resume an interrupted run.
                if not predictions_path.exists():
                    model = run_fold(
                        network_name,
                        face_dataset,
                        folds[fold_index:] + folds[:fold_index],
                        images_per_run,
                        device,
                    )
                    if isinstance(model, LDFER) and fold_index == 0:
                        example_indices = gradcam.select_class_examples(
                            face_dataset[test_indices], 1
                        )
                        gradcam.plot_heatmaps(
                            model,
                            face_dataset[test_indices],
                            example_indices,
                            output_directory / f"{title}, Grad-CAM.png",
                        )
                    logits = compute_outputs(model, face_dataset[test_indices].to(device))
                    np.save(predictions_path, logits.softmax(dim=1).cpu().numpy())
                probabilities[test_indices] = np.load(predictions_path)
            predictions[title] = ClassPredictions(
                EXPRESSIONS, face_dataset.labels.numpy(), probabilities
            )
            fold_accuracies = np.array(
                [predictions[title].is_correct[test_indices].mean() for test_indices in folds]
            )
            metrics[title] = {
                "accuracy": round(fold_accuracies.mean(), 4),
                "deviation": round(fold_accuracies.std(ddof=1), 4),
            }
    plots.plot_confusion_matrices(predictions, output_directory / "confusion.png")
    return metrics
