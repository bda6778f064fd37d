"""Decoding of an inspected image in bounded memory, one large image at a time per process."""

import contextlib
import dataclasses
import math
import threading
from collections.abc import Callable, Iterator

import numpy as np
from PIL import ExifTags, Image

from lms_fer_ml import images
from lms_fer_ml.image_structure import DamagedImageError, ImageStructure

MAX_SMALL_BYTES = 1024 * 1024
MAX_SMALL_PIXELS = 1280 * 720
MAX_SMALL_SINGLE_SCAN_PIXELS = 1920 * 1080
# A PNG or WebP image is reduced by the largest integer factor that leaves this on its longer side.
MIN_REDUCED_SIDE = 1600
STRIP_PIXELS = 1_000_000

large_image_lock = threading.Lock()


def is_large(structure: ImageStructure) -> bool:
    """Return True unless `structure` decodes in a few megabytes and tens of milliseconds."""
    max_pixels = MAX_SMALL_SINGLE_SCAN_PIXELS if structure.scan_count == 1 else MAX_SMALL_PIXELS
    return structure.pixel_count > max_pixels or len(structure.content) > MAX_SMALL_BYTES


def decode_frame(structure: ImageStructure) -> images.Frame:
    with open_reduced_image(structure) as image:
        frame = images.downscale_image(image)
    scale = max(1.0, max(structure.width, structure.height) / images.MAX_FRAME_SIDE)
    return dataclasses.replace(frame, scale=scale)


def validate_jpeg(structure: ImageStructure) -> None:
    """Raise ImageError if the JPEG is damaged. Only the mean of each 8×8 block is computed."""
    with images.open_image(structure.content, ("JPEG",)) as image:
        image.draft("L", (1, 1))
        image.load()


@contextlib.contextmanager
def open_reduced_image(structure: ImageStructure) -> Iterator[Image.Image]:
    """Yield an image for `images.downscale_image`, which then needs no full-size copy of it."""
    with contextlib.ExitStack() as exit_stack:
        if is_large(structure):
            exit_stack.enter_context(large_image_lock)
        if structure.format == "JPEG":  # its decoder reduces it
            image = exit_stack.enter_context(images.open_image(structure.content, ("JPEG",)))
        else:
            image = decode_png(structure) if structure.format == "PNG" else decode_webp(structure)
        if structure.orientation != 1:
            exif = Image.Exif()
            exif[ExifTags.Base.Orientation] = structure.orientation
            image.info["exif"] = exif.tobytes()
        yield image


def decode_png(structure: ImageStructure) -> Image.Image:
    with images.open_image(structure.content, ("PNG",)) as image, contextlib.closing(image):
        return reduce_in_strips(
            structure, lambda top, bottom: image.crop((0, top, image.width, bottom))
        )


def decode_webp(structure: ImageStructure) -> Image.Image:
    # Pillow's WebP decoder holds the GIL, and four copies of the pixels. OpenCV is imported lazily,
    # so that a server whose clients send JPEG never loads it.
    import cv2

    pixels = cv2.imdecode(np.frombuffer(structure.content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise DamagedImageError
    conversion = cv2.COLOR_BGRA2RGBA if pixels.shape[2] == 4 else cv2.COLOR_BGR2RGB
    return reduce_in_strips(
        structure, lambda top, bottom: Image.fromarray(cv2.cvtColor(pixels[top:bottom], conversion))
    )


def reduce_in_strips(
    structure: ImageStructure, get_rows: Callable[[int, int], Image.Image]
) -> Image.Image:
    """Return the image whose rows `get_rows(top, bottom)` returns, reduced, in mode L or LA."""
    width, height = structure.width, structure.height
    factor = max(1, max(width, height) // MIN_REDUCED_SIDE)
    strip_height = factor * math.ceil(STRIP_PIXELS / width / factor)
    strips = []
    for top in range(0, height, strip_height):
        strip = get_rows(top, min(top + strip_height, height))
        if strip.has_transparency_data and not strip.mode.startswith("I;16"):
            strip = strip.convert("RGBA").convert("LA")
        else:
            strip = images.convert_to_grayscale(strip, background=0)
        strips.append(np.asarray(strip.reduce(factor)))
    return Image.fromarray(np.concatenate(strips))
