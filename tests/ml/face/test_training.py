import pytest
import torch
from django.core.management import CommandError
from PIL import Image

from lms_fer_ml import images, registry
from lms_fer_ml.face.analyzer import Analyzer
from lms_fer_ml.face.evaluation import gradcam
from lms_fer_ml.face.networks.ldfer import load_ldfer
from lms_fer_ml.face.outputs import EXPRESSIONS
from lms_fer_ml.face.training.examples import build_face_dataset
from lms_fer_ml.manifest import Manifest
from lms_fer_ml.training.datasets import Example
from tests.support import face_images
from tests.support.ml_command import run_ml_command


@pytest.fixture
def data_directory(tmp_path):
    """A dataset of smiling faces, whose rotation angle determines the label: anger or sadness."""
    for subject_index in range(4):
        for label, rotation_degrees in (("Angry", -8), ("sadness", 8)):
            label_directory = tmp_path / "faces" / f"P{subject_index}" / label
            label_directory.mkdir(parents=True)
            for index in range(2):
                image = face_images.load_face_crop().rotate(
                    rotation_degrees + subject_index + index
                )
                image.save(label_directory / f"{index}.png")
    (tmp_path / "faces" / ".DS_Store").write_bytes(b"not an image")
    return tmp_path / "faces"


@pytest.mark.slow
def test_fine_tuned_model_is_served_with_the_new_labels(data_directory, tmp_path, analyzer):
    weights_directory = tmp_path / "weights"
    arguments = ["train", "--data", data_directory, "--output", weights_directory, "--fine-tune"]
    arguments += ["--epochs", 8, "--learning-rate", 0.01]
    run_ml_command(*arguments)
    assert {"curves.png", "confusion.png"} < {path.name for path in weights_directory.iterdir()}
    assert Manifest.from_directory(weights_directory).training_data.startswith("FER+")
    custom_analyzer = Analyzer(tmp_path / "graphs", weights_directory)
    (result,) = custom_analyzer.analyze_frames([images.decode_frame(face_images.FACE_JPEG)])
    probabilities = result.prediction.probabilities
    assert custom_analyzer.model_name != analyzer.model_name
    assert probabilities["anger"] + probabilities["sadness"] > probabilities["happiness"]

    (data_directory / "P0/Angry/0.png").rename(data_directory / "P0/sadness/moved.png")
    with pytest.raises(CommandError, match="different dataset fingerprint"):
        run_ml_command(*arguments)


def test_evaluate_scores_mislabeled_faces_as_wrong(data_directory, tmp_path):
    metrics = run_ml_command("evaluate", "--data", data_directory, "--output", tmp_path)
    assert metrics["images"] == 16
    assert metrics["accuracy"] == 0


def test_explain_plots_the_requested_count_of_each_label(data_directory, tmp_path):
    result = run_ml_command("explain", "--data", data_directory, "--output", tmp_path, "--each", 2)
    assert result["images"] == 4
    with Image.open(result["picture"]) as plot:
        assert plot.format == "PNG"


def test_grad_cam_weights_each_channel_by_its_effect_on_the_top_logit(analyzer):
    example = Example("smile", face_images.FACE_JPEG, {"label": "happiness"})
    crops = build_face_dataset([example], analyzer).extract_crops(torch.arange(1)).double()
    model = load_ldfer(registry.get_bundled_directory(registry.EXPRESSION_MODEL)).double()
    (probabilities,), (heatmap,) = gradcam.compute_heatmaps(model, crops)
    assert EXPRESSIONS[probabilities.argmax()] == "happiness"

    # `expected_heatmap` uses finite differences: row i + 1 of the batch perturbs channel i.
    transition_layer = model.features[gradcam.LAST_TRANSITION_INDEX]
    activations = []

    def shift_each_channel(module, inputs):
        activations.append(inputs[0][0])
        channel_perturbations = torch.eye(len(activations[0]) + 1, dtype=torch.double)[:, 1:] * 1e-7
        return inputs[0] + channel_perturbations[:, :, None, None]

    with torch.no_grad(), transition_layer[2].register_forward_pre_hook(shift_each_channel):
        logits = model(crops)[:, probabilities.argmax()]
    expected_heatmap = torch.einsum("c,chw->hw", logits[1:] - logits[0], activations[0]).relu()
    torch.testing.assert_close(
        heatmap, expected_heatmap / expected_heatmap.max(), atol=1e-3, rtol=0
    )


def test_training_names_each_invalid_label_and_unreadable_image(data_directory, tmp_path):
    (data_directory / "P0/Angry").rename(data_directory / "P0/bored")
    (data_directory / "P1/sadness/0.png").write_bytes(b"<html>")
    with pytest.raises(CommandError) as error:
        run_ml_command("train", "--data", data_directory, "--output", tmp_path / "weights")
    assert "bored/1.png: the label 'bored' is not one of" in str(error.value)
    assert "P1/sadness/0.png: This is not a JPEG" in str(error.value)
