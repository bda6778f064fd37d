"""Synthetic glasses, masks, hands and other objects, drawn over aligned faces."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lms_fer_ml.face.networks.geometry import LANDMARK_TEMPLATE
from lms_fer_ml.face.training.augment import apply_randomly, get_pixel_coordinates, sample_uniform

EYE_X, EYE_Y = LANDMARK_TEMPLATE[1]
MOUTH_Y = LANDMARK_TEMPLATE[3][1]
EDGE_WIDTH = 0.015


class Layer(NamedTuple):
    opacity: Tensor
    brightness: Tensor


class Canvas:
    """A batch of faces, with each pixel's position in LANDMARK_TEMPLATE coordinates."""

    def __init__(self, faces: Tensor, jitter: Tensor) -> None:
        self.faces = faces
        x, y = get_pixel_coordinates(faces)
        self.x, self.y = (
            row[..., 0] * x + row[..., 1] * y + row[..., 2]
            for row in jitter[:, None, None, None].unbind(4)
        )

    def sample_uniform(self, low: float, high: float) -> Tensor:
        return sample_uniform(self.faces, low, high)

    def sample_coordinates(self, max_shift: float, max_angle: float) -> tuple[Tensor, Tensor]:
        """Return x and y after a random shift up to `max_shift` and rotation up to `max_angle`."""
        angle = self.sample_uniform(-max_angle, max_angle)
        x = self.x + self.sample_uniform(-max_shift, max_shift)
        y = self.y + self.sample_uniform(-max_shift, max_shift)
        return x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()

    def sample_ellipse_distance(
        self, x: Tensor, y: Tensor, width: Tensor, height: Tensor
    ) -> Tensor:
        """Return the signed distance (negative inside) to a superellipse.

        `width` and `height` are its semi-axes.
        """
        exponent = self.sample_uniform(2, 5)
        radius = ((x / width).abs() ** exponent + (y / height).abs() ** exponent) ** (1 / exponent)
        return (radius - 1) * torch.minimum(width, height)

    def sample_noise(self, side_length: int) -> Tensor:
        noise = torch.randn(len(self.faces), 1, side_length, side_length, device=self.faces.device)
        return functional.interpolate(noise, self.faces.shape[2:], mode="bicubic")

    def sample_texture(self) -> Tensor:
        """Return a texture of random brightness, with shading and optional stripes and noise."""
        _, y = self.sample_coordinates(0.1, 0.5)
        stripe_pattern = (y * self.sample_uniform(30, 90) + self.sample_noise(3)).sin()
        texture = self.sample_uniform(0.02, 1) + self.sample_noise(3) * self.sample_uniform(0, 0.1)
        texture = apply_randomly(
            0.4, texture + stripe_pattern * self.sample_uniform(0, 0.1), texture
        )
        pattern = self.sample_noise(20) * self.sample_uniform(0, 0.25)
        return apply_randomly(0.3, texture + pattern, texture)


def fill_shape(distance: Tensor) -> Tensor:
    return (0.5 - distance / EDGE_WIDTH).clamp(0, 1)


def draw_glasses(canvas: Canvas) -> list[Layer]:
    """Return the lens and frame layers. With probability 0.5, lens opacity is at most 0.2."""
    x, y = canvas.sample_coordinates(0.03, 0.06)
    y = y - EYE_Y - canvas.sample_uniform(0, 0.03)
    lens_x = x.abs() - EYE_X - canvas.sample_uniform(0, 0.04)
    width = canvas.sample_uniform(0.14, 0.21)
    height = canvas.sample_uniform(0.085, 0.17)
    distance = canvas.sample_ellipse_distance(lens_x, y, width, height)
    thickness = canvas.sample_uniform(0.002, 0.022)
    bridge_opacity = fill_shape((y + height * 0.4).abs() - thickness) * fill_shape(x.abs() - 0.5)
    frame_opacity = torch.maximum(
        fill_shape(distance.abs() - thickness), bridge_opacity * fill_shape(-distance)
    )
    reflection = (canvas.sample_noise(12) - 0.8).relu() * canvas.sample_uniform(0, 0.6) ** 2
    dark_lens_brightness = (
        canvas.sample_uniform(0, 0.22) + y * canvas.sample_uniform(-0.2, 0.8) + reflection
    )
    is_clear = canvas.sample_uniform(0, 1) < 0.5
    lens_layer = Layer(
        fill_shape(distance)
        * torch.where(
            is_clear, canvas.sample_uniform(0, 0.2), canvas.sample_uniform(0.8, 1.2).clamp(max=1)
        ),
        apply_randomly(0.2, canvas.sample_texture(), dark_lens_brightness),
    )
    return [lens_layer, Layer(frame_opacity, canvas.sample_uniform(0, 1) ** 4)]


