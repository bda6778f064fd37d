from typing import Any

from django.core.management import CommandError, CommandParser, call_command

from lms_fer.capture.services import image_keys
from lms_fer.commands import ProjectCommand


class Command(ProjectCommand):
    help = "Make this configuration's image key the site's, after the earlier one is lost."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--discard-queued",
            action="store_true",
            help="mark the queued images that need the earlier key as failed",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        call_command("migrate", verbosity=0)
        unreadable_count = sum(images.count() for images in image_keys.get_unreadable_images())
        if unreadable_count and not options["discard_queued"]:
            raise CommandError(
                f"Queued images that need the earlier key: {unreadable_count}. If you still have "
                "it, run the site with it until they are analyzed. Otherwise add --discard-queued "
                "to mark them as failed. Nothing was changed."
            )
        image_keys.reset_site_key()
        self.stdout.write(
            f"The site now uses this image key. Queued images discarded: {unreadable_count}. "
            "Start every server and worker with this configuration."
        )
