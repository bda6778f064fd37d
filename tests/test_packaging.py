import importlib.util
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lms_fer_ml import registry

REPOSITORY_ROOT = Path(__file__).parents[1]
PYTHON_VERSION = (REPOSITORY_ROOT / ".python-version").read_text().strip()
PYPROJECT = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())
CLIENT_PROJECT = tomllib.loads((REPOSITORY_ROOT / "client/desktop/pyproject.toml").read_text())[
    "project"
]
DEPENDENCIES = PYPROJECT["project"]["dependencies"]
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
EXPORT_GROUP = PYPROJECT["dependency-groups"]["export"]


@pytest.fixture
def build_backend(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    spec = importlib.util.spec_from_file_location(
        "backend", REPOSITORY_ROOT / "scripts/build_backend.py"
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_lock_file_satisfies_every_requirement():
    lock_text = (REPOSITORY_ROOT / "requirements.lock").read_text()
    locked_versions = dict(re.findall(r"^([\w.-]+)==(\S+)", lock_text, re.MULTILINE))
    extra_lines = [line for lines in EXTRAS.values() for line in lines]
    for requirement in map(Requirement, [*DEPENDENCIES, *extra_lines]):
        if requirement.name != "lms-fer":
            assert locked_versions[canonicalize_name(requirement.name)] in requirement.specifier


@pytest.mark.parametrize(
    "filename", ["requirements.lock", "package-lock.json", "client/web/package-lock.json"]
)
def test_lock_file_names_no_registry(filename):
    assert not re.search(
        r'"resolved"|index-url|find-links| @ ', (REPOSITORY_ROOT / filename).read_text()
    )


def test_export_group_repeats_project_requirements():
    assert set(EXPORT_GROUP) <= {*DEPENDENCIES, *EXTRAS["train"]}


def test_every_file_requires_the_same_python():
    assert PYPROJECT["project"]["requires-python"] == f"=={PYTHON_VERSION}.*"
    assert CLIENT_PROJECT["requires-python"] == f"=={PYTHON_VERSION}.*"
    dockerfile = (REPOSITORY_ROOT / "docker/Dockerfile").read_text()
    assert set(re.findall(r"FROM python:([\d.]+)", dockerfile)) == {PYTHON_VERSION}


def test_build_requires_torch_when_graphs_are_missing(build_backend, monkeypatch):
    monkeypatch.setattr(registry, "find_graphs", lambda weights: None)
    assert build_backend.get_requires_for_build_wheel() == EXPORT_GROUP


def test_build_requires_no_torch_when_graphs_are_current(build_backend, monkeypatch):
    monkeypatch.setattr(registry, "find_graphs", lambda weights: weights / "graphs")
    assert build_backend.get_requires_for_build_wheel() == []


def test_find_python_prints_interpreter_of_requested_version():
    path = subprocess.check_output(
        [REPOSITORY_ROOT / "scripts/find_python.sh", PYTHON_VERSION], text=True
    )
    version = subprocess.check_output([path.strip(), "--version"], text=True)
    assert version.startswith(f"Python {PYTHON_VERSION}.")


def test_find_python_reports_missing_version_in_one_line():
    process = subprocess.run(
        [REPOSITORY_ROOT / "scripts/find_python.sh", "3.99"], capture_output=True
    )
    assert process.returncode == 1
    (line,) = process.stderr.splitlines()
    assert b"Python 3.99 is required" in line


@pytest.mark.slow
def test_ml_command_without_torch_names_train_extra():
    script = "import sys; sys.modules['torch'] = None; from lms_fer.cli import main; main()"
    command = [sys.executable, "-c", script, "ml", "train", "--data", "faces"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 1
    assert "pip install '.[train]'" in process.stderr
    assert "Traceback" not in process.stderr
