"""Django settings that inject faults into a worker.

It is killed on analysis of a frame CRASH_TRIGGER_WIDTH px wide. If the file STOP_TRIGGER_PATH
exists when it saves a batch, it deletes the file and is stopped, with the batch's locks held.
"""

import contextlib
import os
import signal
from pathlib import Path

from django.apps import AppConfig

from lms_fer.settings import *  # noqa: F403
from lms_fer.settings import INSTALLED_APPS

CRASH_TRIGGER_WIDTH = 77
INSTALLED_APPS = [*INSTALLED_APPS, f"{__name__}.CrashInjectionConfig"]


class CrashInjectionConfig(AppConfig):
    name = __package__

    def ready(self):
        from lms_fer.capture.services import queue
        from lms_fer_ml.face.analyzer import Analyzer

        original_method = Analyzer.analyze_frames

        def analyze_or_crash(self, frames, tracks=()):
            if any(frame.pixels.shape[1] == CRASH_TRIGGER_WIDTH for frame in frames):
                os.kill(os.getpid(), signal.SIGKILL)
            return original_method(self, frames, tracks)

        Analyzer.analyze_frames = analyze_or_crash
        original_function = queue.update_rows

        def stop_and_update_rows(*arguments):
            with contextlib.suppress(FileNotFoundError):
                Path(os.environ["STOP_TRIGGER_PATH"]).unlink()
                os.kill(os.getpid(), signal.SIGSTOP)
            original_function(*arguments)

        queue.update_rows = stop_and_update_rows
