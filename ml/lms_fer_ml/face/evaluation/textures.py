"""Face-free test frames, cropped from scikit-image's sample photographs."""

from collections.abc import Iterator
from random import Random

import skimage.data
from PIL import Image

from lms_fer_ml import images
from lms_fer_ml.face.evaluation import frames

# The samples that the package installs and that show no human face.
SAMPLE_NAMES = (
    *("brick", "cat", "cell", "clock", "coffee", "coins", "grass", "gravel"),
    *("hubble_deep_field", "immunohistochemistry", "moon", "page", "retina", "rocket", "text"),
)
CROPS_PER_SAMPLE = 60


def generate_texture_frames() -> Iterator[images.Frame]:
    rng = Random(0)
    for name in SAMPLE_NAMES:
        image = Image.fromarray(getattr(skimage.data, name)())
        for _ in range(CROPS_PER_SAMPLE):
            width = rng.uniform(0.25, 1) * min(image.width, image.height * 4 / 3)
            height = width * 3 / 4
            left = rng.uniform(0, image.width - width)
            top = rng.uniform(0, image.height - height)
            crop = image.resize(frames.FRAME_SIZE, box=(left, top, left + width, top + height))
            yield images.decode_frame(frames.encode_jpeg(crop))
