import io

import numpy as np
import pyarrow
import pytest
import torch
from PIL import Image
from pyarrow import parquet
from safetensors.torch import load_file
from transformers import Dinov2Config, Dinov2Model

from lms_fer_ml import registry
from lms_fer_ml.errors import InputError
from lms_fer_ml.face.export_detector import load_proposer
from lms_fer_ml.face.networks import geometry
from lms_fer_ml.face.networks.ldfer import INPUT_SIZE, MultiTaskLDFER, load_ldfer
from lms_fer_ml.face.training import (
    augment,
    detector,
    distillation,
    measures,
    multi_task,
    occluders,
    occlusion,
)
from lms_fer_ml.face.training.task import UNLABELED, FaceDataset, compute_outputs
from lms_fer_ml.training.config import TrainingConfig
from lms_fer_ml.training.trainer import Hyperparameters
from tests.support import face_images

IMAGE_SIZE = 48
WHOLE_IMAGE_TRANSFORM = [IMAGE_SIZE, 0.0, IMAGE_SIZE / 2, 0.0, IMAGE_SIZE, IMAGE_SIZE / 2]


def encode_gradient(is_top_bright, rng):
    brightness_gradient = np.linspace(30, 220, IMAGE_SIZE)[:: -1 if is_top_bright else 1, None]
    image_buffer = io.BytesIO()
    Image.fromarray(
        (brightness_gradient + rng.normal(0, 5, (IMAGE_SIZE, IMAGE_SIZE))).astype(np.uint8)
    ).save(image_buffer, "PNG")
    return image_buffer.getvalue()


@pytest.fixture
def data_directory(tmp_path):
    """FER+ and FairFace splits of vertical gradients: happy if brightest at top, else neutral."""
    rng = np.random.default_rng(0)
    is_happy = [index % 2 == 1 for index in range(32)]
    measure_columns = {
        "transform": [WHOLE_IMAGE_TRANSFORM] * len(is_happy),
        **{
            name: [float("nan"), *[float(mean)] * (len(is_happy) - 1)]
            for name, (mean, _) in measures.MEASURE_STATISTICS.items()
        },
    }
    for name in ("ferplus_train", "ferplus_valid", "fairface_train"):
        columns = {"image": [encode_gradient(value, rng) for value in is_happy]}
        if name == "fairface_train":
            columns |= measure_columns
        else:
            columns["label"] = ["happiness" if value else "neutral" for value in is_happy]
            columns["votes"] = [[10 * (not value), 10 * value, *[0] * 8] for value in is_happy]
            measures_path = tmp_path / f"{name}_measures.parquet"
            parquet.write_table(pyarrow.table(measure_columns), measures_path)
        parquet.write_table(pyarrow.table(columns), tmp_path / f"{name}.parquet")
    return tmp_path


def read_faces(path):
    return measures.build_measured_faces(measures.read_measured_examples(path))


@pytest.mark.slow
def test_distillation_saves_a_student_that_learned_the_labels_from_its_teacher(data_directory):
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)
    Dinov2Model(config).save_pretrained(data_directory / "backbone")
    output_directory = data_directory / "output"
    manifest = distillation.train_model(
        TrainingConfig(data_directory, output_directory, epochs=6, batch_size=16),
        str(data_directory / "backbone"),
        Hyperparameters(epochs=15, batch_size=16, learning_rate=0.01),
    )
    validation_set = read_faces(data_directory / "ferplus_valid.parquet")
    predictions = compute_outputs(load_ldfer(output_directory), validation_set).argmax(1)
    assert manifest.figures["teacher"]["accuracy"] == 1
    assert predictions.tolist() == validation_set.labels.tolist()
    module_names = {
        name.split(".")[0] for name in load_file(output_directory / "weights.safetensors")
    }
    assert module_names == {"features", "classifier", "regressor"}


