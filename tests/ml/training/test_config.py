import pytest

from lms_fer_ml import registry
from lms_fer_ml.errors import InputError
from lms_fer_ml.manifest import Manifest
from lms_fer_ml.training.config import TrainingConfig


@pytest.mark.parametrize("name", [registry.EXPRESSION_MODEL, *registry.REPLACEABLE_MODELS])
def test_fine_tuned_manifest_inherits_training_data_and_terms(tmp_path, name):
    initial_weights = registry.get_bundled_directory(name)
    initial_manifest = Manifest.from_directory(initial_weights)
    config = TrainingConfig(
        tmp_path / "ours.csv", tmp_path, initial_weights=initial_weights, terms="CC0"
    )
    manifest = config.build_manifest(name, [], "", {}, {})
    assert manifest.training_data == f"{initial_manifest.training_data}; then ours.csv"
    assert manifest.terms == f"{initial_manifest.terms}; then CC0"


def test_initial_weights_of_another_model_are_rejected(tmp_path):
    config = TrainingConfig(
        tmp_path, tmp_path, initial_weights=registry.get_bundled_directory("line")
    )
    with pytest.raises(InputError, match="named 'line'; expected 'math'"):
        config.read_initial_manifest("math")
