"""Random geometric and intensity augmentation of foreground images, and batch padding."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np
import torch
from torch import Tensor

from lms_fer_ml.handwriting.preprocessing.foreground import ForegroundImage


def create_rng() -> np.random.Generator:
    """Return a NumPy generator seeded from torch's, which the trainer seeds for each epoch."""
    return np.random.default_rng(int(torch.randint(2**31, ())))


@dataclasses.dataclass(frozen=True)
class Warp:
    """A 2×2 linear transform and its output size."""

    matrix: np.ndarray
    height: int
    width: int

    @classmethod
    def sample_transform(
        cls,
        image: ForegroundImage,
        rng: np.random.Generator,
        max_log_scale: float,
        rotation_std: float,
    ) -> Self:
        """Return a random scale, shear and rotation for `image`. `rotation_std` is in radians."""
        height, width = image.shape
        scale_y = np.exp(rng.uniform(-max_log_scale, max_log_scale))
        scale_x = scale_y * np.exp(rng.uniform(-0.18, 0.18))
        angle_radians = rng.normal(0, rotation_std) * min(1, 3 * height / width)
        matrix = np.array(
            [[scale_x, rng.normal(0, 0.15) - angle_radians], [angle_radians, scale_y]]
        )
        output_width, output_height = np.abs(matrix) @ (width, height) + 4
        return cls(matrix, round(output_height), round(output_width))

    def warp_image(
        self, image: ForegroundImage, rng: np.random.Generator, elastic_std: float
    ) -> ForegroundImage:
        """Apply `matrix`, elastic distortion (`elastic_std` pixels) and intensity jitter."""
        output_size = (self.width, self.height)
        row_indices, column_indices = np.mgrid[: self.height, : self.width].astype(np.float32)
        output_grid = np.dstack(
            [column_indices - (self.width - 1) / 2, row_indices - (self.height - 1) / 2]
        )
        source_grid = cv2.transform(output_grid, np.linalg.inv(self.matrix))
        source_grid += (np.array(image.shape[::-1], np.float32) - 1) / 2
        elastic_offsets = rng.normal(
            0, elastic_std, (self.height // 10 + 2, self.width // 10 + 2, 2)
        )
        source_grid += cv2.resize(
            elastic_offsets.astype(np.float32), output_size, interpolation=cv2.INTER_CUBIC
        )
        warped_image = cv2.remap(image, source_grid, None, cv2.INTER_CUBIC).clip(0, 1)
        return jitter_intensity(warped_image, rng)


def jitter_intensity(image: ForegroundImage, rng: np.random.Generator) -> ForegroundImage:
    """Apply random blur, gamma and gain to `image`, to simulate different pens."""
    if rng.random() < 0.25:
        image = cv2.GaussianBlur(image, (3, 3), rng.uniform(0.4, 0.8)) * rng.uniform(1, 1.8)
    return (image ** np.exp(rng.normal(0, 0.25)) * rng.uniform(0.8, 1.25)).clip(0, 1)


def collate_images(
    images: Sequence[ForegroundImage], size_multiple: int = 1
) -> tuple[Tensor, Tensor]:
    """Zero-pad `images` to a multiple of `size_multiple`; return N×1×H×W data and an N×H×W mask."""
    height, width = (
        math.ceil(max(image.shape[axis] for image in images) / size_multiple) * size_multiple
        for axis in (0, 1)
    )
    batch, mask = torch.zeros(2, len(images), height, width)
    for index, image in enumerate(images):
        batch[index, : image.shape[0], : image.shape[1]] = torch.from_numpy(image)
        mask[index, : image.shape[0], : image.shape[1]] = 1
    return batch[:, None].contiguous(memory_format=torch.channels_last), mask
