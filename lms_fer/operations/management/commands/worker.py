import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import connections

from lms_fer.capture.services import image_keys
from lms_fer.commands import ProjectCommand, parse_positive_int
from lms_fer.operations.backups import restore
from lms_fer.operations.jobs import supervisor
from lms_fer.operations.jobs.registry import DEFAULT_QUEUE, JOBS, QUEUES, SNAPSHOT_QUEUE
from lms_fer.operations.server import runner
from lms_fer_ml.runtime import should_use_cuda


class Command(ProjectCommand):
    help = "Run a Celery worker for snapshots, handwriting and the periodic jobs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--concurrency",
            type=parse_positive_int,
            default=os.cpu_count() or 1,
            help="processes for snapshots",
        )
        parser.add_argument(
            "--no-beat", action="store_true", help="leave the schedule to another worker"
        )
        parser.add_argument(
            "--queue",
            action="append",
            choices=QUEUES,
            help="consume only this queue; may be repeated",
        )
        parser.add_argument(
            "--heartbeat", type=Path, help="a file to touch after each task, for a health check"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError(
                "Set REDIS_URL to use workers. Without it, the server analyzes snapshots itself."
            )
        image_keys.wait_for_site_key()
        restore.require_finished_restore()
        connections.close_all()
        queues = options["queue"] or QUEUES
        options_by_queues: dict[tuple[str, ...], list[str]] = {}
        if SNAPSHOT_QUEUE in queues:
            runner.check_models()
            # CUDA is not fork-safe.
            pool_type = "solo" if should_use_cuda(settings.DEVICE) else "prefork"
            options_by_queues[SNAPSHOT_QUEUE,] = [
                f"--pool={pool_type}",
                f"--concurrency={options['concurrency']}",
            ]
        if other_queues := tuple(queue for queue in queues if queue != SNAPSHOT_QUEUE):
            options_by_queues[other_queues] = [
                "--pool=threads",
                f"--concurrency={len(JOBS)}",
            ]
        targets: dict[str, Callable[[], None]] = {
            f"the worker for {', '.join(worker_queues)}": partial(
                supervisor.run_worker, worker_queues, worker_options, options["heartbeat"]
            )
            for worker_queues, worker_options in options_by_queues.items()
        }
        if DEFAULT_QUEUE in queues and not options["no_beat"]:
            targets["beat"] = supervisor.run_beat
        supervisor.supervise_processes(targets)
