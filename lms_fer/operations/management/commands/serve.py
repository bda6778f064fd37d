from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.urls import reverse

from lms_fer.commands import ProjectCommand, parse_positive_int
from lms_fer.console.views import setup
from lms_fer.courses.models import Person, Site
from lms_fer.operations.server import runner


class Command(ProjectCommand):
    help = "Run the web service. Without REDIS_URL it also analyzes snapshots."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--workers", type=parse_positive_int, default=1, help="web processes")

    def handle(self, *args: Any, **options: Any) -> None:
        host = options["host"]
        port = runner.resolve_port(host, options["port"])
        runner.prepare_server()
        if Site.get_current().is_demo:
            raise CommandError(
                "This database holds the demo. Run `lms-fer demo`, or use another data directory."
            )
        base_url = (
            settings.PUBLIC_URL
            or f"http://{host if host in settings.ALLOWED_HOSTS else 'localhost'}:{port}"
        )
        self.stdout.write(f"Serving {base_url}/ from {settings.DATA_DIR}")
        if not Person.objects.filter(is_admin=True).exists():
            setup_url = base_url + reverse("set-up", args=[setup.derive_setup_secret()])
            self.stdout.write(f"There is no admin yet. Set the site up at\n\n    {setup_url}\n")
        self.stdout.flush()
        runner.run_server(host, port, options["workers"])
