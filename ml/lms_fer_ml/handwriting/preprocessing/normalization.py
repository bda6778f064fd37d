"""Normalizing the scale, skew and stroke width of a foreground image for each network."""

import math

import cv2
import numpy as np

from lms_fer_ml.handwriting.kinds import CHARACTER_MODELS, LINE, MATH
from lms_fer_ml.handwriting.preprocessing.foreground import (
    STROKE_THRESHOLD,
    ForegroundImage,
    TooMuchWritingError,
    crop_to_strokes,
)

SYMBOL_HEIGHT = 20
FORMULA_STROKE_WIDTH = 1.6
MAX_FORMULA_PIXELS = 320_000  # after scaling
LINE_HEIGHT = 32
LINE_VERTICAL_STD = 4.8  # target standard deviation of the foreground's y coordinates
LINE_HORIZONTAL_SCALE = 1.15  # ensures at least 1 CTC time step per narrow character
# CTC emits a label up to 1 time step (4 pixels) before its character, and starts with a blank.
LINE_MARGIN = 8
MAX_LINE_WIDTH = 2400
CHARACTER_SIZE = 48
CHARACTER_STD = 10.5
MAX_SKEW_RADIANS = math.radians(10)


def normalize_formula(image: ForegroundImage) -> ForegroundImage:
    """Deskew `image` and scale it to a mean symbol height of SYMBOL_HEIGHT pixels."""
    image = deskew_image(image, min_aspect_ratio=4)
    scale = SYMBOL_HEIGHT / estimate_symbol_height(image)
    if image.size * scale**2 > MAX_FORMULA_PIXELS:
        raise TooMuchWritingError
    return rescale_image(normalize_stroke_width(image, FORMULA_STROKE_WIDTH / scale), scale, scale)


def level_line(image: ForegroundImage) -> ForegroundImage:
    return deskew_image(remove_underlines(image), min_aspect_ratio=2.5)


def normalize_line(image: ForegroundImage) -> ForegroundImage:
    """Deskew and scale `image`, and center it vertically in LINE_HEIGHT rows."""
    image = level_line(image)
    scale = LINE_VERTICAL_STD / compute_spatial_std(image)[1]
    if image.shape[1] * scale * LINE_HORIZONTAL_SCALE > MAX_LINE_WIDTH:
        raise TooMuchWritingError
    image = normalize_stroke_width(image, 1.2 / scale)
    image = rescale_image(image, scale * LINE_HORIZONTAL_SCALE, scale)
    center = (image.shape[1] / 2, compute_centroid(image)[1])
    return center_image(image, image.shape[1] + 2 * LINE_MARGIN, LINE_HEIGHT, center)


def normalize_character(image: ForegroundImage) -> ForegroundImage:
    """Scale `image` by its second moments, and center it in a square of CHARACTER_SIZE pixels."""
    axis_stds = compute_spatial_std(image)
    # `axis_scales` maps the aspect ratio to its square root, to reduce inter-writer variance.
    axis_scales = [CHARACTER_STD / math.sqrt(std * max(axis_stds)) for std in axis_stds]
    image = rescale_image(normalize_stroke_width(image, 2 / max(axis_scales)), *axis_scales)
    return center_image(image, CHARACTER_SIZE, CHARACTER_SIZE, compute_centroid(image))


def remove_underlines(image: ForegroundImage) -> ForegroundImage:
    """Zero components of `image` with aspect ratio > 9, which bias the text height estimate."""
    stroke_mask = (image > STROKE_THRESHOLD).astype(np.uint8)
    _, component_labels, component_stats, _ = cv2.connectedComponentsWithStats(stroke_mask)
    component_widths = component_stats[:, cv2.CC_STAT_WIDTH]
    component_heights = component_stats[:, cv2.CC_STAT_HEIGHT]
    is_underline = (component_widths > 9 * component_heights) & (
        component_widths > 1.5 * component_heights[1:].max()
    )
    is_underline[0] = False  # label 0 is the background
    if not is_underline.any() or is_underline[1:].all():
        return image
    underline_mask = cv2.dilate(is_underline[component_labels].view(np.uint8), np.ones((5, 5)))
    return crop_to_strokes(np.where(underline_mask, 0, image))


def compute_centroid(image: ForegroundImage) -> tuple[float, float]:
    moments = cv2.moments(image)
    return moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]


