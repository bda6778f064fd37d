import multiprocessing
import socket

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connections
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from lms_fer.capture.services import image_keys
from lms_fer.operations.backups import restore
from lms_fer.operations.server import connection_limits
from lms_fer_ml.face import graph_cache
from lms_fer_ml.face.analyzer import Analyzer


def check_models() -> None:
    """Load the face graphs, so that a model or device error is raised at startup."""
    Analyzer(settings.GRAPH_CACHE, settings.WEIGHTS, device=settings.DEVICE)


def prepare_server() -> None:
    """Migrate the database, apply logged revocations, and export or load the face graphs."""
    restore.require_finished_restore()
    call_command("migrate", verbosity=0)
    image_keys.require_site_key()
    restore.finish_external_restore()
    if settings.REDIS_URL:  # workers run the graphs, but this process serves them to clients
        graph_cache.get_face_model_paths(
            settings.GRAPH_CACHE, settings.WEIGHTS, presence_only=False
        )
    else:
        check_models()


def resolve_port(host: str, port: int) -> int:
    """Return `port`, or a free port if `port` is 0. Raise CommandError if binding `host` fails."""
    # Granian would share a port that is in use (SO_REUSEPORT) instead of failing.
    address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=address_family) as probe_socket:
            return probe_socket.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise CommandError(
            f"Cannot listen on {host} port {port}: {error}. Choose another --port."
        ) from None


def run_server(host: str, port: int, workers: int = 1) -> None:
    connections.close_all()
    connection_limits.raise_open_file_limit()
    multiprocessing.set_start_method("spawn", force=True)
    Granian(
        "lms_fer.asgi:application",
        address=host,
        port=port,
        interface=Interfaces.ASGINL,
        workers=workers,
        websockets=False,
        backpressure=connection_limits.get_max_connection_count(),
        log_level=LogLevels.warning,
        respawn_failed_workers=True,
        workers_kill_timeout=3,
    ).serve()
