"""Rasterizing the pen strokes of an InkML file (W3C, 2011)."""

import re
from xml.etree.ElementTree import Element

import cv2
import numpy as np
from defusedxml import DefusedXmlException, ElementTree
from numpy.typing import NDArray

from lms_fer_ml.images import ImageError

MAX_INKML_BYTES = 1024 * 1024
MAX_POINT_COUNT = 20_000
MEDIAN_STROKE_PIXELS = 48  # rendered extent of the median stroke
MAX_IMAGE_SIDE = 2400
MARGIN_PIXELS = 12
# An optional prefix, then a value: ! is explicit, ' a first difference, " a second difference.
VALUE_PATTERN = re.compile(r"""([!'"]?) ?(-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[TF*?])""")
DIFFERENCE_ORDERS = {"!": 0, "'": 1, '"': 2}


class InkMLError(ImageError):
    def __init__(self, reason: str) -> None:
        super().__init__("damaged_inkml", f"This InkML cannot be read: {reason}")


def is_xml(xml_bytes: bytes) -> bool:
    return xml_bytes[:200].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")


def render_inkml(xml_bytes: bytes) -> NDArray[np.uint8]:
    """Rasterize `xml_bytes` to a black-on-white grayscale image, or raise InkMLError."""
    if len(xml_bytes) > MAX_INKML_BYTES:
        raise InkMLError(f"it is over the limit of {MAX_INKML_BYTES // 2**20} MB.")
    try:
        root_element = ElementTree.fromstring(xml_bytes)
    except (ElementTree.ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise InkMLError(str(error)) from None
    strokes = parse_strokes(root_element)
    if not strokes:
        raise InkMLError("it has no strokes.")
    origin = np.min([stroke.min(0) for stroke in strokes], axis=0)
    extent = np.max([stroke.max(0) for stroke in strokes], axis=0) - origin
    if not np.isfinite(extent).all() or extent.max() < 1e-9:
        raise InkMLError("its strokes have no size.")
    median_extent = np.median([np.ptp(stroke, axis=0).max() for stroke in strokes])
    scale = 1 / max(median_extent / MEDIAN_STROKE_PIXELS, extent.max() / MAX_IMAGE_SIDE)
    image = np.full((extent[::-1] * scale).astype(int) + 2 * MARGIN_PIXELS, 255, np.uint8)
    # Points are duplicated so that a single-point stroke renders as a dot.
    polylines = [
        ((stroke - origin) * scale + MARGIN_PIXELS).repeat(2, 0).astype(np.int32)
        for stroke in strokes
    ]
    cv2.polylines(image, polylines, isClosed=False, color=0, thickness=3, lineType=cv2.LINE_AA)
    return image


def parse_strokes(root_element: Element) -> list[NDArray[np.float64]]:
    """Return an N×2 array of (x, y) points for each pen-down trace in `root_element`."""
    channel_names = [
        channel.get("name") for channel in root_element.iterfind(".//{*}traceFormat/{*}channel")
    ]
    channel_indices = (
        [channel_names.index(axis) for axis in "XY"] if {"X", "Y"} <= set(channel_names) else [0, 1]
    )
    trace_texts = [
        " ".join((trace.text or "").split()).strip(", ")
        for trace in root_element.iterfind(".//{*}trace")
        if trace.get("type") != "penUp"
    ]
    if sum(text.count(",") + 1 for text in trace_texts) > MAX_POINT_COUNT:
        raise InkMLError(f"it is over the limit of {MAX_POINT_COUNT:,} points.")
    try:
        traces = [
            [VALUE_PATTERN.findall(point) for point in text.split(",")]
            for text in trace_texts
            if text
        ]
        return [
            np.array(
                [
                    decode_channel([point[channel_index] for point in trace])
                    for channel_index in channel_indices
                ]
            ).T
            for trace in traces
        ]
    except IndexError, ValueError:
        raise InkMLError("a point lacks its X or Y.") from None


def decode_channel(tokens: list[tuple[str, str]]) -> list[float]:
    """Decode (prefix, number) `tokens` to absolute values. A prefix sets the difference order."""
    values = []
    difference_order = 0
    value = 0.0
    first_difference = 0.0
    for prefix, text in tokens:
        difference_order = DIFFERENCE_ORDERS.get(prefix, difference_order)
        encoded_value = float(text)
        first_difference = (encoded_value - value, encoded_value, first_difference + encoded_value)[
            difference_order
        ]
        value += first_difference
        values.append(value)
    return values
