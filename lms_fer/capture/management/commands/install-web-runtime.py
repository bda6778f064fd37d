from typing import Any

from django.core.management import CommandError
from lms_fer_web import npm, runtime

from lms_fer.commands import ProjectCommand


class Command(ProjectCommand):
    help = "Fetch onnxruntime-web with npm, so that browsers can analyze their own snapshots."

    def handle(self, *args: Any, **options: Any) -> None:
        if runtime.DIRECTORY.exists():
            return
        try:
            runtime.install_runtime()
        except (npm.PackageError, OSError) as error:
            raise CommandError(f"{error}\nUntil then, browsers cannot analyze snapshots.") from None
        self.stdout.write(f"Installed {runtime.DIRECTORY}")
