import pyarrow
import pytest
from pyarrow import parquet

from lms_fer_ml.errors import InputError
from lms_fer_ml.training import datasets


@pytest.mark.parametrize(
    "manifest",
    [
        "file,label\nä.png,fear\n".encode(),
        "Faces, 2026\r\n\r\nLabel;Notes; File Name \r\nfear;;ä.png\r\n;;\r\n".encode("utf-8-sig"),
        "path\temotion\nä.png\tfear".encode("utf-16"),
        '"image","class"\r\n"ä.png","fear"\r\n'.encode("cp1252"),
    ],
)
def test_csv_manifest_gives_same_examples_in_any_dialect_and_encoding(tmp_path, manifest):
    (tmp_path / "ä.png").write_bytes(b"image")
    (tmp_path / "faces.csv").write_bytes(manifest)
    examples = datasets.read_dataset(tmp_path / "faces.csv")
    assert [(row.image, row.columns["label"]) for row in examples] == [(b"image", "fear")]


def test_parquet_image_column_becomes_example_bytes(tmp_path):
    path = tmp_path / "faces.parquet"
    parquet.write_table(pyarrow.table({"image": [b"image"], "label": ["fear"]}), path)
    assert datasets.read_dataset(path)[0].image == b"image"


def test_parquet_without_image_column_is_rejected(tmp_path):
    path = tmp_path / "faces.parquet"
    parquet.write_table(pyarrow.table({"label": ["fear"]}), path)
    with pytest.raises(InputError, match="column 'image'"):
        datasets.read_dataset(path)


def test_validation_split_shares_no_subject_with_training():
    examples = [
        datasets.Example(str(index), b"", {"subject": f"P{index % 4}"}) for index in range(16)
    ]
    training_subjects, validation_subjects = (
        {example.columns["subject"] for example in split}
        for split in datasets.split_train_validation(examples, 0.25, 0)
    )
    assert len(training_subjects) == 3
    assert len(validation_subjects) == 1
    assert training_subjects.isdisjoint(validation_subjects)