@pytest.mark.slow
def test_fine_tuning_with_measures_keeps_the_regressor_and_learns_the_labels(data_directory):
    output_directory = data_directory / "output"
    config = TrainingConfig(
        data_directory,
        output_directory,
        initial_weights=registry.get_bundled_directory("ldfer"),
        epochs=4,
        batch_size=16,
        learning_rate=0.005,
    )
    assert multi_task.train_model(config).figures["validation"]["accuracy"] == 1
    assert isinstance(load_ldfer(output_directory), MultiTaskLDFER)


@pytest.mark.slow
def test_occlusion_training_learns_masks(data_directory):
    config = TrainingConfig(data_directory, data_directory / "output", epochs=25, batch_size=32)
    metrics = occlusion.train_model(config).figures["validation"]
    assert metrics["mouth_covered_recall"] > metrics["mouth_covered_false_rate"]


@pytest.mark.slow
def test_detector_training_lowers_its_loss(data_directory):
    face_images.build_no_face_frame().save(data_directory / "background.jpg")
    config = TrainingConfig(
        data_directory / "fairface_train.parquet",
        data_directory / "output",
        epochs=12,
        batch_size=8,
    )
    detector.train_model(config, data_directory)
    history = torch.load(config.checkpoint_path)["history"]
    assert history[-1]["loss"] < 0.8 * history[0]["loss"]
    assert isinstance(load_proposer(config.output_directory), torch.nn.Module)


def test_faces_without_votes_have_no_target_and_keep_missing_measures(data_directory):
    faces = read_faces(data_directory / "fairface_train.parquet")
    assert not faces.targets.any()
    assert (faces.labels == UNLABELED).all()
    assert faces.measures[0].isnan().all()
    assert faces.measures[1:].abs().max() < 1e-5


def test_a_set_without_measures_is_refused_with_the_missing_columns(data_directory):
    (data_directory / "ferplus_train_measures.parquet").unlink()
    with pytest.raises(InputError, match=r"eye_opening.*transform"):
        read_faces(data_directory / "ferplus_train.parquet")


def test_training_crops_equal_those_of_the_served_sampler():
    torch.manual_seed(0)
    images = torch.randint(256, (4, 1, IMAGE_SIZE, IMAGE_SIZE), dtype=torch.uint8)
    transforms = torch.tensor(WHOLE_IMAGE_TRANSFORM).view(1, 2, 3).repeat(4, 1, 1)
    indices = torch.arange(4)
    jitter = augment.sample_jitter(indices)
    expected_crops = geometry.warp_images(
        images / 255, geometry.compose_transforms(transforms, jitter), INPUT_SIZE
    )
    actual_crops = FaceDataset(images, transforms, indices, indices).extract_crops(indices, jitter)
    torch.testing.assert_close(actual_crops, expected_crops, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("draw_occluder", "eyes_covered_fraction", "mouth_covered_fraction"),
    [
        (occluders.draw_mask, 0, 1),
        (occluders.draw_glasses, 0.5, 0),
        (occluders.draw_head_covering, 0, 0),
    ],
)
def test_occlusion_targets_name_the_features_that_an_occluder_hides(
    monkeypatch, draw_occluder, eyes_covered_fraction, mouth_covered_fraction
):
    torch.manual_seed(0)
    monkeypatch.setattr(occluders, "OCCLUDER_PROBABILITIES", {draw_occluder: 1})
    faces = torch.rand(200, 1, INPUT_SIZE, INPUT_SIZE)
    occluded_faces, targets = occluders.occlude_faces(faces, augment.sample_jitter(faces))
    assert (occluded_faces != faces).flatten(1).any(1).all()
    expected_fractions = [eyes_covered_fraction, mouth_covered_fraction]
    assert targets.round().mean(0).tolist() == pytest.approx(expected_fractions, abs=0.08)


def test_occlusion_loss_ignores_a_few_unlabeled_occlusions_but_no_synthetic_one():
    logits = torch.full((100, 2), -20.0)
    targets = torch.zeros(100, 2)
    logits[0] = 20
    assert occlusion.compute_trimmed_loss(logits, targets) < 1e-4
    targets[-1] = 1
    assert occlusion.compute_trimmed_loss(logits, targets) == pytest.approx(0.2, abs=1e-3)
