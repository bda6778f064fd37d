"""Typesetting a parse tree from handwritten symbols, with random size and position jitter."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from lms_fer_ml.handwriting.latex import SUBSCRIPT, SUPERSCRIPT

FRACTION = r"\frac {"
DIGIT_HEIGHT_PIXELS = 32
SUBPIXEL_BITS = 3
AXIS_HEIGHT = 0.45  # fraction bar offset from the baseline; all lengths are in digit heights
# Maps a token to its (top, bottom) y coordinates relative to the baseline. Default: (1, 0).
VERTICAL_EXTENTS = {
    token: extent
    for tokens, extent in (
        ([*"acemnorsuvwxz", r"\alpha", r"\sigma", r"\pi", r"\cos"], (0.68, 0)),
        ([*"gpqy", r"\gamma", r"\mu"], (0.68, -0.45)),
        ([*"fj", r"\beta", r"\phi", r"\log"], (1.0, -0.4)),
        ([*"()[]|/", r"\{", r"\}"], (1.2, -0.2)),
        ([*"+<>", r"\div", r"\in"], (0.8, 0.12)),
        ([r"\times", r"\infty", r"\rightarrow"], (0.7, 0.18)),
        (["i", r"\sin", r"\tan", r"\pm", r"\leq", r"\geq", r"\neq"], (0.9, 0)),
        (["="], (0.62, 0.28)),
        ([","], (0.15, -0.25)),
        ([".", r"\ldots"], (0.08, 0)),
        (["-", r"\cdot", r"\cdots"], (0.49, 0.41)),
        ([r"\prime", "'"], (1.25, 0.85)),
        ([r"\sum"], (1.3, -0.35)),
        ([r"\int"], (1.7, -0.7)),
    )
    for token in tokens
}
# Target widths, in digit heights, of the symbols that are scaled by width instead of height.
SYMBOL_WIDTHS = {"-": 0.65, "=": 0.7, ".": 0.08, r"\cdot": 0.08, r"\ldots": 1.0, r"\cdots": 1.0}
DECIMAL_POINT = "."
RAISED_POINT_PROBABILITY = 0.3  # some writers put a decimal point as high as a multiplication dot
TIGHT_POINT_PROBABILITY = 0.2
# About one stroke width. A point that is hidden in a digit would train the model to invent points.
MIN_POINT_GAP = 0.11
SYMBOL_ALIASES = {r"\cdot": ".", r"\cdots": r"\ldots", "'": r"\prime"}

Stroke = NDArray[np.float64]
# Maps a token to its samples. A sample is a sequence of strokes, encoded as uint8 (x, y) pairs.
SymbolBank = Mapping[str, Sequence[Sequence[bytes]]]


class Node(NamedTuple):
    token: str
    arguments: Sequence[Sequence[Node]] = ()


def build_symbol_bank(rows: Sequence[Mapping[str, Any]]) -> SymbolBank:
    samples_by_token = defaultdict(list)
    for row in rows:
        samples_by_token[row["label"]].append(row["strokes"])
    aliases = {
        alias: samples_by_token[token]
        for alias, token in SYMBOL_ALIASES.items()
        if token in samples_by_token
    }
    return {**samples_by_token, **aliases}


@dataclasses.dataclass
class Box:
    """A layout box whose origin is the left end of the baseline, with the y axis upwards."""

    strokes: list[Stroke] = dataclasses.field(default_factory=list)
    width: float = 0
    top: float = 0
    bottom: float = 0

    def add_box(self, other: Self, x: float, y: float, scale: float = 1) -> None:
        self.strokes += [stroke * scale + (x, y) for stroke in other.strokes]
        self.width = max(self.width, x + other.width * scale)
        self.top = max(self.top, y + other.top * scale)
        self.bottom = min(self.bottom, y + other.bottom * scale)


class FormulaTypesetter:
    """Typesets with `symbol_gap`, `irregularity` and `script_scale` sampled once per instance."""

    def __init__(self, symbol_bank: SymbolBank, rng: Random) -> None:
        self.symbol_bank = symbol_bank
        self.rng = rng
        self.symbol_gap = rng.uniform(0.08, 0.5)
        self.irregularity = rng.uniform(0.03, 0.11)
        self.script_scale = rng.uniform(0.5, 0.78)

    def render_formula(self, nodes: Sequence[Node]) -> NDArray[np.float32]:
        scale = np.array([DIGIT_HEIGHT_PIXELS, -DIGIT_HEIGHT_PIXELS])
        strokes = [stroke * scale for stroke in self.typeset_nodes(nodes).strokes]
        points = np.concatenate(strokes)
        origin = points.min(0) - 2
        width, height = np.ceil(points.max(0) - origin + 2).astype(int)
        image = np.zeros((height, width), np.uint8)
        polylines = [
            np.rint((polyline - origin) * 2**SUBPIXEL_BITS).astype(np.int32) for polyline in strokes
        ]
        cv2.polylines(
            image, polylines, False, 1, self.rng.choice((2, 2, 3)), cv2.LINE_8, SUBPIXEL_BITS
        )
        return image.astype(np.float32)

    def typeset_nodes(self, nodes: Sequence[Node]) -> Box:
        row_box = Box()
        base_box = Box(top=1)
        base_x = 0.0
        has_limits = False
        previous_token = ""
        for token, arguments in nodes:
            argument_boxes = [self.typeset_nodes(argument) for argument in arguments]
            if token in (SUPERSCRIPT, SUBSCRIPT):
                get_offset = self.get_limit_offset if has_limits else self.sample_script_offset
                x, y = get_offset(base_box, argument_boxes[0], token == SUPERSCRIPT)
                row_box.add_box(argument_boxes[0], base_x + x, y, self.script_scale)
                continue
            if token == FRACTION:
                base_box = self.typeset_fraction(*argument_boxes)
            elif argument_boxes:
                base_box = self.typeset_root(*reversed(argument_boxes))
            elif token == DECIMAL_POINT:
                base_box = self.typeset_decimal_point()
            else:
                base_box = self.typeset_symbol(token)
            has_limits = token == r"\lim" or (token == r"\sum" and self.rng.random() < 0.75)
            horizontal_gap = self.symbol_gap * self.rng.uniform(0.4, 1.6) if row_box.strokes else 0
            if DECIMAL_POINT in (token, previous_token):
                is_tight = self.rng.random() < TIGHT_POINT_PROBABILITY
                horizontal_gap = max(MIN_POINT_GAP, 0 if is_tight else horizontal_gap)
            previous_token = token
            base_x = row_box.width + horizontal_gap
            row_box.add_box(base_box, base_x, 0)
        return row_box

    def get_limit_offset(self, base_box: Box, limit: Box, is_above: bool) -> tuple[float, float]:
        x = max(-0.4, (base_box.width - limit.width * self.script_scale) / 2)
        if is_above:
            return x, base_box.top + 0.22 - limit.bottom * self.script_scale
        return x, base_box.bottom - 0.22 - limit.top * self.script_scale

    def sample_script_offset(
        self, base_box: Box, script: Box, is_above: bool
    ) -> tuple[float, float]:
        x = base_box.width + self.rng.uniform(0.03, 0.22)
        if is_above:
            descent = min(0, script.bottom + 0.2) * self.script_scale
            return x, base_box.top - self.rng.uniform(-0.12, 0.3) - descent
        top = min(0, base_box.bottom + 0.2) + self.rng.uniform(0.05, 0.35)
        return x, top - script.top * self.script_scale

    def typeset_symbol(self, token: str) -> Box:
        # The last point is duplicated so that `cv2.polylines` renders single-point strokes.
        strokes = [
            np.frombuffer(points + points[-2:], np.uint8).reshape(-1, 2).astype(float)
            for points in self.rng.choice(self.symbol_bank[token])
        ]
        strokes = self.distort_strokes(strokes)
        width, height = np.concatenate(strokes).max(0) + 1
        top, bottom = VERTICAL_EXTENTS.get(token, (1, 0))
        size_factor = math.exp(self.rng.gauss(0, 1.3 * self.irregularity))
        if token in SYMBOL_WIDTHS:
            scale = SYMBOL_WIDTHS[token] * size_factor / max(width, height)
        else:
            max_width = 2.6 if len(token) > 3 else 1.4
            scale = min((top - bottom) * size_factor / height, max_width / width)
        center_y = (top + bottom) / 2 + self.rng.gauss(0, 0.7 * self.irregularity)
        top = center_y + height * scale / 2
        strokes = [stroke * (scale, -scale) + (0, top) for stroke in strokes]
        return Box(strokes, width * scale, top, top - height * scale)

    def distort_strokes(self, strokes: list[Stroke]) -> list[Stroke]:
        """Stretch, shear and rotate a symbol, and displace its strokes, to simulate new writers."""
        sample_normal = self.rng.gauss
        angle_radians = sample_normal(0, 0.05)
        matrix = np.array(
            [
                [math.exp(sample_normal(0, 0.14)), angle_radians],
                [sample_normal(0, 0.08) - angle_radians, 1],
            ]
        )
        offset_std = 0.035 * np.concatenate(strokes).max(0)
        strokes = [
            stroke @ matrix + offset_std * (sample_normal(), sample_normal()) for stroke in strokes
        ]
        origin = np.concatenate(strokes).min(0)
        return [stroke - origin for stroke in strokes]

    def typeset_decimal_point(self) -> Box:
        is_raised = self.rng.random() < RAISED_POINT_PROBABILITY
        y = self.rng.uniform(0.15, AXIS_HEIGHT) if is_raised else 0
        box = Box()
        box.add_box(self.typeset_symbol(DECIMAL_POINT), 0, y, self.rng.uniform(0.4, 1.8))
        return box

    def sample_bar(self, width: float, y: float) -> Stroke:
        y_offsets = np.cumsum([self.rng.gauss(0, 0.025) for _ in range(5)])
        return np.stack([np.linspace(0, width, len(y_offsets)), y + y_offsets], 1)

    def typeset_fraction(self, numerator: Box, denominator: Box) -> Box:
        sample_uniform = self.rng.uniform
        scale = sample_uniform(0.75, 1)
        width = max(numerator.width, denominator.width) * scale + sample_uniform(0.1, 0.8)
        box = Box([self.sample_bar(width, AXIS_HEIGHT)], width)
        for operand, edge_y, sign in (
            (numerator, numerator.bottom, 1),
            (denominator, denominator.top, -1),
        ):
            x = (width - operand.width * scale) * sample_uniform(0.3, 0.7)
            box.add_box(
                operand, x, AXIS_HEIGHT + sign * sample_uniform(0.14, 0.4) - edge_y * scale, scale
            )
        return box

    def typeset_root(self, radicand_box: Box, index_box: Box | None = None) -> Box:
        sample_uniform = self.rng.uniform
        top = radicand_box.top + sample_uniform(0.15, 0.45)
        bottom = radicand_box.bottom - sample_uniform(0, 0.2)
        left_x = max(0, index_box.width * 0.55 - 0.2) if index_box else 0
        hook_y = bottom + (top - bottom) * sample_uniform(0.25, 0.55)
        stem_x = left_x + sample_uniform(0.4, 0.7)
        hook_points = [
            (left_x, hook_y - sample_uniform(0, 0.1)),
            (left_x + 0.13, hook_y),
            (left_x + sample_uniform(0.25, 0.4), bottom),
        ]
        bar_stroke = self.sample_bar(radicand_box.width + sample_uniform(0.1, 0.5), top)
        bar_stroke[:, 0] += stem_x
        box = Box([np.concatenate([hook_points, bar_stroke])], bar_stroke[-1, 0], top, bottom)
        box.add_box(radicand_box, stem_x + sample_uniform(0.1, 0.3), 0)
        if index_box:
            box.add_box(index_box, 0, hook_y + 0.15 - index_box.bottom * 0.55, 0.55)
        return box
