"""A site whose courses, learners and observations are proportional to a scale."""

import itertools
import random
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from lms_fer.capture.models import Session, Snapshot
from lms_fer.courses.models import Consent, Course, Enrolment, Person
from lms_fer.demo.services.observations import ObservationGenerator
from lms_fer.reports.services.rollups import recompute
from tests.support.face_measures import ATTENTIVE
from tests.support.factories import SiteFixture

LEARNER_COUNT = 200
INTERVAL_SECONDS = 10


class SimulatedSite(SiteFixture):
    """`course` has `learner` and `enrollments`, which are LEARNER_COUNT × `scale` others."""

    def __init__(self, scale, work_directory, portraits_path):
        super().__init__()
        self.scale = scale
        self.work_directory = work_directory
        self.portraits_path = portraits_path
        self.rng = random.Random(0)
        self.serial_numbers = itertools.count()
        self.enrollments = self.enroll_people(self.course, LEARNER_COUNT * scale)
        self.people = [enrollment.person for enrollment in self.enrollments]
        self.admin_browser = self.admin.browser
        self.instructor_browser = self.instructor.browser
        self.learner_browser = self.learner.browser
        self.instructor_browser.get("/")  # imports the views, which the first row must not include

    def build_person(self):
        number = next(self.serial_numbers)
        email = f"person{number}@school.example"
        return Person(username=email, email=email, name=f"Person {number}")

    def enroll_people(self, course, count, role="learner"):
        """Create `count` people with `role` in `course`, and return their enrollments."""
        people = Person.objects.bulk_create(self.build_person() for _ in range(count))
        return Enrolment.objects.bulk_create(
            Enrolment(course=course, person=person, role=role) for person in people
        )

    def create_course(self):
        """Return a new course of `instructor`."""
        course = Course.objects.create(title=f"Course {next(self.serial_numbers)}")
        course.enrolments.create(person=self.instructor.person, role="instructor")
        return course

    def build_snapshot(self, session, seq, generator):
        """Return a snapshot with every field that the worker stores."""
        snapshot = generator.fill_snapshot(
            Snapshot(
                session=session,
                seq=seq,
                captured_at=session.started_at + timedelta(seconds=seq * INTERVAL_SECONDS),
                interval_seconds=INTERVAL_SECONDS,
            )
        )
        if snapshot.probabilities:
            yaw, pitch = (round(self.rng.gauss(0, 10), 1) for _ in range(2))
            snapshot.measures = ATTENTIVE._replace(yaw=yaw, pitch=pitch, gaze=yaw)
            snapshot.yaw, snapshot.pitch, snapshot.box = yaw, pitch, [110, 60, 100, 120]
            snapshot.eye_opening, snapshot.mouth_opening = 0.72, 0.04
        return snapshot

    @transaction.atomic
    def record_sessions(self, activity, enrollments, snapshot_count):
        """Store an ended session for each of `enrollments`, with its rollups."""
        consents = {
            enrollment: Consent(enrolment=enrollment, version=1) for enrollment in enrollments
        }
        Consent.objects.bulk_create(consents.values())
        start_time = timezone.now() - timedelta(days=2)
        sessions = Session.objects.bulk_create(
            Session(
                learner=enrollment.person,
                activity=activity,
                consent=consents[enrollment],
                started_at=start_time,
                ended_at=start_time + timedelta(seconds=snapshot_count * INTERVAL_SECONDS),
                stale_from=start_time,
            )
            for enrollment in enrollments
        )
        Snapshot.objects.bulk_create(
            self.build_snapshot(session, seq, generator)
            for session in sessions
            for generator in [ObservationGenerator(session.learner.username, self.rng, True)]
            for seq in range(snapshot_count)
        )
        recompute.refresh_rollups()
