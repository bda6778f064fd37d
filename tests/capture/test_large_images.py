import contextlib
import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given, strategies
from PIL import Image

from lms_fer.capture.models import QueuedSnapshotImage
from lms_fer.capture.services import decoding, worker
from lms_fer.courses.models import Site
from lms_fer_ml import bounded_decoding, images
from lms_fer_ml.handwriting.preprocessing import pages
from lms_fer_ml.image_structure import PNG_SIGNATURE, inspect_image
from tests.ml.face.test_image_formats import FRAME_ENCODERS
from tests.support import face_images
from tests.support.face_images import FACE_JPEG, encode_image
from tests.support.handwriting_samples import FORMULA_PNG

MEASURE_MEMORY_SCRIPT = """
import re, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from lms_fer_ml import bounded_decoding, image_structure
from lms_fer_ml.handwriting.preprocessing import pages

def decode_snapshot(content):
    bounded_decoding.decode_frame(image_structure.inspect_image(content))

with ThreadPoolExecutor(4) as executor:
    futures = [
        executor.submit(decode, Path(path).read_bytes())
        for decode, path in zip([decode_snapshot, pages.decode_page] * 2, sys.argv[1:])
    ]
[future.result() for future in futures]
print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def build_solid_webp(width, height):
    """Return a lossless WebP of one color, whose pixels take no bits, so any size is valid."""
    content = bytearray(encode_image(Image.new("RGB", (4, 4)), "WEBP", lossless=True))
    struct.pack_into("<I", content, 21, (width - 1) | (height - 1) << 14)
    return bytes(content)


def build_png_chunk(chunk_type, data=b""):
    checksum = zlib.crc32(chunk_type + data)
    return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", checksum)


def build_rgba_png(width, height, extra_chunks=b""):
    header = build_png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0))
    pixels = build_png_chunk(b"IDAT", zlib.compress(bytes((4 * width + 1) * height), 1))
    return PNG_SIGNATURE + header + extra_chunks + pixels + build_png_chunk(b"IEND")


def build_jpeg_with_repeated_scan(count):
    content = encode_image(Image.new("L", (64, 64)), progressive=True)
    last_scan = content[content.rindex(b"\xff\xda") : -2]
    return content[:-2] + last_scan * count + content[-2:]


def build_png_with_overlapping_exif_values():
    """Return a PNG whose 2,000 EXIF entries each have the same 500 KB as their value."""
    entries = (struct.pack("<HHII", 1000 + index, 7, 500_000, 8) for index in range(2000))
    exif = b"II*\0" + struct.pack("<IH", 8, 2000) + b"".join(entries) + bytes(500_000)
    return build_rgba_png(8, 8, build_png_chunk(b"eXIf", exif))


@pytest.mark.slow
def test_concurrent_decoding_of_largest_images_stays_under_600_megabytes(tmp_path):
    contents = {
        "snapshot.webp": build_solid_webp(7300, 5470),
        "page.webp": build_solid_webp(7300, 5470),
        "solid.png": build_rgba_png(7300, 5470),
        "exif.png": build_png_with_overlapping_exif_values(),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", MEASURE_MEMORY_SCRIPT, *(tmp_path / name for name in contents)]
    assert int(subprocess.check_output(command)) < 600 * 1024


EXPENSIVE_IMAGES = {
    "scans": (lambda: build_jpeg_with_repeated_scan(1000), "damaged_image"),
    "segments": (lambda: FACE_JPEG[:2] + b"\xff\xfe\0\2" * 30_000 + FACE_JPEG[2:], "damaged_image"),
    "chunks": (lambda: build_rgba_png(8, 8, build_png_chunk(b"juNk") * 30_000), "damaged_image"),
    "side": (lambda: build_rgba_png(1, 100_000), "too_many_pixels"),
    "pixels": (lambda: build_solid_webp(16_000, 16_000), "too_many_pixels"),
    "truncated": (lambda: FACE_JPEG[:-500], "damaged_image"),
}


def upload_page(site_fixture, content):
    question = site_fixture.course.questions.create(prompt="?")
    path = f"/api/v1/questions/{question.pk}/page/"
    return site_fixture.learner.api.generic("POST", path, content, "image/png")


@pytest.mark.parametrize("case_name", EXPENSIVE_IMAGES)
def test_both_routes_reject_image_from_its_structure(site_fixture, session_id, case_name):
    build_image, expected_code = EXPENSIVE_IMAGES[case_name]
    content = build_image()
    response = site_fixture.learner.upload_snapshot(session_id, image=content)
    assert response.json()["code"] == expected_code
    assert upload_page(site_fixture, content).json()["code"] == expected_code


def test_device_only_site_accepts_only_inkml_pages(site_fixture):
    Site.objects.update(analysis="device")
    assert upload_page(site_fixture, FORMULA_PNG).json()["code"] == "images_refused"
    assert upload_page(site_fixture, b"<ink><trace>0 0, 9 9</trace></ink>").status_code == 202


def test_phone_photo_is_decoded_once_and_refused_only_while_decoders_are_busy(
    site_fixture, session_id, monkeypatch
):
    learner = site_fixture.learner
    photo = encode_image(face_images.build_face_frame().resize((4032, 3024), 0)) + b"motion video"
    with contextlib.ExitStack() as exit_stack:
        for _ in range(decoding.MAX_DECODING_REQUESTS):
            exit_stack.enter_context(decoding.reserve_decoder())
        response = learner.upload_snapshot(session_id, 1, photo)
        assert (response.status_code, response["Retry-After"]) == (503, "1")
        assert learner.upload_snapshot(session_id, 0).status_code == 202
        assert upload_page(site_fixture, photo).status_code == 202
    worker.process_snapshot_queue()
    assert learner.upload_snapshot(session_id, 2, photo).status_code == 202
    assert len(QueuedSnapshotImage.objects.get().sealed) < decoding.MAX_QUEUED_JPEG_BYTES
    monkeypatch.delattr(Image, "open")
    worker.process_snapshot_queue()
    small_row, photo_row = learner.get_timeline(session_id)
    assert np.array(photo_row["box"]) / 6.3 == pytest.approx(small_row["box"], abs=12)


@pytest.mark.parametrize("encoding", FRAME_ENCODERS)
def test_queued_frame_equals_directly_decoded_frame(encoding):
    content = FRAME_ENCODERS[encoding]()
    frame = decoding.load_frame(decoding.prepare_snapshot(content))
    expected_frame = images.decode_frame(content)
    assert frame.scale == expected_frame.scale
    np.testing.assert_array_equal(frame.pixels, expected_frame.pixels)


@pytest.mark.parametrize("image_format", ["PNG", "WEBP"])
def test_reduced_page_keeps_light_strokes_on_transparent_canvas(image_format):
    canvas = Image.new("RGBA", (3300, 700))
    canvas.paste("white", (0, 600, 1650, 700))
    page = pages.decode_page(encode_image(canvas, image_format, lossless=True, method=0))
    assert page.shape == (339, 1600)
    assert (page[-9, 9], page[-9, -9], page[9, 9]) == (255, 0, 0)


def test_animated_webp_is_decoded_as_its_first_frame():
    frames = [Image.new("RGB", (32, 32), color) for color in ("white", "black")]
    buffer = io.BytesIO()
    frames[0].save(buffer, "WEBP", save_all=True, append_images=frames[1:])
    assert bounded_decoding.decode_frame(inspect_image(buffer.getvalue())).pixels.min() > 250


@given(
    strategies.sampled_from(
        [
            encode_image(face_images.load_face_crop().reduce(6), name)
            for name in images.SNAPSHOT_FORMATS
        ]
    ),
    strategies.dictionaries(strategies.integers(0, 200), strategies.integers(0, 255), max_size=4),
)
def test_corrupted_snapshot_is_rejected_or_loads_in_the_worker(content, bytes_by_offset):
    corrupted_content = bytes(bytes_by_offset.get(*entry) for entry in enumerate(content))
    queued_bytes = FACE_JPEG
    with contextlib.suppress(images.ImageError):
        queued_bytes = decoding.prepare_snapshot(corrupted_content)
    assert decoding.load_frame(queued_bytes).pixels.ndim == 2
