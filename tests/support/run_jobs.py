"""A script that runs each periodic job named in its arguments once."""

import os
import sys

import django

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "lms_fer.settings"
    django.setup()
    from lms_fer.operations.jobs.registry import JOBS

    for job_name in sys.argv[1:]:
        JOBS[job_name].function()
