import numpy as np
import pytest
from hypothesis import given, strategies
from PIL import ExifTags, Image, ImageEnhance

from lms_fer_ml import images
from tests.support import face_images
from tests.support.face_images import FACE_JPEG, encode_image


def encode_with_orientation(image_format, orientation, transposition):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return encode_image(
        face_images.build_face_frame().transpose(transposition), image_format, exif=exif
    )


def encode_with_brightness(factor):
    return encode_image(ImageEnhance.Brightness(face_images.build_face_frame()).enhance(factor))


FRAME_ENCODERS = {
    "progressive": lambda: encode_image(face_images.build_face_frame(), progressive=True),
    "CMYK": lambda: encode_image(face_images.build_face_frame().convert("CMYK")),
    "grayscale": lambda: encode_image(face_images.build_face_frame().convert("L")),
    "alpha": lambda: encode_image(face_images.build_face_frame().convert("RGBA"), "PNG"),
    "palette": lambda: encode_image(face_images.build_face_frame().quantize(), "PNG"),
    "16-bit": lambda: encode_image(
        Image.fromarray(
            np.asarray(face_images.build_face_frame().convert("L")).astype(np.uint16) * 257
        ),
        "PNG",
    ),
    "WebP": lambda: encode_image(face_images.build_face_frame(), "WEBP"),
    "JPEG rotated 90": lambda: encode_with_orientation("JPEG", 6, Image.Transpose.ROTATE_90),
    "JPEG rotated 180": lambda: encode_with_orientation("JPEG", 3, Image.Transpose.ROTATE_180),
    "PNG rotated 270": lambda: encode_with_orientation("PNG", 8, Image.Transpose.ROTATE_270),
    "WebP rotated 90": lambda: encode_with_orientation("WEBP", 6, Image.Transpose.ROTATE_90),
    "underexposed": lambda: encode_with_brightness(0.15),
    "overexposed": lambda: encode_with_brightness(1.3),
}


def predict_face(analyzer, data):
    return analyzer.analyze_frames([images.decode_frame(data)])[0].prediction


@pytest.mark.parametrize("encoding", FRAME_ENCODERS)
def test_prediction_is_invariant_to_image_encoding(analyzer, encoding):
    prediction = predict_face(analyzer, FRAME_ENCODERS[encoding]())
    assert prediction.expression == "happiness"
    assert prediction.box == pytest.approx(predict_face(analyzer, FACE_JPEG).box, abs=12)


@pytest.mark.parametrize("scale", [0.5, 6.25])
def test_box_of_resized_image_is_in_original_coordinates(analyzer, scale):
    image = face_images.build_face_frame().resize((int(640 * scale), int(480 * scale)))
    prediction = predict_face(analyzer, encode_image(image))
    expected_box = predict_face(analyzer, FACE_JPEG).box
    assert prediction.expression == "happiness"
    assert np.array(prediction.box) / scale == pytest.approx(expected_box, abs=12)


@pytest.mark.parametrize("size", [(1280, 720), (720, 1280)])
def test_expression_is_recognized_in_landscape_or_portrait_frame(analyzer, size):
    image = face_images.compose_scene((200, 150, 2), size=size)
    assert predict_face(analyzer, encode_image(image)).expression == "happiness"


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (900, 2), (13, 11)])
def test_analyzer_returns_valid_status_for_degenerate_image_size(analyzer, size):
    frame = images.decode_frame(encode_image(face_images.build_no_face_frame().resize(size), "PNG"))
    assert analyzer.analyze_frames([frame])[0].prediction.status in ("no_face", "unusable")
    assert analyzer.analyze_face_crop(frame).prediction.status in ("ok", "unusable")


@given(
    strategies.sampled_from(
        [
            encode_image(face_images.load_face_crop().reduce(6), name)
            for name in images.SNAPSHOT_FORMATS
        ]
    ),
    strategies.lists(
        strategies.tuples(strategies.integers(0, 400), strategies.integers(0, 255)), max_size=6
    ),
)
def test_decoding_corrupted_file_returns_frame_or_raises_image_error(data, mutations):
    corrupted_data = bytearray(data)
    for offset, value in mutations:
        corrupted_data[offset % len(data)] = value
    try:
        decode_result = images.decode_frame(bytes(corrupted_data)).pixels.ndim
    except images.ImageError as error:
        decode_result = error.code
    assert decode_result in (2, "not_an_image", "damaged_image", "too_many_pixels")
