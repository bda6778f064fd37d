"""Supervises the Celery processes: a pool for snapshots, a pool for other jobs, and beat."""

import multiprocessing
import signal
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import django

RESTART_DELAY_SECONDS = 1


def initialize_child() -> None:
    django.setup()
    from lms_fer.operations.jobs import threads

    threads.start_parent_watchdog()


def run_worker(queues: Sequence[str], options: list[str], heartbeat_path: Path | None) -> None:
    initialize_child()
    from celery.signals import task_success

    from lms_fer.celery import app, get_celery_queue_name

    if heartbeat_path:
        task_success.connect(lambda **_: heartbeat_path.touch(), weak=False)
    disabled_features = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    queue_names = ",".join(map(get_celery_queue_name, queues))
    app.worker_main(["--quiet", "worker", f"--queues={queue_names}", *options, *disabled_features])


def run_beat() -> None:
    initialize_child()
    from lms_fer.celery import app

    app.start(["--quiet", "beat"])


def supervise_processes(targets: dict[str, Callable[[], None]]) -> None:
    """Run each of `targets` in a named process, restarting on exit, until SIGTERM or SIGINT."""
    context = multiprocessing.get_context("spawn")
    processes: dict[str, multiprocessing.process.BaseProcess] = {}
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        while True:
            for name, target in targets.items():
                if name not in processes or not processes[name].is_alive():
                    processes[name] = context.Process(target=target, name=name)
                    processes[name].start()
                    print(f"Started {name} with PID {processes[name].pid}.", flush=True)
            time.sleep(RESTART_DELAY_SECONDS)
    except KeyboardInterrupt:
        pass
    finally:
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            process.join()
