"""Synthetic webcam scenes: face crops and decoys, composited over face-free photographs."""

import math
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lms_fer_ml import images
from lms_fer_ml.errors import InputError

SCENE_SIDE = 128
FACE_SIDE_RANGE = (17, 140)
FACE_PROBABILITIES = (0.85, 0.7, 0.5)  # of each face slot of a scene
DECOY_COUNT = 2
BACKGROUND_SCALES = (280, 500, 900)  # longer sides to which each photograph is reduced
OUTLINE_COUNT = 256
OUTLINE_SIDE = 48  # an outline spans twice a crop's side
ALIASING_SCALE = 0.55  # a crop is blurred before it is reduced more than this

Pixels = NDArray[np.float32]  # from 0 to 1


class FaceCrop(NamedTuple):
    """A square uint8 image, and its face's box in pixels."""

    pixels: NDArray[np.uint8]
    center_x: float
    center_y: float
    side: float


class Placement(NamedTuple):
    center_x: float
    center_y: float
    side: float  # 0 for an empty face slot


def normalize_pixels(pixels: NDArray[np.uint8]) -> Pixels:
    return np.divide(pixels, 255, dtype=np.float32)


def read_backgrounds(directory: Path) -> list[Pixels]:
    backgrounds = []
    for path in sorted(directory.rglob("*.jpg")):
        for max_side in BACKGROUND_SCALES:
            with images.open_image(path.read_bytes(), images.FILE_FORMATS) as image:
                backgrounds.append(normalize_pixels(images.downscale_image(image, max_side).pixels))
    if not backgrounds:
        raise InputError(f"{directory} holds no .jpg photographs.")
    return backgrounds


