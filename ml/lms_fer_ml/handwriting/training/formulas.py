"""The formula task for the training loop: batching, the loss and validation."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lms_fer_ml.handwriting.latex import END, STRUCTURE_TOKENS
from lms_fer_ml.handwriting.training import augment
from lms_fer_ml.handwriting.training.samples import Sample

TYPICAL_PIXEL_COUNT = 6500  # per image; a batch's pixel budget is `batch_size` times this value
MAX_FULL_WEIGHT_REPEATS = 6
COUNTING_LOSS_WEIGHT = 0.2
LABEL_SMOOTHING = 0.02
PADDING_TARGET = -100  # the default `ignore_index` of `cross_entropy`
MASK_STRIDE = 16  # the coarsest stride of any encoder
VALIDATION_BATCH_SIZE = 8
CPU = torch.device("cpu")

type SampleSize = tuple[int, int, int]  # height, width and token count


def group_by_size(sizes: dict[int, SampleSize], batch_size: int) -> list[Tensor]:
    """Batch the keys of `sizes`, at about `batch_size` × TYPICAL_PIXEL_COUNT padded pixels.

    Similar sizes are adjacent, because the decoder runs for a batch's maximum token count.
    """

    def get_sort_key(index: int) -> tuple[int, ...]:
        height, width, token_count = sizes[index]
        return -(-height // MASK_STRIDE), -(-width // (2 * MASK_STRIDE)), token_count

    batches: list[list[int]] = [[]]
    max_height = max_width = 0
    for index in sorted(sizes, key=get_sort_key):
        height, width, _ = sizes[index]
        max_height = max(max_height, height)
        max_width = max(max_width, width, 64)
        pixel_count = (len(batches[-1]) + 1) * max_height * max_width
        if batches[-1] and pixel_count > batch_size * TYPICAL_PIXEL_COUNT:
            batches.append([])
            max_height, max_width = height, width
        batches[-1].append(index)
    return [torch.tensor(batch) for batch in batches]


def group_samples(samples: Sequence[Sample], batch_size: int) -> list[list[Sample]]:
    sizes = {
        index: (image.shape[0], image.shape[1], len(tokens))
        for index, (image, tokens) in enumerate(samples)
    }
    return [[samples[index] for index in batch] for batch in group_by_size(sizes, batch_size)]


@contextlib.contextmanager
def zero_padding(encoder: nn.Module, mask: Tensor) -> Iterator[None]:
    """Apply `mask` before each 3×3 convolution of `encoder`, so padding does not affect outputs."""
    mask_by_shape: dict[torch.Size, Tensor] = {}

    def apply_mask(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        shape = inputs[0].shape[2:]
        if shape not in mask_by_shape:
            mask_by_shape[shape] = functional.interpolate(mask[:, None], shape).to(inputs[0].dtype)
        return inputs[0] * mask_by_shape[shape]

    with contextlib.ExitStack() as hook_stack:
        for module in encoder.modules():
            if isinstance(module, nn.Conv2d) and module.kernel_size == (3, 3):
                hook_stack.enter_context(module.register_forward_pre_hook(apply_mask))
        yield


class FormulaTask:
    def __init__(
        self,
        training_samples: Sequence[Sample],
        validation_samples: Sequence[Sample],
        labels: list[str],
        device: torch.device = CPU,
    ) -> None:
        self.training_samples = training_samples
        self.validation_samples = validation_samples
        self.device = device
        self.label_indices = {label: index for index, label in enumerate(labels)}
        is_visible = [label not in STRUCTURE_TOKENS or label.startswith("\\") for label in labels]
        self.is_visible = torch.tensor(is_visible, device=device)
        repeat_counts = Counter(sample.tokens for sample in training_samples)
        # Undersample formulas repeated over MAX_FULL_WEIGHT_REPEATS times, to limit overfitting.
        self.sampling_probabilities = [
            min(1, MAX_FULL_WEIGHT_REPEATS / repeat_counts[sample.tokens]) ** 0.5
            for sample in training_samples
        ]

    def make_batches(self, batch_size: int) -> list[Tensor]:
        self.rng = augment.create_rng()
        self.warps = {
            index: augment.Warp.sample_transform(sample.image, self.rng, 0.22, 0.04)
            for index, sample in enumerate(self.training_samples)
            if self.rng.random() < self.sampling_probabilities[index]
        }
        sizes = {
            index: (warp.height, warp.width, len(self.training_samples[index].tokens))
            for index, warp in self.warps.items()
        }
        batches = group_by_size(sizes, batch_size)
        return [batches[index] for index in self.rng.permutation(len(batches))]

    def compute_loss(self, model: nn.Module, indices: Tensor) -> Tensor:
        samples = []
        for index in indices.tolist():
            image, tokens = self.training_samples[index]
            samples.append(Sample(self.warps[index].warp_image(image, self.rng, 0.7), tokens))
        return self.compute_batch_loss(model, *self.collate_on_device(samples))

    def collate_samples(
        self, samples: Sequence[Sample], height: int, width: int, token_count: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Batch `samples` as uint8 images, masks at MASK_STRIDE (0 on padding) and target IDs."""
        row_count, column_count = (
            -(-side_pixels // MASK_STRIDE) for side_pixels in (height, width)
        )
        image_shape = row_count * MASK_STRIDE, column_count * MASK_STRIDE
        images = np.zeros((len(samples), 1, *image_shape), np.uint8)
        masks = np.zeros((len(samples), row_count, column_count), np.float32)
        targets = np.full((len(samples), token_count), PADDING_TARGET)
        for index, (image, tokens) in enumerate(samples):
            height, width = image.shape
            images[index, 0, :height, :width] = image.clip(0, 1) * 255 + 0.5
            masks[index, : -(-height // MASK_STRIDE), : -(-width // MASK_STRIDE)] = 1
            targets[index, : len(tokens) + 1] = [
                self.label_indices[token] for token in (*tokens, END)
            ]
        return torch.from_numpy(images), torch.from_numpy(masks), torch.from_numpy(targets)

    def collate_on_device(self, samples: Sequence[Sample]) -> list[Tensor]:
        height = max(sample.image.shape[0] for sample in samples)
        width = max(sample.image.shape[1] for sample in samples)
        token_count = max(len(sample.tokens) for sample in samples) + 1
        batch = self.collate_samples(samples, height, width, token_count)
        return [tensor.to(self.device) for tensor in batch]

    def run_teacher_forcing(
        self, model: Any, images: Tensor, masks: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the logits for each token of `targets`, and the predicted count of each label."""
        previous_token_ids = functional.pad(
            targets[:, :-1].clamp(0), (1, 0), value=self.label_indices[END]
        )
        pixel_masks = functional.interpolate(masks[:, None], images.shape[2:])[:, 0]
        pixels = (images / 255).contiguous(memory_format=torch.channels_last)
        with zero_padding(model.encoder, masks):
            return model(pixels, pixel_masks, previous_token_ids)

    def compute_batch_loss(
        self, model: nn.Module, images: Tensor, masks: Tensor, targets: Tensor
    ) -> Tensor:
        logits, predicted_counts = self.run_teacher_forcing(model, images, masks, targets)
        is_token = (targets != PADDING_TARGET).float()
        target_counts = torch.zeros_like(predicted_counts).scatter_add_(
            1, targets.clamp(0), is_token
        )
        count_losses = functional.poisson_nll_loss(
            predicted_counts, target_counts, log_input=False, eps=1e-3, reduction="none"
        )
        count_loss = (count_losses * self.is_visible).sum() / is_token.sum()
        token_loss = functional.cross_entropy(
            logits.flatten(0, 1), targets.flatten(), label_smoothing=LABEL_SMOOTHING
        )
        return token_loss + COUNTING_LOSS_WEIGHT * count_loss

    def compute_validation_metrics(self, model: nn.Module) -> dict[str, float]:
        # Greedy decoding is an exact match if every argmax is correct under teacher forcing.
        samples = [Sample(np.pad(image, 2), tokens) for image, tokens in self.validation_samples]
        batch_size = VALIDATION_BATCH_SIZE * (16 if self.device.type == "cuda" else 1)
        losses = []
        is_correct = []
        for batch in group_samples(samples, batch_size):
            images, masks, targets = self.collate_on_device(batch)
            logits, _ = self.run_teacher_forcing(model, images, masks, targets)
            is_token = targets != PADDING_TARGET
            losses.append(
                functional.cross_entropy(logits[is_token], targets[is_token], reduction="none")
            )
            is_correct.append(((logits.argmax(2) == targets) | ~is_token).all(1))
        return {
            "validation_loss": torch.cat(losses).mean().item(),
            "greedy_exprate": torch.cat(is_correct).float().mean().item(),
        }
