"""Decoding an answer file, either a raster image or InkML, into a grayscale image."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lms_fer_ml import bounded_decoding, image_structure, images
from lms_fer_ml.handwriting.preprocessing import inkml

MAX_PAGE_SIDE = 1600
INKML_SUFFIX = ".inkml"


def decode_page(
    page_bytes: bytes, formats: tuple[str, ...] = images.FILE_FORMATS
) -> NDArray[np.uint8]:
    """Decode `page_bytes` (InkML or an image in `formats`) to grayscale, or raise ImageError."""
    images.validate_byte_count(len(page_bytes))
    if inkml.is_xml(page_bytes):
        return inkml.render_inkml(page_bytes)
    with (
        bounded_decoding.open_reduced_image(image_structure.inspect_image(page_bytes))
        if image_structure.detect_format(page_bytes) in formats
        else images.open_image(page_bytes, formats)
    ) as image:
        background_intensity = choose_background(image) if image.has_transparency_data else 255
        return images.downscale_image(image, MAX_PAGE_SIDE, background_intensity).pixels


def choose_background(image: Image.Image) -> int:
    """Return 0 (black) if `image` has light strokes on a transparent canvas, else 255 (white)."""
    grayscale_channel, alpha_channel = image.convert("RGBA").convert("LA").split()
    histogram = np.array(grayscale_channel.histogram(alpha_channel))
    is_sparse = histogram.sum() < image.width * image.height / 3
    return 0 if is_sparse and histogram[:160].sum() < histogram.sum() / 50 else 255
