"""Image decoding to the model input: a downscaled grayscale frame with EXIF orientation applied."""

import contextlib
import dataclasses
import io
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from lms_fer_ml.errors import InputError

MAX_IMAGE_BYTES = 10 * 1024 * 1024
MAX_PIXELS = 40_000_000
MAX_FRAME_SIDE = 320
SNAPSHOT_FORMATS = ("JPEG", "PNG", "WEBP")
# Formats for local datasets. Uploads accept only SNAPSHOT_FORMATS, to limit the attack surface.
FILE_FORMATS = (*SNAPSHOT_FORMATS, "TIFF", "BMP", "PPM")

# Disable Pillow's pixel limit: `open_image` enforces the stricter MAX_PIXELS before decoding.
Image.MAX_IMAGE_PIXELS = None


class ImageError(InputError):
    """An unusable image. `code` is the API error code."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


@dataclasses.dataclass(frozen=True)
class Frame:
    pixels: NDArray[np.uint8] = dataclasses.field(repr=False)
    scale: float  # original image size divided by frame size


def validate_byte_count(byte_count: int) -> None:
    """Raise ImageError if `byte_count` is 0 or exceeds MAX_IMAGE_BYTES."""
    if not byte_count:
        raise ImageError("empty_image", "The image is empty.")
    if byte_count > MAX_IMAGE_BYTES:
        raise ImageError(
            "image_too_large", f"The image is over the limit of {MAX_IMAGE_BYTES // 2**20} MB."
        )


def decode_frame(image_bytes: bytes, formats: tuple[str, ...] = SNAPSHOT_FORMATS) -> Frame:
    with open_image(image_bytes, formats) as image:
        return downscale_image(image)


@contextlib.contextmanager
def open_image(image_bytes: bytes, formats: tuple[str, ...]) -> Iterator[Image.Image]:
    """Yield `image_bytes` as a lazily decoded image in one of the Pillow `formats`.

    Decoding errors inside the `with` block raise ImageError.
    """
    validate_byte_count(len(image_bytes))
    try:
        with Image.open(io.BytesIO(image_bytes), formats=formats) as image:
            if image.width * image.height > MAX_PIXELS:
                detail = f"The image is over the limit of {MAX_PIXELS // 10**6} megapixels."
                raise ImageError("too_many_pixels", detail)
            yield image
    except ImageError:
        raise
    except Image.UnidentifiedImageError:
        detail = "This is not a JPEG, PNG or WebP image, or its start is cut off."
        raise ImageError("not_an_image", detail) from None
    except OSError, SyntaxError, ValueError:  # Pillow raises these types for a corrupt file
        raise ImageError("damaged_image", "The image is cut off or damaged.") from None


def downscale_image(
    image: Image.Image, max_side: int = MAX_FRAME_SIDE, background: int = 128
) -> Frame:
    """Return `image` in grayscale, EXIF-oriented, with no side longer than `max_side` pixels."""
    scale = max(1.0, max(image.size) / max_side)
    size = (max(1, round(image.width / scale)), max(1, round(image.height / scale)))
    image.draft("L", size)
    resized_image = convert_to_grayscale(image, background).resize(
        size, Image.Resampling.HAMMING, reducing_gap=2
    )
    resized_image.info = image.info
    ImageOps.exif_transpose(resized_image, in_place=True)
    return Frame(np.asarray(resized_image), scale)


def convert_to_grayscale(image: Image.Image, background: int) -> Image.Image:
    """Return `image` as 8-bit grayscale, alpha-composited over the gray level `background`."""
    if image.mode.startswith("I;16"):  # convert() would clip 16-bit values, not rescale them
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        grayscale, alpha = image.convert("RGBA").convert("LA").split()
        return Image.composite(grayscale, Image.new("L", image.size, background), alpha)
    return image.convert("L")
