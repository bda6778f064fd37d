import dataclasses
import itertools
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

import lms_fer_ml
from tests.support import face_images, videos

pytestmark = pytest.mark.usefixtures("analyzer")  # exports the graphs


def test_every_image_source_gives_the_same_record(tmp_path):
    image = face_images.build_face_frame()
    path = tmp_path / "face.png"
    image.save(path)
    [expected] = lms_fer_ml.analyze_image(path)
    assert expected.expression == "happiness"
    for source in (str(path), path.read_bytes(), image, np.asarray(image.convert("RGBA"))):
        assert lms_fer_ml.analyze_image(source) == [expected]
    (tmp_path / "face.jpg").write_bytes(face_images.FACE_JPEG)
    with Image.open(tmp_path / "face.jpg") as unloaded_image:
        lms_fer_ml.analyze_image(unloaded_image)
        assert (unloaded_image.size, unloaded_image.mode) == (image.size, "RGB")


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        (np.zeros((9, 9, 3)), "dtype is float64"),
        (np.zeros((3, 9, 9), np.uint8), r"shape is \(3, 9, 9\)"),
        (np.zeros((0, 9, 3), np.uint8), "shape"),
        (b"text", "not a JPEG"),
        ("call.mkv", "is a video"),
    ],
)
def test_invalid_image_error_names_the_cause(source, expected_message):
    with pytest.raises(lms_fer_ml.InputError, match=expected_message):
        lms_fer_ml.analyze_image(source)


@pytest.mark.parametrize("column_count", [1, 2, 7])
def test_all_faces_gives_each_tile_in_reading_order(column_count):
    records = lms_fer_ml.analyze_image(videos.build_gallery(column_count, (1920, 1080)), True)
    boxes = np.array([record.box for record in records])
    columns, rows = ((boxes[:, :2] + boxes[:, 2:] / 2) / (1920, 1080) * column_count).astype(int).T
    assert (rows * column_count + columns).tolist() == list(range(column_count**2))
    assert {record.expression for record in records} == {"happiness"}


def test_all_faces_gives_a_status_for_an_image_without_faces():
    sources = [face_images.build_no_face_frame(), face_images.BLACK_JPEG, Image.new("L", (1, 1))]
    statuses = [[item.status for item in lms_fer_ml.analyze_image(s, True)] for s in sources]
    assert statuses == [["no_face"], ["unusable"], ["unusable"]]


def test_gallery_ids_follow_tiles_on_any_number_of_threads(tmp_path):
    frames = [
        videos.build_gallery(2),
        videos.build_gallery(2, empty_tiles=[1]),
        videos.build_gallery(2, empty_tiles=range(4)),
        videos.build_gallery(2),
        videos.build_gallery(3),
    ]
    path = videos.write_video(tmp_path / "call.mkv", frames)
    records = list(lms_fer_ml.analyze_video(path, all_faces=True, thread_count=3))
    assert records == list(lms_fer_ml.analyze_video(path, all_faces=True, thread_count=1))
    ids_by_frame = [
        [record.track_id for record in group]
        for _, group in itertools.groupby(records, lambda record: record.time_seconds)
    ]
    assert ids_by_frame == [[1, 2, 3, 4], [1, 3, 4], [None], [1, 2, 3, 4], list(range(5, 14))]


def test_camera_video_gives_records_that_pandas_takes(tmp_path):
    face = face_images.build_face_frame()
    path = videos.write_video(tmp_path / "a.mp4", [face, face_images.build_no_face_frame(), face])
    table = pd.DataFrame(lms_fer_ml.analyze_video(path))
    assert table.time_seconds.tolist() == [0, 1, 2]
    assert table.status.tolist() == ["ok", "no_face", "ok"]
    assert table.track_id.tolist() == [1, 1, 1]
    [expected] = lms_fer_ml.analyze_image(face)
    assert table.box[0] == pytest.approx(expected.box, abs=8)
    assert table.engagement[0] == pytest.approx(expected.engagement, abs=0.05)


def test_presence_gives_only_a_status_and_a_position(tmp_path):
    path = videos.write_video(tmp_path / "a.mp4", [videos.build_gallery(2)])
    records = lms_fer_ml.analyze_video(path, all_faces=True, presence=True)
    assert [
        {name for name, value in dataclasses.asdict(record).items() if value is not None}
        for record in records
    ] == [{"status", "box", "time_seconds", "track_id"}] * 4


def test_abandoned_iterator_leaves_no_thread(tmp_path):
    path = videos.write_video(tmp_path / "a.mp4", [videos.build_gallery(1)] * 3)
    threads = set(threading.enumerate())
    next(lms_fer_ml.analyze_video(path, all_faces=True, thread_count=2))
    assert set(threading.enumerate()) <= threads


def test_handwriting_is_recognized_from_an_array():
    image = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(image).line([(60, 50), (140, 50), (90, 160)], "black", 6)
    table = pd.DataFrame(lms_fer_ml.recognize_handwriting(np.asarray(image), "math"))
    assert table.text.tolist() == ["7"]
    assert lms_fer_ml.recognize_handwriting(image, "character", alphabet="digit")[0].text == "7"
    with pytest.raises(lms_fer_ml.InputError, match="kind is 'formula'"):
        lms_fer_ml.recognize_handwriting(image, "formula")


def test_library_imports_neither_django_nor_torch():
    code = """if True:
        import sys, lms_fer_ml
        assert "numpy" not in sys.modules
        from lms_fer_ml import *
        analyze_image(sys.stdin.buffer.read(), all_faces=True)
        assert not {"django", "torch"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], input=face_images.FACE_JPEG, check=True)
