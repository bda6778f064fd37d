from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from lms_fer.commands import ProjectCommand
from lms_fer.lms.services import moodle_plugin


class Command(ProjectCommand):
    help = "Build the Moodle plugin's zip."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--output", type=Path, default=Path(moodle_plugin.ARCHIVE_FILENAME))

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            with options["output"].open("wb") as file:
                moodle_plugin.write_plugin_archive(file)
        except OSError as error:
            raise CommandError(
                f"{options['output']} cannot be written: {error.strerror}"
            ) from error
        self.stdout.write(f"Wrote {options['output']}")