class SceneBuilder:
    def __init__(self, faces: Sequence[FaceCrop], backgrounds: Sequence[Pixels], seed: int) -> None:
        self.faces = faces
        self.backgrounds = backgrounds
        self.rng = Random(seed)
        self.outlines = [self.sample_outline() for _ in range(OUTLINE_COUNT)]
        self.noise = np.random.default_rng(seed).standard_normal((512, 512), np.float32)

    def sample_log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def sample_outline(self) -> Pixels:
        """Return the opacity of a superellipse. A large one smears the crop's border into hair."""
        coordinates = np.abs(np.linspace(-1, 1, OUTLINE_SIDE, dtype=np.float32))
        margin = max(1, self.rng.uniform(0.7, 1.5))
        exponent = self.sample_log_uniform(2, 12)
        radius = (
            (coordinates / (margin * self.rng.uniform(0.38, 0.56))) ** exponent
            + (coordinates[:, None] / (margin * self.rng.uniform(0.46, 0.56))) ** exponent
        ) ** (1 / exponent)
        return ((1 - radius) / self.sample_log_uniform(0.02, 0.4) + 0.5).clip(0, 1)

    def sample_matrix(self, scale: float, max_angle: float) -> NDArray[np.float64]:
        """Return a 2×2 matrix that rotates, scales, stretches and randomly mirrors."""
        angle = self.rng.uniform(-max_angle, max_angle)
        stretch = self.sample_log_uniform(0.92, 1.08)
        rotation = np.array(
            [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
        )
        return rotation * [scale * stretch * self.rng.choice((-1, 1)), scale / stretch]

    def sample_texture(self, side: int) -> Pixels:
        """Return part of a photograph, or a magnified part of a face, such as an eye or an ear."""
        if self.rng.random() < 0.12:
            source = normalize_pixels(self.rng.choice(self.faces).pixels)
            scale = self.rng.uniform(0.2, 0.45) * len(source) / side
            matrix = self.sample_matrix(scale, 0.5)
        else:
            source = self.rng.choice(self.backgrounds)
            matrix = self.sample_matrix(self.rng.uniform(0.6, 1.4), self.rng.choice((0.1, math.pi)))
        center = [self.rng.uniform(0.15, 0.85) * length for length in source.shape[::-1]]
        texture = cv2.warpAffine(
            source,
            np.column_stack([matrix, center - matrix @ [side / 2, side / 2]]),
            (side, side),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        contrast = 0.05 if self.rng.random() < 0.15 else self.sample_log_uniform(0.5, 2)
        contrast *= self.rng.choice((1, 1, -1))
        return ((texture - texture.mean()) * contrast + self.rng.uniform(0.1, 0.9)).clip(0, 1)

    def sample_placement(self) -> Placement:
        side = self.sample_log_uniform(*FACE_SIDE_RANGE)
        center_x, center_y = (self.rng.uniform(side / 4, SCENE_SIDE - side / 4) for _ in range(2))
        return Placement(center_x, center_y, side)

    def sample_decoy(self, face: FaceCrop) -> Pixels:
        """Return a non-face to paste like `face`, so that a paste's outline is no evidence."""
        if self.rng.random() < 0.7:
            return self.sample_texture(len(face.pixels))
        shifted_pixels = np.roll(face.pixels, len(face.pixels) // 2, (0, 1)).T
        return normalize_pixels(self.rng.choice((face.pixels[::-1], shifted_pixels)))

    def draw_shoulders(self, scene: Pixels, head: Placement) -> None:
        """The crops are tight, so an ellipse sometimes stands in for the body below `head`."""
        if self.rng.random() < 0.4:
            center = round(head.center_x), round(head.center_y + 1.4 * head.side)
            axes = round(self.rng.uniform(0.7, 1.3) * head.side), round(head.side)
            cv2.ellipse(scene, center, axes, 0, 0, 360, self.rng.random(), -1)

    def paste_crop(self, scene: Pixels, crop: Pixels, face: FaceCrop, target: Placement) -> None:
        """Draw `crop` on `scene`, so that the box of `face` lies at `target`."""
        scale = target.side / face.side
        if scale < ALIASING_SCALE or self.rng.random() < 0.15:
            crop = cv2.GaussianBlur(crop, (5, 5), self.rng.uniform(0.25, 0.5) / min(scale, 0.4))
        radius = round(1.1 * target.side)
        left, top = (max(0, int(value) - radius) for value in target[:2])
        region = scene[top : int(target.center_y) + radius, left : int(target.center_x) + radius]
        matrix = self.sample_matrix(scale, 0.7 if self.rng.random() < 0.2 else 0.3)
        offset = np.subtract(target[:2], (left, top)) - matrix @ (face.center_x, face.center_y)
        pixels = cv2.warpAffine(
            crop,
            np.column_stack([matrix, offset]),
            region.shape[::-1],
            borderMode=cv2.BORDER_REPLICATE,
        )
        outline_transform = np.column_stack(
            [matrix * 2 * len(crop) / OUTLINE_SIDE, offset - matrix.sum(axis=1) * len(crop) / 2]
        )
        opacity = cv2.warpAffine(
            self.rng.choice(self.outlines), outline_transform, region.shape[::-1]
        )
        region += (pixels * self.sample_log_uniform(0.55, 1.4) - region) * opacity

    def vary_lighting(self, scene: Pixels) -> NDArray[np.uint8]:
        if self.rng.random() < 0.3:
            slope = self.rng.uniform(-0.8, 0.8)
            scene = scene * np.exp(np.linspace(-slope, slope, SCENE_SIDE, dtype=np.float32))
        scene = scene.clip(0, 1) ** self.sample_log_uniform(0.6, 1.5)
        if self.rng.random() < 0.25:
            scene *= self.sample_log_uniform(0.25, 1)
        top, left = (self.rng.randrange(len(self.noise) - SCENE_SIDE) for _ in range(2))
        scene += self.noise[top:, left:][:SCENE_SIDE, :SCENE_SIDE] * 0.03 * self.rng.random() ** 4
        return (scene.clip(0, 1) * 255 + 0.5).astype(np.uint8)

    def build_scene(self) -> tuple[NDArray[np.uint8], list[Placement]]:
        """Return a scene, and a placement for each of its face slots."""
        scene = self.sample_texture(SCENE_SIDE)
        for face in self.rng.choices(self.faces, k=DECOY_COUNT):
            target = self.sample_placement()
            self.draw_shoulders(scene, target)
            self.paste_crop(scene, self.sample_decoy(face), face, target)
        placements: list[Placement] = []
        for probability in FACE_PROBABILITIES:
            target = self.sample_placement()
            overlaps_face = any(
                math.dist(target[:2], other[:2]) < 0.65 * (target.side + other.side)
                for other in placements
                if other.side
            )
            is_empty = overlaps_face or self.rng.random() > probability
            placements.append(Placement(0, 0, 0) if is_empty else target)
        targets = [target for target in placements if target.side]
        for target in targets:
            self.draw_shoulders(scene, target)
        for target in targets:
            face = self.rng.choice(self.faces)
            self.paste_crop(scene, normalize_pixels(face.pixels), face, target)
        return self.vary_lighting(scene), placements
