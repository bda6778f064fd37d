import numpy as np
import pytest

from lms_fer_client import frames
from tests.support import face_images

FACE_IMAGE = np.asarray(face_images.build_face_frame())[:, :, ::-1].copy()
BACKLIT_IMAGE = FACE_IMAGE.copy()
BACKLIT_IMAGE[:200] = 255


@pytest.mark.parametrize(
    ("image", "expected_lighting"),
    [
        (FACE_IMAGE, "good"),
        (FACE_IMAGE // 5, "dark"),
        (BACKLIT_IMAGE, "glare"),
        (FACE_IMAGE // 40, "covered"),
    ],
)
def test_lighting_is_classified_from_whole_image(image, expected_lighting):
    assert frames.classify_lighting(frames.convert_to_frame(image).pixels) == expected_lighting
