"""Training on an infinite stream of real and synthetic formulas, batched by shape."""

import dataclasses
import itertools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

import cv2
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset

from lms_fer_ml.handwriting.training import augment
from lms_fer_ml.handwriting.training.formula_generator import FormulaGenerator
from lms_fer_ml.handwriting.training.formulas import FormulaTask, group_samples
from lms_fer_ml.handwriting.training.samples import Sample
from lms_fer_ml.training.trainer import GraphableTask

SYNTHETIC_FRACTION = 0.5
# Approximate ratio of samples per epoch to real training samples.
EPOCH_SIZE_MULTIPLIER = 2


class Bucket(NamedTuple):
    height: int
    width: int
    token_count: int
    batch_size_multiplier: float


# `find_bucket` selects the first bucket whose `height`, `width` and `token_count` fit a sample.
BUCKETS = (
    Bucket(48, 96, 9, 2),
    Bucket(48, 192, 16, 1.5),
    Bucket(80, 160, 20, 1.5),
    Bucket(48, 352, 26, 1),
    Bucket(80, 288, 30, 1),
    Bucket(128, 256, 36, 0.75),
    Bucket(80, 512, 48, 0.625),
    Bucket(144, 448, 56, 0.5),
    Bucket(176, 768, 80, 0.25),
)


def find_bucket(sample: Sample) -> Bucket | None:
    height, width = sample.image.shape
    fitting_buckets = (
        bucket
        for bucket in BUCKETS
        if height <= bucket.height
        and width <= bucket.width
        and len(sample.tokens) < bucket.token_count
    )
    return next(fitting_buckets, None)


class BatchStream(IterableDataset[Sequence[Tensor]]):
    def __init__(self, task: FormulaTask, generator: FormulaGenerator, batch_size: int) -> None:
        self.task = task
        self.generator = generator
        self.batch_size = batch_size

    def __iter__(self) -> Iterator[Sequence[Tensor]]:
        cv2.setNumThreads(1)
        is_cuda = self.task.device.type == "cuda"
        return self.generate_bucket_batches() if is_cuda else self.generate_sorted_batches()

    def generate_sorted_batches(self) -> Iterator[Sequence[Tensor]]:
        """Yield batches of similar shapes. On a CPU, a bucket's padding would double the cost."""
        fitting_samples = filter(find_bucket, self.generate_samples())
        pool_size = len(self.task.training_samples)
        for samples in itertools.batched(fitting_samples, pool_size, strict=False):
            batches = group_samples(samples, self.batch_size)
            for batch_index in torch.randperm(len(batches)).tolist():
                yield self.task.collate_on_device(batches[batch_index])

    def generate_bucket_batches(self) -> Iterator[Sequence[Tensor]]:
        """Yield batches in the few shapes of BUCKETS, which CUDA graphs need."""
        pending_samples = defaultdict(list)
        for sample in self.generate_samples():
            if bucket := find_bucket(sample):
                pending_samples[bucket].append(sample)
                if len(pending_samples[bucket]) >= self.batch_size * bucket.batch_size_multiplier:
                    yield self.task.collate_samples(pending_samples.pop(bucket), *bucket[:3])

    def generate_samples(self) -> Iterator[Sample]:
        numpy_rng = augment.create_rng()
        rng = Random(int(numpy_rng.integers(2**31)))
        cumulative_weights = list(itertools.accumulate(self.task.sampling_probabilities))
        while True:
            if rng.random() < SYNTHETIC_FRACTION:
                image, tokens = self.generator.generate_sample(rng)
            else:
                image, tokens = rng.choices(
                    self.task.training_samples, cum_weights=cumulative_weights
                )[0]
            warp = augment.Warp.sample_transform(image, numpy_rng, 0.24, 0.05)
            yield Sample(warp.warp_image(image, numpy_rng, rng.uniform(0.2, 0.9)), tokens)


@dataclasses.dataclass(frozen=True)
class Epoch:
    stream: Iterator[Any]
    batch_count: int

    def __len__(self) -> int:
        return self.batch_count

    def __iter__(self) -> Iterator[Any]:
        return itertools.islice(self.stream, self.batch_count)


class SyntheticFormulaTask(GraphableTask):
    def __init__(self, task: FormulaTask, generator: FormulaGenerator) -> None:
        self.task = task
        self.generator = generator
        self.stream: Iterator[Any] | None = None

    def make_batches(self, batch_size: int) -> Epoch:
        if self.stream is None:
            # DataLoader workers are used only on CUDA, where batch generation is the bottleneck.
            is_cuda = self.task.device.type == "cuda"
            worker_count = max(0, (os.cpu_count() or 0) - 2) if is_cuda else 0
            dataset = BatchStream(self.task, self.generator, batch_size)
            loader = DataLoader(dataset, None, num_workers=worker_count, pin_memory=is_cuda)
            self.stream = iter(loader)
        sample_count = EPOCH_SIZE_MULTIPLIER * len(self.task.training_samples)
        return Epoch(self.stream, max(1, sample_count // batch_size))

    def compute_loss(self, model: nn.Module, *batch: Tensor) -> Tensor:
        return self.task.compute_batch_loss(model, *batch)

    def compute_validation_metrics(self, model: nn.Module) -> dict[str, float]:
        return self.task.compute_validation_metrics(model)
