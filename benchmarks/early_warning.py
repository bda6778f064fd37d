"""CPU time for a class of 2,000, from a Canvas export to stored scores, on one core and SQLite.

Run as `python -m benchmarks.early_warning`. Each result is the median of RUN_COUNT runs, in a
temporary data directory. The one-time ONNX export is excluded from the measurement.
"""

import os
import statistics
import tempfile
import time

import django
import numpy as np

from tests.support.gradebooks import encode_csv

LEARNER_COUNT = 2000
GRADE_ITEM_COUNT = 30
RUN_COUNT = 5


def build_canvas_export() -> bytes:
    rng = np.random.default_rng(0)
    grades = rng.normal(72, 14, (LEARNER_COUNT, GRADE_ITEM_COUNT)).clip(1, 100).round(2).astype(str)
    grades[rng.random(grades.shape) < 0.12] = ""
    return encode_csv(
        [
            [
                "Student",
                "SIS Login ID",
                *(f"Work {index} ({index})" for index in range(GRADE_ITEM_COUNT)),
            ],
            ["    Points Possible", "", *["100.00"] * GRADE_ITEM_COUNT],
            *([f"{index}, Learner", f"learner{index}", *row] for index, row in enumerate(grades)),
        ]
    )


def measure_cpu_seconds(stage) -> float:
    start_time = time.process_time()
    stage()
    return time.process_time() - start_time


def main() -> None:
    django.setup()
    from django.conf import settings
    from django.core.management import call_command

    from lms_fer.courses.models import Course, Enrolment, Person
    from lms_fer.early_warning.models import Entry
    from lms_fer.early_warning.services import scoring
    from lms_fer.early_warning.services.gradebook import importer
    from lms_fer_ml.early_warning.forecaster import Forecaster

    call_command("migrate", verbosity=0)
    course = Course.objects.create(title="Large")
    learners = Person.objects.bulk_create(
        Person(username=f"learner{index}") for index in range(LEARNER_COUNT)
    )
    Enrolment.objects.bulk_create(
        Enrolment(course=course, person=person, role="learner") for person in learners
    )
    Forecaster(settings.GRAPH_CACHE)
    file_content = build_canvas_export()
    stages = {
        "Import: parse the file, match learners, store grades": lambda: importer.save_gradebook(
            course, importer.build_preview(course, file_content)
        ),
        "Scoring: load the model, predict, store the results": scoring.score_pending_gradebooks,
    }
    run_durations = [
        [measure_cpu_seconds(stage) for stage in stages.values()] for _ in range(RUN_COUNT)
    ]
    assert Entry.objects.exclude(probability=None).count() == LEARNER_COUNT
    print(f"| {LEARNER_COUNT:,} learners, {GRADE_ITEM_COUNT} grade items | CPU seconds |")
    print("|---|---|")
    for label, durations_seconds in zip(stages, zip(*run_durations, strict=True), strict=True):
        print(f"| {label} | {statistics.median(durations_seconds):.2f} |")


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="lms_fer.settings",
            LMS_FER_DATA_DIR=data_directory,
            DATABASE_URL="",
        )
        main()
