"""Loading face images that have an alignment transform and facial measures."""

import dataclasses
from pathlib import Path

import torch
from pyarrow import parquet
from torch import Tensor
from torch.nn import functional

from lms_fer_ml.errors import InputError
from lms_fer_ml.face.outputs import EXPRESSIONS, MEASURE_STATISTICS, MEASURES
from lms_fer_ml.face.training import examples
from lms_fer_ml.face.training.task import UNLABELED, FaceDataset
from lms_fer_ml.training import datasets

MIRRORED_MEASURES = ("yaw", "gaze_x")  # negated by a horizontal flip
MAX_Z_SCORE = 6
IMAGE_SIDE = 96


@dataclasses.dataclass(frozen=True)
class MeasuredFaces(FaceDataset):
    """`targets` is all zeros for a face without votes."""

    measures: Tensor  # standardized, and NaN where the face has none


def read_measured_examples(path: Path) -> list[datasets.Example]:
    """Read `path`, joined by row index with the sibling file NAME_measures.parquet, if present."""
    rows = datasets.read_dataset(path)
    measures_path = path.with_stem(f"{path.stem}_measures")
    if measures_path.exists():
        measure_rows = parquet.read_table(measures_path).to_pylist()
        if len(measure_rows) != len(rows):
            raise InputError(f"{measures_path} has {len(measure_rows)} rows; expected {len(rows)}.")
        for row, measure_row in zip(rows, measure_rows, strict=True):
            row.columns.update(measure_row)
    if missing_columns := {"transform", *MEASURES}.difference(rows[0].columns):
        raise InputError(f"{path} lacks the columns {', '.join(sorted(missing_columns))}.")
    return rows


def decode_padded_image(row: datasets.Example) -> Tensor:
    pixels = torch.tensor(examples.decode_example(row).pixels)[None]
    _, height, width = pixels.shape
    if max(height, width) > IMAGE_SIDE:
        raise InputError(f"{row.name} is {width}×{height}; the maximum side is {IMAGE_SIDE}.")
    return functional.pad(pixels, (0, IMAGE_SIDE - width, 0, IMAGE_SIDE - height), "replicate")


def build_measured_faces(rows: list[datasets.Example]) -> MeasuredFaces:
    targets = torch.zeros(len(rows), len(EXPRESSIONS))
    labels = torch.full((len(rows),), UNLABELED)
    for index, row in enumerate(rows):
        if row.columns.get("votes") and (target := examples.compute_soft_target(row)) is not None:
            targets[index] = target
            labels[index] = examples.get_label_index(row)
    measure_values = torch.tensor([[row.columns[name] for name in MEASURES] for row in rows])
    means, standard_deviations = torch.tensor(list(MEASURE_STATISTICS.values())).T
    return MeasuredFaces(
        images=torch.stack([decode_padded_image(row) for row in rows]),
        transforms=torch.tensor([row.columns["transform"] for row in rows]).view(-1, 2, 3),
        targets=targets,
        labels=labels,
        measures=((measure_values - means) / standard_deviations).clamp(-MAX_Z_SCORE, MAX_Z_SCORE),
    )
