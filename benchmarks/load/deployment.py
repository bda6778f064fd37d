"""Starts the server processes, with a database in which every learner has an open session."""

import dataclasses
import io
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import django
import psutil
from PIL import Image

from benchmarks.frame_cost import translate_frame
from lms_fer.operations.server import connection_limits
from lms_fer_ml import images
from lms_fer_ml.face.evaluation import frames
from lms_fer_ml.face.tracker import DETECTION_INTERVAL_FRAMES
from lms_fer_ml.training import datasets
from tests.support import processes
from tests.support.waiting import wait_until

LEARNERS_PER_COURSE = 250
FRAMES_PER_FACE = 5
MODEL_LOAD_SECONDS = 5
COMPONENT_NAMES = ("postgres", "redis", "serve", "worker")


@dataclasses.dataclass
class SimulatedLearner:
    session_id: str
    token: str
    face_index: int
    seq: int = 0


def downscale_jpeg(jpeg):
    """Return `jpeg` downscaled and converted to grayscale, as a client uploads it."""
    buffer = io.BytesIO()
    Image.fromarray(images.decode_frame(jpeg).pixels).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


class Deployment:
    def __init__(self, exit_stack, dataset_path, learner_count, use_celery, on_device=False):
        if use_celery:
            redis_port = processes.find_free_port()
            exit_stack.callback(processes.start_redis(redis_port).kill)
            os.environ["REDIS_URL"] = f"redis://127.0.0.1:{redis_port}"
            postgres = exit_stack.enter_context(processes.PostgresServer(durable=True))
            os.environ["DATABASE_URL"] = postgres.url
        os.environ["LMS_FER_DATA_DIR"] = exit_stack.enter_context(tempfile.TemporaryDirectory())
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lms_fer.settings")
        django.setup()
        self.build_upload_bodies(dataset_path)
        self.create_learners(learner_count, on_device)
        self.port = processes.find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        heartbeat_path = Path(os.environ["LMS_FER_DATA_DIR"], "heartbeat")
        commands = [["serve", "--port", self.port, "--workers", 2 if on_device else 1]]
        if use_celery:
            commands.append(["worker", "--heartbeat", heartbeat_path])
        for command in commands:
            process = processes.ManagedProcess(
                processes.LMS_FER_EXECUTABLE, *command, stdout=sys.stderr
            )
            exit_stack.callback(process.kill)
        # After the servers have started, so that they inherit the original limit.
        connection_limits.raise_open_file_limit()
        wait_until(
            lambda: processes.is_listening(self.port) and heartbeat_path.exists() == use_celery
        )
        # The worker pools do not signal when their models have loaded.
        time.sleep(MODEL_LOAD_SECONDS)

    def build_upload_bodies(self, dataset_path):
        from lms_fer.capture.services import on_device, worker

        portraits = [
            frames.pad_to_frame(row.image) for row in datasets.read_dataset(dataset_path)[::4]
        ]
        self.full_jpegs = [
            [translate_frame(portrait, index) for index in range(FRAMES_PER_FACE)]
            for portrait in portraits
        ]
        self.downscaled_jpegs = [list(map(downscale_jpeg, jpegs)) for jpegs in self.full_jpegs]
        first_frames = [images.decode_frame(jpegs[0]) for jpegs in self.downscaled_jpegs]
        detections = worker.get_analyzer(False).track_faces(first_frames)
        self.face_boxes = [detection.face["box"] for detection in detections]
        common_fields = {
            "model": on_device.get_on_device_model("expression").version,
            "width": 320,
            "height": 240,
            "faces": 1,
            "blank": False,
        }
        self.output_bodies = [
            [json.dumps(common_fields | {"face": detection.face}).encode()] * FRAMES_PER_FACE
            for detection in detections
        ]

    def create_learners(self, learner_count, on_device):
        from django.core.management import call_command
        from django.db import connection, transaction

        from lms_fer.capture.models import RateLimitBucket, Session
        from lms_fer.courses import models
        from lms_fer.courses.services import tokens

        call_command("migrate", verbosity=0)
        analysis_location = "device" if on_device else "server"
        models.Site.objects.create(
            pk=1, region="elsewhere", mode="expression", analysis=analysis_location
        )
        self.learners = []
        with transaction.atomic():
            for index in range(learner_count):
                if index % LEARNERS_PER_COURSE == 0:
                    course = models.Course.objects.create(title=f"Course {index}")
                    activity = course.activities.create(title="Lesson")
                person = models.Person.objects.create(username=f"learner{index}")
                RateLimitBucket.objects.create(learner=person)
                enrolment = course.enrolments.create(person=person, role="learner")
                consent = enrolment.consents.create(version=1)
                face_index = index % len(self.face_boxes)
                # Staggered track ages spread the full-frame detections evenly over time.
                track = [0, self.face_boxes[face_index], index % DETECTION_INTERVAL_FRAMES]
                session = Session.objects.create(
                    learner=person, activity=activity, consent=consent, track=track
                )
                token = tokens.issue_token(person, "load")
                self.learners.append(SimulatedLearner(str(session.pk), token, face_index))
        self.sign_in_instructor(models.Course.objects.earliest("pk"))
        if connection.vendor == "postgresql":
            connection.cursor().execute("ANALYZE")

    def sign_in_instructor(self, course):
        """Set `live_path` and `instructor_cookie`, with which a browser refreshes Live."""
        from django.conf import settings
        from django.urls import reverse

        from tests.support.factories import UserClient

        cookies = UserClient("instructor", course, "instructor").browser.cookies
        self.instructor_cookie = cookies[settings.SESSION_COOKIE_NAME].OutputString([])
        self.live_path = reverse("live", args=[course.pk], query={"part": "whole"})

    def group_processes(self):
        """Return this process and its descendants, by component. "load" is the load generator."""
        processes = {"load": [psutil.Process()]}
        for child in psutil.Process().children():
            command_line = " ".join(child.cmdline())
            component = next((name for name in COMPONENT_NAMES if name in command_line), "load")
            processes.setdefault(component, []).extend([child, *child.children(recursive=True)])
        return processes

    def measure_cpu_seconds(self):
        return {
            component: sum(sum(process.cpu_times()[:2]) for process in processes)
            for component, processes in self.group_processes().items()
        }

    def measure_memory_mb(self):
        """Return the largest RSS in MB among the "serve" processes and the "worker" processes."""
        return {
            component: round(max(process.memory_info().rss for process in processes) / 1e6)
            for component, processes in self.group_processes().items()
            if component in ("serve", "worker")
        }
