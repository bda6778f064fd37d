"""Simulated webcam artifacts and landmark errors, applied to whole batches on any device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from lms_fer_ml.face.networks.geometry import build_affine_transform

BLUR_SIDES = (24, 34, 44)
JPEG_BLOCK_SIDE = 8


def sample_uniform(faces: Tensor, low: float, high: float) -> Tensor:
    """Return one uniform sample in [`low`, `high`) per face, with shape N×1×1×1."""
    return torch.empty(len(faces), 1, 1, 1, device=faces.device).uniform_(low, high)


def apply_randomly(probability: float, augmented_faces: Tensor, faces: Tensor) -> Tensor:
    return torch.where(sample_uniform(faces, 0, 1) < probability, augmented_faces, faces)


def get_pixel_coordinates(faces: Tensor) -> tuple[Tensor, ...]:
    """Return each pixel's x and y, from -0.5 to 0.5."""
    side_length = faces.shape[-1]
    centers = (torch.arange(side_length, device=faces.device) + 0.5) / side_length - 0.5
    return torch.meshgrid(centers, centers, indexing="xy")


def sample_jitter(
    indices: Tensor, max_degrees: float = 12, max_log_zoom: float = 0.13, max_shift: float = 0.06
) -> Tensor:
    """Return an affine transform for each index: rotation, zoom, stretch, shift and mirroring."""
    uniform_samples = torch.rand(6, len(indices), device=indices.device) * 2 - 1
    angle = uniform_samples[0] * math.radians(max_degrees)
    zoom = (uniform_samples[1] * max_log_zoom).exp()
    stretch = (uniform_samples[2] * 0.06).exp()
    x_scale = zoom * stretch * torch.where(uniform_samples[3] < 0, -1, 1)
    y_scale = zoom / stretch
    return build_affine_transform(
        (x_scale * angle.cos(), -y_scale * angle.sin(), uniform_samples[4] * max_shift),
        (x_scale * angle.sin(), y_scale * angle.cos(), uniform_samples[5] * max_shift),
    )


def add_blur(faces: Tensor) -> Tensor:
    for side_length in BLUR_SIDES:
        downsampled_faces = functional.interpolate(faces, side_length, mode="area")
        blurred_faces = functional.interpolate(downsampled_faces, faces.shape[2:], mode="bilinear")
        faces = apply_randomly(0.07, blurred_faces, faces)
    return faces


def add_jpeg_artifacts(faces: Tensor) -> Tensor:
    """Quantize each block's DCT coefficients, with a step that increases with frequency."""
    side_length = JPEG_BLOCK_SIDE
    frequencies = torch.arange(side_length, device=faces.device)
    cosines = torch.cos(frequencies[:, None] * (frequencies + 0.5) * math.pi / side_length)
    basis = functional.normalize(cosines, dim=1)
    blocks = faces.unfold(2, side_length, side_length).unfold(3, side_length, side_length)
    base_step = sample_uniform(faces, 0.005, 0.04)[..., None, None]
    quantization_steps = base_step * (1 + frequencies + frequencies[:, None])
    coefficients = (basis @ blocks @ basis.T / quantization_steps).round() * quantization_steps
    return (basis.T @ coefficients @ basis).transpose(3, 4).reshape(faces.shape)


def vary_lighting(faces: Tensor) -> Tensor:
    """Apply an illumination gradient, a specular highlight, random gamma and Gaussian noise."""
    x, y = get_pixel_coordinates(faces)
    gain = (sample_uniform(faces, -1.4, 1.4) * x + sample_uniform(faces, -0.6, 0.6) * y).exp()
    faces = apply_randomly(0.3, faces * gain, faces)
    glare_x = x - sample_uniform(faces, -0.4, 0.4)
    glare_y = y - sample_uniform(faces, -0.4, 0.1)
    glare = (-(glare_x**2 + glare_y**2) / sample_uniform(faces, 0.002, 0.025)).exp()
    faces = apply_randomly(0.1, faces + 0.5 * glare, faces)
    faces = faces.clamp(0, 1) ** sample_uniform(faces, -0.45, 0.45).exp()
    noise = torch.randn_like(faces) * sample_uniform(faces, 0, 0.045)
    return apply_randomly(0.2, faces + noise, faces)


def erase_rectangle(faces: Tensor) -> Tensor:
    x, y = get_pixel_coordinates(faces)
    in_columns = (x - sample_uniform(faces, -0.5, 0.5)).abs() < sample_uniform(faces, 0.08, 0.25)
    in_rows = (y - sample_uniform(faces, -0.5, 0.5)).abs() < sample_uniform(faces, 0.08, 0.25)
    return torch.where(in_columns & in_rows, sample_uniform(faces, 0.1, 0.9), faces)


def degrade_faces(faces: Tensor) -> Tensor:
    faces = vary_lighting(add_blur(faces))
    return apply_randomly(0.15, add_jpeg_artifacts(faces), faces).clamp(0, 1)