def draw_mask(canvas: Canvas) -> list[Layer]:
    x, y = canvas.sample_coordinates(0.04, 0.12)
    top_edge_y = canvas.sample_uniform(-0.06, 0.17) + x.abs() ** 1.5 * canvas.sample_uniform(
        -0.1, 0.7
    )
    outline_distance = canvas.sample_ellipse_distance(
        x, y - 0.2, canvas.sample_uniform(0.3, 0.6), canvas.sample_uniform(0.3, 0.55)
    )
    return [
        Layer(fill_shape(torch.maximum(outline_distance, top_edge_y - y)), canvas.sample_texture())
    ]


def draw_hand(canvas: Canvas) -> list[Layer]:
    """Return shadow and hand layers near MOUTH_Y or EYE_Y, scaled to the mean skin brightness."""
    target_y = torch.where(canvas.sample_uniform(0, 1) < 0.7, MOUTH_Y + 0.05, EYE_Y)
    center_x = canvas.x - canvas.sample_uniform(-0.2, 0.2)
    center_y = canvas.y - target_y - canvas.sample_uniform(-0.08, 0.12)
    angle = canvas.sample_uniform(-1.3, 1.3)
    x = center_x * angle.cos() - center_y * angle.sin()
    y = center_x * angle.sin() + center_y * angle.cos()
    phase = y * canvas.sample_uniform(22, 36) + 0.4 * canvas.sample_noise(3)
    finger_profile = phase.sin().abs().sqrt()
    length = canvas.sample_uniform(0.3, 0.6) + 0.06 * finger_profile
    distance = canvas.sample_ellipse_distance(x, y, length, canvas.sample_uniform(0.14, 0.28))
    side_length = canvas.faces.shape[-1]
    cheek_pixels = canvas.faces[
        ..., side_length * 3 // 8 : side_length * 5 // 8, side_length // 4 : side_length * 3 // 4
    ]
    skin_brightness = cheek_pixels.mean((2, 3), keepdim=True) * canvas.sample_uniform(0.8, 1.25)
    shading = (
        1 - (1 - finger_profile) * canvas.sample_uniform(0.1, 0.7) + 0.08 * canvas.sample_noise(5)
    )
    shadow = Layer((1 - distance / 0.04).clamp(0, 1) * 0.3, torch.zeros_like(skin_brightness))
    return [shadow, Layer(fill_shape(distance), skin_brightness * shading)]


def draw_object(canvas: Canvas) -> list[Layer]:
    """Return a textured superellipse at a random position, which rarely occludes eyes or mouth."""
    x, y = canvas.sample_coordinates(0.5, 0.4)
    distance = canvas.sample_ellipse_distance(
        x, y, canvas.sample_uniform(0.06, 0.65) ** 1.3, canvas.sample_uniform(0.06, 0.25)
    )
    return [Layer(fill_shape(distance), canvas.sample_texture())]


def draw_head_covering(canvas: Canvas) -> list[Layer]:
    x, y = canvas.sample_coordinates(0.03, 0.1)
    opening_distance = canvas.sample_ellipse_distance(
        x, y - 0.08, canvas.sample_uniform(0.38, 0.5), canvas.sample_uniform(0.38, 0.55)
    )
    return [Layer(fill_shape(-opening_distance), canvas.sample_texture())]


OCCLUDER_PROBABILITIES = {
    draw_head_covering: 0.04,
    draw_glasses: 0.1,
    draw_mask: 0.04,
    draw_hand: 0.04,
    draw_object: 0.15,
}


def occlude_faces(faces: Tensor, jitter: Tensor, rate: float = 1) -> tuple[Tensor, Tensor]:
    """Return the occluded `faces`, and N×2 targets in [0, 1] for eye and mouth occlusion.

    `jitter` is the transform that was applied inside each face's alignment, and `rate` multiplies
    OCCLUDER_PROBABILITIES. Each occluder takes a slice of `faces`, which must be in random order.
    """
    faces = faces.clone()
    visibility = torch.ones_like(faces)
    start_index = 0
    for draw_occluder, probability in OCCLUDER_PROBABILITIES.items():
        face_count = math.ceil(probability * rate * len(faces))
        rows = slice(start_index, start_index + face_count)
        start_index += face_count * 3 // 4  # so that some faces get two occluders
        for layer in draw_occluder(Canvas(faces[rows], jitter[rows])):
            faces[rows] += (layer.brightness.clamp(0, 1) - faces[rows]) * layer.opacity
            visibility[rows] *= 1 - layer.opacity
    canvas = Canvas(faces, jitter)

    def compute_coverage(x: float, y: float, width: float, height: float) -> Tensor:
        weights = (-(((canvas.x - x) / width) ** 2) - ((canvas.y - y) / height) ** 2).exp()
        return 1 - (weights * visibility).sum((1, 2, 3)) / weights.sum((1, 2, 3))

    eye_coverage = torch.minimum(
        *(compute_coverage(x, EYE_Y, 0.06, 0.035) for x in (-EYE_X, EYE_X))
    )
    coverage = torch.stack([eye_coverage, compute_coverage(0, MOUTH_Y, 0.14, 0.06)], 1)
    return faces, ((coverage - 0.4) / 0.35).clamp(0, 1)
