"""Measures one input size. It configures Django, so each call needs a new process."""

import importlib
import os
import tempfile
from pathlib import Path

import django

from benchmarks.commands.timer import Timer

# Modules of this package. Each has `measure_group(timer, site)`.
GROUP_NAMES = ("imports", "answers", "lessons", "exports", "console", "command_line")


def measure_scale(scale, options):
    """Return the Timing of each row by label, for a new site of size `scale`."""
    with tempfile.TemporaryDirectory() as work_directory:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="lms_fer.settings",
            LMS_FER_DATA_DIR=str(Path(work_directory, "site")),
            DATABASE_URL="",
            REDIS_URL="",
        )
        django.setup()
        from django.conf import settings
        from django.core.management import call_command

        from benchmarks.commands.simulated_site import SimulatedSite

        settings.ALLOWED_HOSTS.append("testserver")
        call_command("migrate", verbosity=0)
        site = SimulatedSite(scale, Path(work_directory), options.data)
        timer = Timer()
        for group_name in options.group or GROUP_NAMES:
            importlib.import_module(f"benchmarks.commands.{group_name}").measure_group(timer, site)
        return timer.timings
