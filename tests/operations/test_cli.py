import re
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command, get_commands, load_command_class

from tests.support.commands import get_command_output, run_command
from tests.support.processes import LMS_FER_EXECUTABLE

REPOSITORY_ROOT = Path(__file__).parents[2]
PROJECT_VERSION = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"][
    "version"
]

for_each_program = pytest.mark.parametrize(
    "program",
    [[LMS_FER_EXECUTABLE], [sys.executable, REPOSITORY_ROOT / "manage.py"]],
    ids=["lms-fer", "manage.py"],
)


@pytest.fixture
def data_directory(tmp_path):
    return tmp_path / "data"


@for_each_program
@pytest.mark.parametrize("argument", ["--version", "version"])
def test_version_prints_project_version(data_directory, program, argument):
    assert (
        get_command_output(data_directory, argument, program=program)
        == f"lms-fer {PROJECT_VERSION}\n"
    )
    assert not data_directory.exists()


@for_each_program
@pytest.mark.parametrize("arguments", [[], ["help"], ["--help"], ["-h"]], ids=str)
def test_help_lists_only_project_commands_with_summaries(data_directory, program, arguments):
    output = get_command_output(data_directory, *arguments, program=program)
    assert dict(re.findall(r"^  (\S+) +(.+)$", output, re.MULTILINE)) == {
        name: load_command_class(app, name).help
        for name, app in get_commands().items()
        if app.startswith("lms_fer.")
    }
    assert not data_directory.exists()


def test_help_does_not_import_django(data_directory):
    process = run_command(data_directory, "--help", PYTHONPROFILEIMPORTTIME="1")
    imported_modules = {line.split()[-1] for line in process.stderr.splitlines()}
    assert "lms_fer.cli" in imported_modules
    assert "django" not in imported_modules


@pytest.mark.parametrize("arguments", [["serve", "--help"], ["help", "serve"]], ids=str)
def test_command_help_creates_no_data_directory(data_directory, arguments):
    assert "--workers" in get_command_output(data_directory, *arguments)
    assert not data_directory.exists()


def test_django_command_runs_in_data_directory(data_directory):
    assert "0001_initial" in get_command_output(data_directory, "showmigrations", "courses")
    assert (data_directory / "secret.key").exists()


@pytest.mark.parametrize(
    ("variables", "expected_message"),
    [
        ({"EMAIL_URL": "pigeon://"}, "Invalid configuration: Invalid email schema pigeon"),
        ({"LMS_FER_DATA_DIR": f"{__file__}/data"}, "Cannot create LMS_FER_DATA_DIR"),
        ({"DATABASE_URL": f"sqlite:///{__file__}/database"}, "The database is unavailable"),
    ],
    ids=["email", "data directory", "database"],
)
def test_invalid_setting_prints_one_line(data_directory, variables, expected_message):
    process = run_command(data_directory, "backup", data_directory / "backup.zip", **variables)
    [line] = process.stderr.splitlines()
    assert process.returncode == 1
    assert expected_message in line


def test_add_platform_error_names_flag_without_html_escapes():
    url = "https://lms.example"
    arguments = ["--issuer", url, "--auth-url", url, "--token-url", url]
    arguments += ["--client-id", "1", "--deployment-id", "1", "--jwks-url", "<keys&more>"]
    with pytest.raises(CommandError, match=r"^--jwks-url: .*<keys&more>"):
        call_command("lti", "add-platform", *arguments)


@pytest.mark.parametrize("value", ["0", "-1", "two"])
def test_count_option_rejects_value_below_one(value):
    with pytest.raises(CommandError, match=f"--threads: '{value}' is not an integer of 1 or more"):
        call_command("analyze", "image.png", f"--threads={value}")


@pytest.mark.skipif(not find_spec("triton"), reason="PyTorch depends on Triton only on Linux")
def test_exit_with_triton_imported_prints_no_leak_report(data_directory):
    program = [sys.executable, "-c", "import triton, lms_fer.cli; lms_fer.cli.main()"]
    process = run_command(data_directory, "--version", program=program)
    assert (process.returncode, process.stderr) == (0, "")
