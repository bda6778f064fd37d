"""Synthetic photos and canvas drawings, generated from clean light-on-black examples."""

import io

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from lms_fer_ml.handwriting.preprocessing import pages

# Maps an EXIF orientation to the inverse of the transposition that a decoder applies.
EXIF_TRANSPOSITIONS = {
    1: None,
    3: Image.Transpose.ROTATE_180,
    6: Image.Transpose.ROTATE_90,
    8: Image.Transpose.ROTATE_270,
}


def build_foreground(image_bytes: bytes, rng: np.random.Generator) -> NDArray[np.float32]:
    """Decode `image_bytes` to intensities in [0, 1], with random upscaling and random margins."""
    stroke_image = pages.decode_page(image_bytes).astype(np.float32)
    scale = rng.uniform(1.5, 4)
    stroke_image = cv2.resize(stroke_image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    height, width = stroke_image.shape
    margins = rng.uniform(0.3, 1.2, (2, 2)) * height + [[0.04 * width], [0]]
    return np.pad((stroke_image / max(stroke_image.max(), 1)).clip(0, 1), margins.astype(int))


def simulate_photo(image_bytes: bytes, rng: np.random.Generator) -> bytes:
    """Render `image_bytes` as a JPEG with random lines, skew, blur, shading, noise and rotation."""
    foreground = build_foreground(image_bytes, rng)
    height, width = foreground.shape
    line_mask = np.zeros_like(foreground)
    if rng.random() < 0.6:
        line_spacing_pixels = rng.integers(40, 110)
        line_thickness_pixels = rng.integers(1, 4)
        line_mask[
            (np.arange(height) + rng.integers(line_spacing_pixels)) % line_spacing_pixels
            < line_thickness_pixels
        ] = 1
        if rng.random() < 0.3:
            line_mask[:, np.arange(width) % line_spacing_pixels < line_thickness_pixels] = 1
    page = (1 - foreground * rng.uniform(0.65, 0.9)) * (1 - line_mask * rng.uniform(0.1, 0.35))
    rotation_matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-4, 4), 1)
    page = cv2.warpAffine(page, rotation_matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    page = cv2.GaussianBlur(page, (0, 0), rng.uniform(0.4, 1.1))
    page = page * generate_illumination(page.shape, rng)
    pixels = page * rng.uniform(190, 245) + rng.normal(0, rng.uniform(1, 4), page.shape)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    orientation = int(rng.choice(list(EXIF_TRANSPOSITIONS)))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    if transposition := EXIF_TRANSPOSITIONS[orientation]:
        image = image.transpose(transposition)
    return encode_image(image, "JPEG", quality=85, exif=exif)


def generate_illumination(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.float64]:
    """Return a gain map of `shape`: a linear gradient multiplied by a sigmoid-edged shadow."""
    y, x = np.mgrid[0 : 1 : shape[0] * 1j, 0 : 1 : shape[1] * 1j] - 0.5
    angle_radians = rng.uniform(0, 2 * np.pi)
    projection = x * np.cos(angle_radians) + y * np.sin(angle_radians)
    shadow_mask = 1 / (1 + np.exp((rng.uniform(-0.3, 0.3) - projection) / rng.uniform(0.005, 0.08)))
    return (1 - rng.uniform(0, 0.5) * shadow_mask) * (0.9 + rng.uniform(-0.2, 0.2) * x)


def simulate_drawing(image_bytes: bytes, rng: np.random.Generator) -> bytes:
    """Render `image_bytes` as a PNG of black strokes on a transparent background."""
    alpha_channel = Image.fromarray((build_foreground(image_bytes, rng) * 255).astype(np.uint8))
    image = Image.new("RGBA", alpha_channel.size)
    image.putalpha(alpha_channel)
    return encode_image(image, "PNG", compress_level=1)


def encode_image(image: Image.Image, image_format: str, **save_options: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, image_format, **save_options)
    return buffer.getvalue()


SIMULATORS = {"photo": simulate_photo, "drawing": simulate_drawing}
