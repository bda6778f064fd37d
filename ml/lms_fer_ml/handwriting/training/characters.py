"""The training task for single-character classification."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lms_fer_ml.handwriting.training import augment
from lms_fer_ml.handwriting.training.samples import Sample


class CharacterTask:
    def __init__(
        self,
        training_samples: Sequence[Sample],
        validation_samples: Sequence[Sample],
        labels: list[str],
    ) -> None:
        label_ids = {label: index for index, label in enumerate(labels)}
        self.images, self.targets = collate_samples(training_samples, label_ids)
        self.validation = collate_samples(validation_samples, label_ids)

    def make_batches(self, batch_size: int) -> Sequence[Tensor]:
        return torch.randperm(len(self.images)).split(batch_size)

    def compute_loss(self, model: nn.Module, indices: Tensor) -> Tensor:
        device = next(model.parameters()).device
        logits = model(augment_characters(self.images[indices].to(device)))
        return functional.cross_entropy(logits, self.targets[indices].to(device))

    def compute_validation_metrics(self, model: nn.Module) -> dict[str, float]:
        return {"accuracy": compute_accuracy(model, *self.validation)}


def collate_samples(samples: Sequence[Sample], label_ids: dict[str, int]) -> tuple[Tensor, Tensor]:
    """Return the image batch of `samples`, and their class indices from `label_ids`."""
    images, _ = augment.collate_images([sample.image for sample in samples])
    return images, torch.tensor([label_ids[sample.tokens[0]] for sample in samples])


def compute_accuracy(model: nn.Module, images: Tensor, targets: Tensor) -> float:
    device = next(model.parameters()).device
    predictions = [model(batch.to(device)).argmax(1).cpu() for batch in images.split(256)]
    return (torch.cat(predictions) == targets).float().mean().item()


def augment_characters(images: Tensor) -> Tensor:
    """Apply a random affine transform, elastic distortion, threshold and gain to `images`."""
    batch_size, _, image_size, _ = images.shape
    affine_std = torch.tensor([[0.08, 0.12, 0.04], [0.1, 0.08, 0.04]])
    affine_matrices = (torch.eye(2, 3) + torch.randn(batch_size, 2, 3) * affine_std).to(
        images.device
    )
    elastic_offsets = functional.interpolate(
        torch.randn(batch_size, 2, 5, 5, device=images.device) * 0.035, image_size, mode="bilinear"
    )
    sampling_grid = functional.affine_grid(
        affine_matrices, list(images.shape), False
    ) + elastic_offsets.permute(0, 2, 3, 1)
    images = functional.grid_sample(images, sampling_grid, align_corners=False)
    # The threshold varies the stroke width, and the gain varies the saturation.
    threshold, gain = torch.rand(2, batch_size, 1, 1, 1, device=images.device)
    images = ((images - 0.35 * threshold**2) * (0.9 + 1.2 * gain**2)).clamp(0, 1)
    return images.contiguous(memory_format=torch.channels_last)
