import pytest
from django.core.management import CommandError

from lms_fer.model_registry import get_active_weights_directory
from lms_fer_ml.manifest import Manifest
from tests.support.gradebooks import write_course_directory
from tests.support.ml_command import run_ml_command


@pytest.fixture
def data_directory(tmp_path):
    for seed, subpath in enumerate(["term9/algebra", "term9/biology", "term10/algebra"]):
        write_course_directory(tmp_path / "courses" / subpath, seed)
    return tmp_path / "courses"


def run_early_warning_command(action, data_directory, output_directory, *options):
    path_options = ["--data", data_directory, "--output", output_directory]
    return run_ml_command(action, "early-warning", *path_options, *options)


@pytest.mark.slow
def test_evaluate_scores_bundled_model_on_last_term(data_directory, tmp_path):
    metrics = run_early_warning_command("evaluate", data_directory, tmp_path / "out", "--week", 8)
    assert metrics["tested_on"] == ["term10/algebra"]
    assert metrics["auroc"] > 0.85
    assert metrics["baseline_auroc"] == max(row["auroc"] for row in metrics["baselines"].values())
    assert sum(row["learners"] for row in metrics["calibration"].values()) == 60


@pytest.mark.slow
def test_fine_tuned_weights_in_custom_directory_become_active(data_directory, tmp_path, settings):
    settings.CUSTOM_MODELS_DIR = tmp_path
    settings.GRAPH_CACHE = tmp_path / "graphs"
    weights_directory = tmp_path / "early-warning"
    metrics = run_early_warning_command(
        "train", data_directory, weights_directory, "--fine-tune", "--epochs", 1
    )
    assert metrics["week 12"]["auroc"] > 0.85
    assert metrics["also_learned_from"] == []
    assert get_active_weights_directory("early-warning") == weights_directory
    assert "term9/biology" in Manifest.from_directory(weights_directory).settings["runs"]


@pytest.mark.parametrize(
    ("table_name", "valid_text", "invalid_text", "expected_message"),
    [
        ("results", "Pass", "Good", "result is “Good”"),
        ("results", "Withdrawn,10", "Withdrawn,", "“Left in week” is required"),
        ("results", "l3@", "stranger@", "row 5: no unique gradebook row"),
        ("weeks", "Essay", "Esay", "“Esay” matches 0 grade columns"),
        ("weeks", "14", "June", "week is “June”"),
    ],
)
def test_invalid_table_error_includes_course_directory(
    data_directory, tmp_path, table_name, valid_text, invalid_text, expected_message
):
    table_path = data_directory / "term9" / "biology" / f"{table_name}.csv"
    table_path.write_text(table_path.read_text().replace(valid_text, invalid_text))
    with pytest.raises(CommandError, match=f"biology: .*{expected_message}"):
        run_early_warning_command("evaluate", data_directory, tmp_path / "out")
