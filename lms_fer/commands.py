from argparse import ArgumentTypeError
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import OperationalError

from lms_fer import cli
from lms_fer_ml.errors import InputError
from lms_fer_ml.registry import ExportError


class ProjectCommand(BaseCommand):
    """Reports invalid input and database failures as a message, without a traceback."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--settings",
        "--pythonpath",
        "--no-color",
        "--force-color",
        "--verbosity",
        "--version",
    }

    def get_version(self) -> str:
        return cli.get_version()

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except (InputError, ExportError) as error:
            raise CommandError(str(error)) from error
        except OperationalError as error:
            raise CommandError(f"The database is unavailable: {error}") from error


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not an integer of 1 or more")
    return int(text)
