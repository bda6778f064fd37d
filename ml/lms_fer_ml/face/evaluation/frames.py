"""Simulating webcam frames from dataset photographs."""

import io

from PIL import Image, ImageOps

from lms_fer_ml import images

FRAME_SIZE = (640, 480)
CROP_SIZE = 224
BACKGROUND_COLOR = (128, 128, 128)


def decode_rgb_image(image_bytes: bytes) -> Image.Image:
    return Image.open(io.BytesIO(image_bytes)).convert("RGB")


def encode_jpeg(image: Image.Image, brightness: float = 1) -> bytes:
    """Multiply the pixel values by `brightness` and return the image as JPEG."""
    buffer = io.BytesIO()
    image.point(lambda value: round(value * brightness)).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def pad_to_frame(image_bytes: bytes) -> bytes:
    """Return the image scaled and padded to FRAME_SIZE, as JPEG."""
    return encode_jpeg(
        ImageOps.pad(decode_rgb_image(image_bytes), FRAME_SIZE, color=BACKGROUND_COLOR)
    )


def build_frame_from_crop(crop: bytes, brightness: float = 1) -> images.Frame:
    """Return a frame with `crop`, resized to CROP_SIZE, centered on BACKGROUND_COLOR."""
    frame = Image.new("RGB", FRAME_SIZE, BACKGROUND_COLOR)
    frame.paste(
        decode_rgb_image(crop).resize((CROP_SIZE, CROP_SIZE)),
        ((FRAME_SIZE[0] - CROP_SIZE) // 2, (FRAME_SIZE[1] - CROP_SIZE) // 2),
    )
    return images.decode_frame(encode_jpeg(frame, brightness))
