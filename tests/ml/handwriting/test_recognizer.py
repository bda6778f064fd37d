import contextlib
import dataclasses
import json
from unittest import mock

import numpy as np
import pytest
from django.core.management import call_command
from hypothesis import given
from hypothesis import strategies as st

from lms_fer.model_registry import get_recognizer
from lms_fer_ml import registry
from lms_fer_ml.handwriting.evaluation import synthetic
from lms_fer_ml.handwriting.preprocessing import inkml, pages
from lms_fer_ml.handwriting.preprocessing.foreground import BlankPageError
from lms_fer_ml.handwriting.recognizer import Recognizer
from lms_fer_ml.images import ImageError
from lms_fer_ml.manifest import Manifest
from tests.support.handwriting_samples import (
    BLANK_PNG,
    CHINESE_CHARACTER_STROKES,
    FORMULA_PNG,
    ONE_QUARTER_STROKES,
    X_PLUS_4_STROKES,
    build_inkml,
    encode_png,
    render_strokes,
    render_text,
)

RECOGNITION_CASES = [
    pytest.param("math", render_strokes(X_PLUS_4_STROKES), "x + 4", id="sum"),
    pytest.param("math", render_strokes(ONE_QUARTER_STROKES), r"\frac { 1 } { 4 }", id="fraction"),
    pytest.param("line", render_text("Water boils at 100"), "Water boils at 100", id="line"),
    pytest.param(
        "character", render_strokes(CHINESE_CHARACTER_STROKES, thickness=6), "宁", id="character"
    ),
]


@pytest.mark.parametrize(("kind", "pixels", "expected_text"), RECOGNITION_CASES)
def test_recognizer_returns_same_text_for_scan_photo_and_drawing(kind, pixels, expected_text):
    rng = np.random.default_rng(0)
    light_on_dark = encode_png(pixels)
    dark_on_light = encode_png(255 - pixels)
    light_on_transparent = encode_png(np.dstack([np.full_like(pixels, 255), pixels]))
    photos = [synthetic.simulate_photo(light_on_dark, rng) for _ in range(4)]
    drawing = synthetic.simulate_drawing(light_on_dark, rng)
    images = [light_on_dark, dark_on_light, light_on_transparent, drawing, *photos]
    recognized_texts = [get_recognizer(kind).recognize_page(image).text for image in images]
    assert recognized_texts == [expected_text] * len(images)


@pytest.mark.parametrize(("kind", "pixels", "expected_text"), RECOGNITION_CASES)
def test_recognizer_ranks_candidates_by_probability(kind, pixels, expected_text):
    recognition = get_recognizer(kind).recognize_page(encode_png(pixels))
    confidences = [candidate.confidence for candidate in (recognition, *recognition.alternatives)]
    assert recognition.text == expected_text
    assert confidences == sorted(confidences, reverse=True)
    assert 0 < sum(confidences) <= 1.001


@pytest.mark.parametrize("seed", range(12))
def test_recognizer_rejects_blank_page_with_ruled_lines_and_shadows(seed):
    blank_image = encode_png(np.zeros((60, 200), np.uint8))
    simulate_image = synthetic.simulate_photo if seed else synthetic.simulate_drawing
    with pytest.raises(ImageError) as error_info:
        get_recognizer("math").recognize_page(
            simulate_image(blank_image, np.random.default_rng(seed))
        )
    assert error_info.value.code == "blank_page"


@given(
    st.sampled_from(["math", "line", "character"]),
    st.integers(1, 90),
    st.integers(1, 200),
    st.floats(0, 1),
)
def test_recognizer_returns_text_or_raises_image_error_for_noise(kind, height, width, density):
    noise_mask = np.random.default_rng(width).random((height, width)) < density**4
    with contextlib.suppress(ImageError):
        assert (
            get_recognizer(kind).recognize_page(encode_png(noise_mask.astype(np.uint8) * 255)).text
        )


@pytest.mark.parametrize(("settings", "expected_height"), [({}, 80), ({"symbol_height": 20}, 100)])
def test_formula_is_scaled_to_the_symbol_height_of_the_manifest(
    tmp_path, monkeypatch, settings, expected_height
):
    graph_directory = registry.get_or_export_graphs(
        tmp_path, registry.get_bundled_directory("math")
    )
    monkeypatch.setattr(registry, "get_or_export_graphs", lambda *directories: graph_directory)
    manifest = Manifest.from_directory(registry.get_bundled_directory("math"))
    dataclasses.replace(manifest, settings=settings).write_to_directory(tmp_path)
    recognizer = Recognizer("math", tmp_path, tmp_path)
    with mock.patch.object(
        recognizer, "create_decode_step", wraps=recognizer.create_decode_step
    ) as spy:
        recognizer.decode_formula(np.eye(100, dtype=np.float32))
    assert len(spy.call_args_list[0].args[0]) == expected_height


def test_recognizer_returns_formula_for_inkml():
    assert get_recognizer("math").recognize_page(build_inkml(X_PLUS_4_STROKES)).text == "x + 4"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_inkml_with_differences_and_extra_channel_renders_like_explicit_points(encoding):
    expected_page = pages.decode_page(build_inkml([[(10, 20), (13, 19), (17, 20), (22, 23)]]))
    channel_elements = "".join(f'<channel name="{name}"/>' for name in "TXY")
    traces = """<trace>0 10 20, 1 '3'-1, 2 "1"2, 3 1 2</trace><trace type="penUp">4 90 90</trace>"""
    document = f"<ink><traceFormat>{channel_elements}</traceFormat>{traces}</ink>"
    assert np.array_equal(pages.decode_page(document.encode(encoding)), expected_page)


INVALID_INKML_DOCUMENTS = {
    "unclosed element": "<ink>",
    "no traces": "<ink/>",
    "missing coordinate": "<ink><trace>1</trace></ink>",
    "infinite coordinate": "<ink><trace>1e999 2, 3 4</trace></ink>",
    "entity declaration": '<!DOCTYPE ink [<!ENTITY a "1 2">]><ink><trace>&a;, 3 4</trace></ink>',
    "too many points": f"<ink><trace>{'1 2,' * inkml.MAX_POINT_COUNT}3 4</trace></ink>",
}


@pytest.mark.parametrize("case", INVALID_INKML_DOCUMENTS)
def test_invalid_inkml_raises_damaged_inkml(case):
    with pytest.raises(ImageError) as error_info:
        pages.decode_page(INVALID_INKML_DOCUMENTS[case].encode())
    assert error_info.value.code == "damaged_inkml"


@given(st.lists(st.text("0123456789 ,.-'\"!e?*", max_size=30), max_size=4))
def test_inkml_with_random_traces_renders_or_raises_image_error(traces):
    trace_elements = "".join(f"<trace>{trace}</trace>" for trace in traces)
    with contextlib.suppress(ImageError):
        assert pages.decode_page(f"<ink>{trace_elements}</ink>".encode()).min() < 255


def test_recognize_command_continues_after_blank_page(tmp_path, capsys):
    contents_by_filename = {
        "1.png": BLANK_PNG,
        "2.inkml": build_inkml(X_PLUS_4_STROKES),
        "3.png": FORMULA_PNG,
    }
    for name, content in contents_by_filename.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SystemExit, match="1"):
        call_command("recognize", "math", str(tmp_path), "--json")
    error_record, *records = map(json.loads, capsys.readouterr().out.splitlines())
    assert error_record["error"] == str(BlankPageError())
    assert [record["text"] for record in records] == ["x + 4"] * 2
    assert list(records[0]) == ["file", "text", "confidence", "alternatives", "is_confident"]
