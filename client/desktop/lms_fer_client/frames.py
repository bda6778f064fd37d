"""Frame conversion, lighting classification and JPEG encoding."""

import io

import cv2
import numpy as np
from PIL import Image

from lms_fer_ml import images
from lms_fer_ml.images import Frame

JPEG_QUALITY = 90
MIN_PIXEL_STD = 6
MIN_MEAN_BRIGHTNESS = 40
GLARE_BRIGHTNESS = 250
MAX_GLARE_FRACTION = 0.35


def convert_to_frame(bgr_image: np.ndarray) -> Frame:
    """Convert `bgr_image` to the downscaled grayscale frame that is the models' input."""
    return images.downscale_image(Image.fromarray(cv2.cvtColor(bgr_image, cv2.COLOR_BGR2GRAY)))


def classify_lighting(pixels: np.ndarray) -> str:
    """Classify the illumination of 8-bit `pixels` as "covered", "dark", "glare" or "good"."""
    # The statistics cover the whole image, not the face, to be independent of skin tone.
    if pixels.std() < MIN_PIXEL_STD:
        return "covered"
    if pixels.mean() < MIN_MEAN_BRIGHTNESS:
        return "dark"
    return "glare" if (pixels >= GLARE_BRIGHTNESS).mean() > MAX_GLARE_FRACTION else "good"


def encode_jpeg(frame: Frame) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(frame.pixels).save(buffer, "JPEG", quality=JPEG_QUALITY, optimize=True)
    return buffer.getvalue()
