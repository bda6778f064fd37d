"""The expression task for the training loop: its examples, their sampling and the loss."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from lms_fer_ml.face.networks.geometry import compose_transforms
from lms_fer_ml.face.networks.ldfer import INPUT_SIZE
from lms_fer_ml.face.training import augment
from lms_fer_ml.training.precision import use_mixed_precision
from lms_fer_ml.training.trainer import GraphableTask

# A class's sampling weight is its frequency ** -REBALANCE_POWER: about 3× at 1/100 the frequency.
REBALANCE_POWER = 0.25
UNLABELED = -1
INFERENCE_BATCH_SIZE = 512


@dataclasses.dataclass(frozen=True)
class FaceDataset:
    images: Tensor  # N×1×S×S uint8
    transforms: Tensor  # from the aligned face to its image's pixels
    targets: Tensor  # N×classes, the fraction of the votes
    labels: Tensor  # UNLABELED where the annotators disagreed

    def __getitem__(self, indices: Tensor) -> Self:
        return type(self)(*(column[indices] for column in vars(self).values()))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(column.to(device) for column in vars(self).values()))

    def extract_crops(self, indices: Tensor, jitter: Tensor | None = None) -> Tensor:
        """Return the network's input. `jitter` is applied inside each face's alignment."""
        transforms = self.transforms[indices]
        if jitter is not None:
            transforms = compose_transforms(transforms, jitter)
        # `geometry.warp_images` copies constants from the host, which CUDA graph capture forbids.
        normalized_transforms = transforms / self.images.shape[-1]
        theta = torch.cat(
            [normalized_transforms[:, :, :2], 2 * normalized_transforms[:, :, 2:] - 1], dim=2
        )
        shape = [len(indices), 1, INPUT_SIZE, INPUT_SIZE]
        grid = functional.affine_grid(theta, shape, align_corners=False)
        images = self.images[indices] / 255
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)

    def compute_sampling_weights(self) -> Tensor:
        return self.targets @ self.targets.sum(dim=0).clamp(min=1) ** -REBALANCE_POWER


def run_network(model: nn.Module, crops: Tensor) -> Tensor:
    with use_mixed_precision(crops):
        return model(crops.contiguous(memory_format=torch.channels_last)).float()


@torch.no_grad()
def compute_outputs(model: nn.Module, faces: FaceDataset) -> Tensor:
    """Return the model's output for each face, without augmentation."""
    batches = torch.arange(len(faces.images)).split(INFERENCE_BATCH_SIZE)
    return torch.cat([run_network(model, faces.extract_crops(indices)) for indices in batches])


def compute_accuracy(logits: Tensor, labels: Tensor) -> dict[str, float]:
    has_label = labels != UNLABELED
    labels = labels[has_label]
    is_correct = (logits[has_label].argmax(dim=1) == labels).float()
    recalls = torch.stack([is_correct[labels == label].mean() for label in labels.unique()])
    return {"accuracy": is_correct.mean().item(), "class_mean": recalls.mean().item()}


@dataclasses.dataclass(frozen=True)
class ExpressionTask(GraphableTask):
    training_set: FaceDataset
    validation_set: FaceDataset

    def make_batches(self, batch_size: int) -> Sequence[Tensor]:
        sampling_weights = self.training_set.compute_sampling_weights().cpu()
        repeat_counts = (
            sampling_weights / sampling_weights.mean() + torch.rand(len(sampling_weights))
        ).long()
        indices = torch.arange(len(sampling_weights)).repeat_interleave(repeat_counts)
        shuffled_indices = indices[torch.randperm(len(indices))]
        # Use equal batch sizes, since batch norm statistics are noisy on a small final batch.
        return shuffled_indices.tensor_split(max(1, len(indices) // batch_size))

    def compute_loss(self, model: nn.Module, indices: Tensor) -> Tensor:
        crops = self.training_set.extract_crops(indices, augment.sample_jitter(indices))
        crops = augment.apply_randomly(0.4, augment.erase_rectangle(crops), crops)
        logits = run_network(model, augment.degrade_faces(crops))
        return functional.cross_entropy(logits, self.training_set.targets[indices])

    def compute_validation_metrics(self, model: nn.Module) -> dict[str, float]:
        return compute_accuracy(
            compute_outputs(model, self.validation_set), self.validation_set.labels
        )