def compute_spatial_std(image: ForegroundImage) -> tuple[float, float]:
    """Return the intensity-weighted standard deviations of x and y in `image`, each >= 1 pixel."""
    moments = cv2.moments(image)
    std_x, std_y = (math.sqrt(moments[name] / moments["m00"] + 1) for name in ("mu20", "mu02"))
    return std_x, std_y


def center_image(
    image: ForegroundImage, width: int, height: int, center: tuple[float, float]
) -> ForegroundImage:
    """Crop or pad `image` to `width` × `height` around the (x, y) point `center`."""
    translation_matrix = np.array(
        [[1, 0, round(width / 2 - center[0])], [0, 1, round(height / 2 - center[1])]], float
    )
    return np.asarray(cv2.warpAffine(image, translation_matrix, (width, height)), np.float32)


def deskew_image(image: ForegroundImage, min_aspect_ratio: float) -> ForegroundImage:
    """Rotate the principal axis of `image` to horizontal, if its angle is below MAX_SKEW_RADIANS.

    Below `min_aspect_ratio` the axis is unreliable, and `image` is returned unchanged.
    """
    moments = cv2.moments(image)
    variance_difference = moments["mu20"] - moments["mu02"]
    mean_variance = (moments["mu20"] + moments["mu02"]) / 2
    anisotropy = math.hypot(variance_difference / 2, moments["mu11"])
    skew_radians = math.atan2(2 * moments["mu11"], variance_difference) / 2
    major_variance = mean_variance + anisotropy
    minor_variance = mean_variance - anisotropy
    if (
        major_variance < min_aspect_ratio**2 * minor_variance
        or not 0.01 < abs(skew_radians) < MAX_SKEW_RADIANS
    ):
        return image
    height, width = image.shape
    padding_pixels = round(width * abs(math.sin(skew_radians)) / 2) + 2
    rotation_matrix = cv2.getRotationMatrix2D(
        (width / 2, height / 2), math.degrees(skew_radians), 1
    )
    rotation_matrix[:, 2] += padding_pixels
    padded_size = (width + 2 * padding_pixels, height + 2 * padding_pixels)
    rotated_image = cv2.warpAffine(image, rotation_matrix, padded_size, flags=cv2.INTER_CUBIC)
    return crop_to_strokes(np.clip(rotated_image, 0, 1))


def estimate_symbol_height(image: ForegroundImage) -> float:
    """Return the geometric mean component height of `image` in pixels, excluding dots and bars."""
    _, _, component_stats, _ = cv2.connectedComponentsWithStats(
        (image > STROKE_THRESHOLD).astype(np.uint8)
    )
    component_widths = component_stats[1:, cv2.CC_STAT_WIDTH]
    component_heights = component_stats[1:, cv2.CC_STAT_HEIGHT]
    # Continuous weights avoid the discontinuity of a hard aspect ratio or height threshold.
    aspect_weights = np.clip((component_heights / component_widths - 0.2) * 4, 0, 1)
    if not aspect_weights.any():
        return float(component_widths.max())
    height_weights = np.clip(
        component_heights / component_heights[aspect_weights > 0].max() * 5 - 0.5, 0, 1
    )
    return float(
        np.exp(np.average(np.log(component_heights), weights=aspect_weights * height_weights))
    )


def estimate_stroke_width(image: ForegroundImage) -> float:
    perimeter = np.hypot(cv2.Sobel(image, -1, 1, 0), cv2.Sobel(image, -1, 0, 1)).sum() / 8
    return float(2 * image.sum() / max(perimeter, 1))


def normalize_stroke_width(image: ForegroundImage, min_width: float) -> ForegroundImage:
    """Dilate `image` to a mean stroke width of `min_width` pixels, so downscaling keeps strokes."""
    extra_width = round(min_width - estimate_stroke_width(image))
    if extra_width < 1:
        return image
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (extra_width + 1, extra_width + 1))
    return np.asarray(cv2.dilate(np.pad(image, extra_width // 2 + 1), kernel), np.float32)


def rescale_image(image: ForegroundImage, scale_x: float, scale_y: float) -> ForegroundImage:
    output_size = max(1, round(image.shape[1] * scale_x)), max(1, round(image.shape[0] * scale_y))
    interpolation = cv2.INTER_AREA if max(scale_x, scale_y) < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, output_size, interpolation=interpolation), np.float32)


NORMALIZERS = {
    MATH: normalize_formula,
    LINE: normalize_line,
    **dict.fromkeys(CHARACTER_MODELS, normalize_character),
}
