from typing import Any

from django.core.management import CommandError, CommandParser, call_command

from lms_fer.api import format_errors
from lms_fer.commands import ProjectCommand
from lms_fer.lms.forms import RegistrationForm

LIST_FIELD_FLAGS = {"deployment_ids": "--deployment-id", "origins": "--origin"}


def get_flag(field_name: str) -> str:
    return LIST_FIELD_FLAGS.get(field_name, f"--{field_name.replace('_', '-')}")


class Command(ProjectCommand):
    help = "Register an LMS for LTI 1.3."

    def add_arguments(self, parser: CommandParser) -> None:
        add_platform_parser = parser.add_subparsers(dest="action", required=True).add_parser(
            "add-platform", help="register an LMS, or change one"
        )
        for flag in ("--issuer", "--client-id", "--auth-url", "--token-url", "--jwks-url"):
            add_platform_parser.add_argument(flag, required=True)
        add_platform_parser.add_argument(
            "--deployment-id", required=True, action="append", help="may be repeated"
        )
        add_platform_parser.add_argument(
            "--authorization-server",
            help="the audience of access token requests (default: --token-url)",
        )
        add_platform_parser.add_argument(
            "--origin",
            action="append",
            default=[],
            help="another origin of the LMS's pages; may be repeated",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        list_fields = {
            "deployment_ids": "\n".join(options["deployment_id"]),
            "origins": "\n".join(options["origin"]),
        }
        form = RegistrationForm(options | list_fields)
        if not form.is_valid():
            # form.errors.as_text() would escape the messages for HTML.
            raise CommandError(
                format_errors({get_flag(field): errors for field, errors in form.errors.items()})
            )
        call_command("migrate", verbosity=0)
        platform = form.save().platform
        self.stdout.write(
            f"Registered {platform.issuer}. Its origins: {', '.join(platform.origins)}"
        )
