"""Reading image datasets: a directory per class, a CSV manifest, or a Parquet file."""

import dataclasses
import hashlib
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import parquet

from lms_fer_ml import files, tables
from lms_fer_ml.errors import InputError

CSV_COLUMN_ALIASES = {
    "file": ("file", "path", "image", "filename", "file name"),
    "label": ("label", "class", "expression", "emotion", "text", "latex"),
    "subject": ("subject", "person", "writer"),
}
MAX_REPORTED_ERRORS = 20


@dataclasses.dataclass(frozen=True)
class Example:
    name: str  # identifies the example in error messages
    source: bytes | Path
    columns: dict[str, Any]

    @property
    def image(self) -> bytes:
        return files.read_image_bytes(self.source) if isinstance(self.source, Path) else self.source


def read_dataset(path: Path) -> list[Example]:
    """Return the examples of the dataset at `path`. Raise InputError if unreadable or empty."""
    try:
        if path.is_dir():
            examples = read_directory(path)
        elif path.suffix.lower() == ".parquet":
            examples = read_parquet(path)
        else:
            examples = read_manifest(path)
    except (OSError, InputError, pyarrow.ArrowException) as error:
        raise InputError(f"The dataset {path} cannot be read. {error}") from error
    if not examples:
        raise InputError(f"The dataset {path} contains no images.")
    return examples


def read_directory(directory: Path) -> list[Example]:
    """Return the examples in `directory`, with paths LABEL/image or SUBJECT/LABEL/image."""
    examples = []
    for path in files.list_image_files(directory):
        parent_names = reversed(path.relative_to(directory).parts[:-1])
        columns = dict(zip(("label", "subject"), parent_names, strict=False))
        examples.append(Example(str(path), path, columns))
    return examples


def read_manifest(path: Path) -> list[Example]:
    rows = tables.read_table(path.read_bytes(), CSV_COLUMN_ALIASES, required=("file", "label"))
    return [
        Example(
            f"{path} row {row_number} ({row['file']})",
            path.parent / row["file"].replace("\\", "/"),
            row,
        )
        for row_number, row in rows.items()
    ]


def read_parquet(path: Path) -> list[Example]:
    table = parquet.read_table(path)
    column_types = dict(zip(table.schema.names, table.schema.types, strict=True))
    if column_types.get("image") not in (pyarrow.binary(), pyarrow.large_binary()):
        raise InputError("It requires a binary column 'image' with the bytes of each image file.")
    return [
        Example(f"{path} row {row_number}", row.pop("image") or b"", row)
        for row_number, row in enumerate(table.to_pylist(), start=1)
    ]


def split_train_validation(
    examples: Sequence[Example], validation_fraction: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """Split `examples` into training and validation sets that share no subject.

    `validation_fraction` of the subjects are sampled for validation, using `seed`. An example with
    no `subject` column counts as a separate subject.
    """
    subjects = [str(example.columns.get("subject") or example.name) for example in examples]
    unique_subjects = sorted(set(subjects))
    if len(unique_subjects) < 2:
        raise InputError(
            "A validation split requires at least 2 subjects or images; "
            f"the dataset has {len(unique_subjects)}."
        )
    validation_count = max(1, round(validation_fraction * len(unique_subjects)))
    validation_subjects = set(random.Random(seed).sample(unique_subjects, validation_count))
    training_examples: list[Example] = []
    validation_examples: list[Example] = []
    for example, subject in zip(examples, subjects, strict=True):
        (validation_examples if subject in validation_subjects else training_examples).append(
            example
        )
    return training_examples, validation_examples


def hash_examples(examples: Sequence[Example]) -> str:
    """Return the SHA-256 hex digest of the images and columns of `examples`."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(example.image + repr(example.columns).encode())
    return digest.hexdigest()


def raise_dataset_errors(errors: Sequence[str]) -> None:
    """Raise one InputError that lists the first MAX_REPORTED_ERRORS of `errors`, if any."""
    if not errors:
        return
    lines = ["The dataset has invalid examples:", *errors[:MAX_REPORTED_ERRORS]]
    if len(errors) > MAX_REPORTED_ERRORS:
        lines.append(f"and {len(errors) - MAX_REPORTED_ERRORS} more")
    raise InputError("\n  ".join(lines))
