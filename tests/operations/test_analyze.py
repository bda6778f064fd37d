import json
import subprocess
import sys
from pathlib import Path

import pytest

from lms_fer.operations.management.commands.analyze import format_result
from lms_fer_ml import images
from tests.support import face_images

OUTPUT_FIELDS = [
    "file",
    "status",
    "expression",
    "probabilities",
    "box",
    "yaw",
    "pitch",
    "attention",
    "eye_opening",
    "mouth_opening",
    "engagement",
]


def run_analyze(*arguments):
    command = [Path(sys.executable).with_name("lms-fer"), "analyze", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_analyze_continues_in_natural_order_after_invalid_file(tmp_path, analyzer):
    contents_by_filename = {
        "f1.jpg": face_images.FACE_JPEG,
        "f2.jpg": face_images.FACE_JPEG[:900],
        "f10.JPG": face_images.BLACK_JPEG,
        "notes.txt": b"x",
    }
    for name, content in contents_by_filename.items():
        (tmp_path / name).write_bytes(content)
    process = run_analyze(tmp_path, tmp_path / "missing.png", "--json", "--sequence")
    face_result, truncated_result, black_result, missing_result = map(
        json.loads, process.stdout.splitlines()
    )
    assert process.returncode == 1
    assert process.stderr == ""
    assert list(face_result) == list(black_result) == OUTPUT_FIELDS
    assert face_result["expression"] == "happiness"
    assert black_result["status"] == "unusable"
    with pytest.raises(images.ImageError) as exception_info:
        images.decode_frame(contents_by_filename["f2.jpg"])
    assert truncated_result["error"] == str(exception_info.value)
    assert missing_result["error"] == "No such file or directory"


def test_analyze_prints_text_without_json_flag(tmp_path, analyzer):
    face_images.load_face_crop().save(tmp_path / "face.png")
    process = run_analyze(tmp_path / "face.png", "--cropped", "--threads", "2")
    assert process.returncode == 0
    assert "face.png: happiness" in process.stdout


def test_text_for_a_covered_face_says_what_is_unknown():
    record = dict.fromkeys(OUTPUT_FIELDS) | {"status": "ok", "yaw": 1, "pitch": -2}
    assert format_result(record) == (
        "mouth covered, attention unknown, engagement unknown, yaw 1°, pitch -2°"
    )
