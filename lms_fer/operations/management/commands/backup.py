from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from lms_fer.commands import ProjectCommand
from lms_fer.operations.backups import archive


class Command(ProjectCommand):
    help = "Write the database and the lesson media to a file. The site may keep running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if file.exists():
            raise CommandError(f"{file} exists already. Choose another name.")
        try:
            self.stdout.write(f"Wrote {archive.write_backup(file):,} rows to {file}")
        except OSError as error:
            raise CommandError(f"{file} cannot be written: {error.strerror}") from error
