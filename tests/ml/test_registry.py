import dataclasses
import shutil

import pytest
from django.core.management import call_command

from lms_fer_ml import registry
from lms_fer_ml.errors import InputError
from lms_fer_ml.face.analyzer import Analyzer
from lms_fer_ml.manifest import WEIGHTS_FILE, Manifest
from lms_fer_ml.registry import ExportError
from tests.support.gradebooks import write_course_directory

MODEL_NAME = "early-warning"


def append_byte(path):
    path.write_bytes(path.read_bytes() + b" ")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def weights(tmp_path):
    ignore_graphs = shutil.ignore_patterns("graphs")
    return shutil.copytree(
        registry.get_bundled_directory(MODEL_NAME), tmp_path / "custom", ignore=ignore_graphs
    )


@pytest.fixture
def graphs(weights, settings):
    """The ONNX graphs exported from `weights` and stored with them."""
    source_directory = registry.get_or_export_graphs(
        settings.GRAPH_CACHE, registry.get_bundled_directory(MODEL_NAME)
    )
    return registry.store_graphs(weights, source_directory.parent)


@pytest.fixture
def without_torch(graphs, monkeypatch):
    monkeypatch.setattr(registry, "can_export", lambda: False)


@pytest.fixture
def changed_source(graphs, monkeypatch, tmp_path):
    source_file = tmp_path / "network.py"
    source_file.write_text("# another release")
    monkeypatch.setattr(registry, "find_source_files", lambda module: [source_file])


def test_graphs_in_weights_directory_are_served_without_torch(
    weights, graphs, cache, without_torch
):
    assert registry.get_or_export_graphs(cache, weights) == graphs
    assert graphs.parent == weights / "graphs"


def test_custom_graphs_stay_valid_after_upgrade_without_torch(
    weights, graphs, cache, without_torch, changed_source
):
    assert registry.get_or_export_graphs(cache, weights) == graphs


def test_bundled_graphs_of_other_source_code_are_rejected(cache, without_torch, changed_source):
    with pytest.raises(ExportError, match="Install lms-fer again"):
        registry.get_or_export_graphs(cache, registry.get_bundled_directory(MODEL_NAME))


@pytest.mark.parametrize("filename", ["weights.safetensors", "manifest.json"])
def test_graphs_of_other_weights_or_manifest_are_rejected(weights, cache, without_torch, filename):
    append_byte(weights / filename)
    with pytest.raises(ExportError, match=r"pip install '\.\[train\]'.*lms-fer export-graphs"):
        registry.get_or_export_graphs(cache, weights)


def test_graphs_of_other_interface_version_are_rejected(weights, cache, without_torch, monkeypatch):
    exporter = registry.EXPORTERS[MODEL_NAME]
    newer_exporter = exporter._replace(interface_version=exporter.interface_version + 1)
    monkeypatch.setitem(registry.EXPORTERS, MODEL_NAME, newer_exporter)
    with pytest.raises(ExportError, match="train extra"):
        registry.get_or_export_graphs(cache, weights)


def test_directory_with_missing_graph_is_not_found(weights, graphs):
    (graphs / "states.onnx").unlink()
    assert registry.find_graphs(weights, require_same_source=False) is None


@pytest.mark.slow
def test_changed_source_is_exported_to_cache_with_torch(weights, graphs, cache, changed_source):
    directory = registry.get_or_export_graphs(cache, weights)
    assert directory.parent == cache
    assert [path.name for path in directory.iterdir()] == ["states.onnx"]


@pytest.mark.slow
def test_store_graphs_replaces_graphs_of_earlier_manifest(weights, graphs):
    dataclasses.replace(Manifest.from_directory(weights), terms="other terms").write_to_directory(
        weights
    )
    directory = registry.store_graphs(weights)
    assert directory != graphs
    assert list(graphs.parent.iterdir()) == [directory]


@pytest.mark.slow
def test_export_of_corrupt_weights_raises_export_error(weights, cache):
    (weights / WEIGHTS_FILE).write_bytes(b"not a safetensors file")
    with pytest.raises(ExportError, match="could not be exported"):
        registry.get_or_export_graphs(cache, weights)
    assert registry.find_graphs(weights, cache, require_same_source=False) is None


def test_source_files_include_indirect_imports_and_exclude_training():
    source_filenames = {
        path.name for path in registry.find_source_files(registry.EXPORTERS["ldfer"].module)
    }
    assert {"export.py", "ldfer.py", "geometry.py"} <= source_filenames
    assert "augment.py" not in source_filenames


def test_analyzer_rejects_model_of_another_kind(weights, settings):
    with pytest.raises(InputError, match="not an expression model"):
        Analyzer(settings.GRAPH_CACHE, weights)


@pytest.mark.slow
def test_ml_train_writes_graphs_to_weights_directory(tmp_path, settings):
    settings.GRAPH_CACHE = tmp_path / "cache"
    for seed, course in enumerate(["term1/algebra", "term1/biology", "term2/algebra"]):
        write_course_directory(tmp_path / "past" / course, seed)
    output_directory = tmp_path / "model"
    arguments = ["--data", str(tmp_path / "past"), "--output", str(output_directory)]
    call_command("ml", "train", MODEL_NAME, "--fine-tune", "--epochs", "1", *arguments)
    assert registry.find_graphs(output_directory).parent == output_directory / "graphs"
