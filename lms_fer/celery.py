"""The Celery application. A task message contains only a job name; the database stores the work."""

from celery import Celery
from django.conf import settings
from django.db import close_old_connections

from lms_fer.operations.jobs import execution
from lms_fer.operations.jobs.registry import JOBS, SNAPSHOT_QUEUE


def get_celery_queue_name(queue_name: str) -> str:
    return f"lms_fer.{queue_name}"


app = Celery("lms_fer")
app.conf.update(
    broker_url=settings.REDIS_URL,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 5},
    task_ignore_result=True,
    task_default_queue=get_celery_queue_name(SNAPSHOT_QUEUE),
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    CELERY_DB_REUSE_MAX=10_000,  # otherwise Celery reconnects for every task
    beat_scheduler="celery.beat.Scheduler",
    beat_schedule={
        name: {
            "task": "lms_fer.run",
            "args": [name],
            "schedule": job.poll_seconds,
            "options": {
                "expires": job.poll_seconds * 2,
                "queue": get_celery_queue_name(job.queue),
            },
        }
        for name, job in JOBS.items()
    },
)


@app.task(name="lms_fer.run")
def run_job(job_name: str) -> None:
    close_old_connections()
    execution.run_job(job_name)


def enqueue_job(job_name: str) -> None:
    job = JOBS[job_name]
    run_job.apply_async(
        [job_name],
        queue=get_celery_queue_name(job.queue),
        expires=job.interval_seconds,
        retry=False,
    )
