"""Django settings that log each job's runs and finished attempts to the file JOB_LOG_PATH."""

import os
from pathlib import Path

from django.apps import AppConfig

from lms_fer.settings import *  # noqa: F403
from lms_fer.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, f"{__name__}.JobLogConfig"]


def log_event(event_name, job_name):
    with Path(os.environ["JOB_LOG_PATH"]).open("a") as log_file:
        log_file.write(f"{event_name} {job_name} {os.getpid()}\n")


class JobLogConfig(AppConfig):
    name = __package__

    def ready(self):
        from lms_fer.operations.jobs import execution
        from lms_fer.operations.jobs.registry import JOBS

        def add_run_logging(job_name, job):
            def log_and_run():
                log_event("run", job_name)
                job.function()

            return job._replace(function=log_and_run)

        JOBS.update({name: add_run_logging(name, job) for name, job in JOBS.items()})
        original_function = execution.run_job

        def run_and_log(job_name):
            original_function(job_name)
            log_event("attempt", job_name)

        execution.run_job = run_and_log
