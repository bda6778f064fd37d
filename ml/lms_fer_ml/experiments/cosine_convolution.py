"""Reproduces the cosine convolution paper: its reference network, shadow robustness and MNIST."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lms_fer_ml.handwriting.networks.cosine import CosineConv2d
from lms_fer_ml.handwriting.preprocessing import pages
from lms_fer_ml.handwriting.training.characters import compute_accuracy
from lms_fer_ml.training import datasets

SEED_COUNT = 3
BATCH_SIZE = 64
NEAREST_NEIGHBOR_REFERENCE_COUNT = 10_000


class ImageDataset(NamedTuple):
    pixels: Tensor
    targets: Tensor


def load_splits(directory: Path, name: str) -> tuple[ImageDataset, ImageDataset]:
    """Return the training and test splits from `directory`/`name`_{train,test}.parquet."""
    splits = [
        datasets.read_dataset(directory / f"{name}_{split}.parquet") for split in ("train", "test")
    ]
    labels = sorted({example.columns["label"] for example in splits[0]})

    def build_dataset(examples: Sequence[datasets.Example]) -> ImageDataset:
        pixels = np.stack([pages.decode_page(example.image) for example in examples])
        targets = [labels.index(example.columns["label"]) for example in examples]
        return ImageDataset(torch.from_numpy(pixels)[:, None] / 255, torch.tensor(targets))

    return build_dataset(splits[0]), build_dataset(splits[1])


def build_head(in_features: int, hidden_features: int, num_classes: int) -> list[nn.Module]:
    return [
        nn.Flatten(),
        nn.Linear(in_features, hidden_features),
        nn.ReLU(),
        nn.Linear(hidden_features, num_classes),
    ]


def build_stage(convolution: nn.Module) -> list[nn.Module]:
    return [convolution, nn.ReLU(), nn.MaxPool2d(2)]


def build_small_cnn(conv_class: type[nn.Conv2d], num_classes: int) -> nn.Module:
    # The paper does not specify the hidden layer's width.
    return nn.Sequential(
        *build_stage(conv_class(1, 6, 5)), *build_head(6 * 30 * 30, 128, num_classes)
    )


def build_mnist_cnn(conv_class: type[nn.Conv2d]) -> nn.Module:
    layers = [*build_stage(conv_class(1, 32, 5)), *build_stage(conv_class(32, 64, 5))]
    return nn.Sequential(*layers, *build_head(64 * 4 * 4, 1024, 10))


def build_lenet5() -> nn.Module:
    layers = [*build_stage(nn.Conv2d(1, 6, 5, padding=2)), *build_stage(nn.Conv2d(6, 16, 5))]
    return nn.Sequential(*layers, *build_head(400, 120, 84), nn.ReLU(), nn.Linear(84, 10))


def invert_images(dataset: ImageDataset) -> ImageDataset:
    """Invert `dataset` to dark-on-white, as in the paper, so that shadows affect the background."""
    return ImageDataset(1 - 0.8 * dataset.pixels, dataset.targets)


def add_shadows(dataset: ImageDataset) -> ImageDataset:
    """Attenuate the intensity of the left 30–70% of each image in `dataset` by 20–60%."""
    rng = torch.Generator().manual_seed(0)
    image_count, _, _, width = dataset.pixels.shape
    shadow_extent, shadow_strength = torch.rand(2, image_count, 1, 1, 1, generator=rng)
    shadow_mask = torch.arange(width) < width * (0.3 + 0.4 * shadow_extent)
    attenuation = shadow_mask * (0.2 + 0.4 * shadow_strength)
    return ImageDataset(dataset.pixels * (1 - attenuation), dataset.targets)


def train_model(model: nn.Module, dataset: ImageDataset, step_count: int) -> list[float]:
    """Train `model` on `dataset` for `step_count` steps, and return the per-step losses."""
    # The paper uses a constant learning rate, so Trainer and its schedule do not apply.
    optimizer = torch.optim.Adam(model.parameters(), 0.001, fused=True)
    losses = []
    for indices in torch.randint(len(dataset.targets), (step_count, BATCH_SIZE)):
        loss = functional.cross_entropy(model(dataset.pixels[indices]), dataset.targets[indices])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def run_trials(
    build_model: Callable[[], nn.Module],
    training_set: ImageDataset,
    test_sets: dict[str, ImageDataset],
    step_count: int,
) -> dict[str, str]:
    """Train on `training_set` with SEED_COUNT seeds; return each metric's mean ± std over seeds."""
    trial_results = []
    for seed in range(SEED_COUNT):
        torch.manual_seed(seed)
        model = build_model().to(memory_format=torch.channels_last)
        start_time = time.process_time()
        losses = train_model(model, training_set, step_count)
        metrics = {"cpu_seconds": time.process_time() - start_time}
        early_losses = losses[step_count // 5 : step_count * 3 // 10 + 1]
        metrics["loss_a_quarter_in"] = statistics.mean(early_losses)
        with torch.no_grad():
            for name, test_set in test_sets.items():
                metrics[name] = 100 * compute_accuracy(model, *test_set)
        trial_results.append(metrics)
    return {
        name: format_mean_and_std([trial[name] for trial in trial_results])
        for name in trial_results[0]
    }


def format_mean_and_std(values: Sequence[float]) -> str:
    return f"{statistics.mean(values):.2f} ± {statistics.stdev(values):.2f}"


def evaluate_nearest_neighbor(training_set: ImageDataset, test_set: ImageDataset) -> float:
    """Return the percent accuracy on `test_set` of L1-distance 1-NN on a `training_set` prefix."""
    reference_pixels = training_set.pixels[:NEAREST_NEIGHBOR_REFERENCE_COUNT].flatten(1)
    nearest_indices = [
        torch.cdist(batch, reference_pixels, p=1).argmin(1)
        for batch in test_set.pixels.flatten(1).split(BATCH_SIZE)
    ]
    is_correct = training_set.targets[torch.cat(nearest_indices)] == test_set.targets
    return round(100 * is_correct.float().mean().item(), 2)


def run_experiment(data_directory: Path, step_count: int) -> dict[str, Any]:
    """Return the metrics of standard and cosine convolution on HWDB and MNIST."""
    conv_classes = {"plain": nn.Conv2d, "cosine": CosineConv2d}
    training_set, test_set = load_splits(data_directory, "hwdb104")
    num_classes = int(training_set.targets.max()) + 1
    inverted_test_sets = {
        "accuracy": invert_images(test_set),
        "half_in_shadow": add_shadows(invert_images(test_set)),
    }
    conditions = {
        "light_on_black": (training_set, {"accuracy": test_set}),
        "dark_on_white": (invert_images(training_set), inverted_test_sets),
    }
    metrics: dict[str, Any] = {
        "seeds": SEED_COUNT,
        "steps": step_count,
        "mnist_steps": step_count // 4,
    }
    for condition, splits in conditions.items():
        metrics[condition] = {
            name: run_trials(partial(build_small_cnn, conv_class, num_classes), *splits, step_count)
            for name, conv_class in conv_classes.items()
        }
    training_set, test_set = load_splits(data_directory, "mnist")
    model_factories: dict[str, Callable[[], nn.Module]] = {
        "mlp": lambda: nn.Sequential(*build_head(28 * 28, 1024, 10)),
        "lenet5": build_lenet5,
        **{
            f"{name}_cnn": partial(build_mnist_cnn, conv_class)
            for name, conv_class in conv_classes.items()
        },
    }
    metrics["mnist"] = {
        name: run_trials(build_model, training_set, {"accuracy": test_set}, max(1, step_count // 4))
        for name, build_model in model_factories.items()
    } | {"1-nn": {"accuracy": evaluate_nearest_neighbor(training_set, test_set)}}
    return metrics
