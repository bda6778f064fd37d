from typing import Any

from django.core.management import CommandParser

from lms_fer.commands import ProjectCommand
from lms_fer.operations.backups import hold


class Command(ProjectCommand):
    help = "Allow sign-ins again after a restore that had no revocation log."

    def add_arguments(self, parser: CommandParser) -> None:
        for flag, action in (("--erase", "erase the data"), ("--close", "close the account")):
            parser.add_argument(
                flag,
                action="extend",
                nargs="+",
                default=[],
                metavar="PERSON",
                help=f"first {action} of this username, email address or LMS user ID",
            )

    def handle(self, *args: Any, erase: list[str], close: list[str], **options: Any) -> None:
        hold.release_hold(erase, close)
        self.stdout.write("The site is open. Learners are asked for their consent again.")
