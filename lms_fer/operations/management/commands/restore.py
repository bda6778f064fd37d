from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from lms_fer.commands import ProjectCommand
from lms_fer.operations.backups import restore

HOLD_MESSAGE = """
The revocation log {log_path} does not reach back to this backup, so it is unknown what was erased
or revoked since. The site is on hold: tokens, keys and consents have ended, nothing is sent to an
LMS, and nobody can sign in. Do one of these:

- Restore again into an empty database, with --revocation-log and the site's revocations.jsonl.
- If the site stopped when the backup was made, restore again with --nothing-revoked.
- Run `lms-fer reopen`, with --erase or --close for each person who was erased or closed since."""


class Command(ProjectCommand):
    help = "Load a backup into an empty SQLite or PostgreSQL database."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--revocation-log",
            type=Path,
            metavar="FILE",
            help="the site's latest revocations.jsonl, if it is not in the data directory",
        )
        parser.add_argument(
            "--nothing-revoked",
            action="store_true",
            help="state that nothing unlogged was erased or revoked after the backup",
        )

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            result = restore.restore_backup(
                file, options["revocation_log"], options["nothing_revoked"]
            )
        except OSError as error:
            raise CommandError(f"Cannot use {error.filename or file}: {error.strerror}") from error
        self.stdout.write(f"Restored {result.row_count:,} rows from {file}")
        self.stdout.write(f"Later erasures and revocations applied: {result.revocation_count:,}")
        if result.is_held:
            self.stdout.write(HOLD_MESSAGE.format(log_path=settings.REVOCATION_LOG))
