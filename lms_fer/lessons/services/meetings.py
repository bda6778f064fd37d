"""Live classes: their start and end, marks, slide changes and count of "I'm lost"."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from lms_fer.capture.models import Session
from lms_fer.capture.services import sessions
from lms_fer.courses.models import Activity, Person
from lms_fer.courses.services import disclosure, visibility
from lms_fer.exceptions import RequestError
from lms_fer.lessons.models import ConfusionSignal, Mark, Meeting, SlideChange
from lms_fer.lessons.services import content, events

MAX_MEETING_DURATION = timedelta(hours=8)
# A repeated mark with the same note within this interval is a double click.
DUPLICATE_MARK_INTERVAL = timedelta(seconds=3)
RECENT_CONFUSION_INTERVAL = timedelta(minutes=2)


def get_open_meetings() -> QuerySet[Meeting]:
    return Meeting.objects.filter(ended_at=None).select_related("activity")


def start_meeting(activity: Activity) -> Meeting:
    """Return the open meeting of `activity`, creating it if there is none."""
    events.require_unarchived(activity)
    return Meeting.objects.get_or_create(activity=activity, ended_at=None)[0]


@transaction.atomic
def end_meeting(meeting: Meeting, ended_at: datetime | None = None) -> None:
    """End `meeting` and the activity's open sessions, so that no camera stays on after class."""
    ended_at = ended_at or timezone.now()
    if get_open_meetings().filter(pk=meeting.pk).update(ended_at=ended_at):
        meeting.quick_checks.filter(closed_at=None).update(closed_at=ended_at)
        open_sessions = Session.objects.filter(activity=meeting.activity_id, ended_at=None)
        sessions.lock_sessions(open_sessions)
        sessions.end_sessions(open_sessions)


def end_expired_meetings() -> None:
    cutoff_time = timezone.now() - MAX_MEETING_DURATION
    for meeting in get_open_meetings().filter(started_at__lt=cutoff_time):
        end_meeting(meeting, meeting.started_at + MAX_MEETING_DURATION)


def lock_open_meeting(meeting: Meeting) -> None:
    if not Meeting.objects.select_for_update().filter(pk=meeting.pk, ended_at=None).first():
        raise RequestError(409, "meeting_ended", _("This live class has ended."))


@transaction.atomic
def add_mark(meeting: Meeting, note: str) -> Mark:
    lock_open_meeting(meeting)
    recent_marks = meeting.marks.filter(at__gt=timezone.now() - DUPLICATE_MARK_INTERVAL)
    return recent_marks.filter(note=note).first() or meeting.marks.create(note=note)


@transaction.atomic
def record_slide_change(meeting: Meeting, slide_number: int) -> None:
    lock_open_meeting(meeting)
    slides = content.get_lesson(meeting.activity).slides
    slide_count = len(slides.slide_texts) if slides else 0
    if not slides or slide_number > slide_count:
        detail = f"slide_number is {slide_number}; the activity has {slide_count} slides."
        raise RequestError(400, "invalid", detail)
    SlideChange.objects.create(meeting=meeting, slides=slides, slide_number=slide_number)


def count_lost_learners(
    meeting: Meeting, viewer: Person, interval: timedelta | None = None
) -> int | None:
    """Count the learners who pressed "I'm lost" in `meeting`, or only in its last `interval`.

    Only learners whom `viewer` may see are counted. In a totals-only course the whole class's
    count is rounded down, and is None in place of 0.
    """
    end_time = meeting.ended_at or timezone.now()
    start_time = max(meeting.started_at, end_time - interval) if interval else meeting.started_at
    signals = ConfusionSignal.objects.filter(
        activity=meeting.activity_id, at__range=(start_time, end_time)
    )
    course = meeting.activity.course
    if course.totals_only:
        learner_ids = signals.values_list("learner", flat=True)
        return disclosure.Intakes(course).round_running_count(learner_ids)
    learners = visibility.get_visible_learners(viewer, course)
    return learners.filter(person__in=signals.values("learner")).count()
