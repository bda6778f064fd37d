"""What was being taught at a point of a lesson: its frame or slide, and its transcript."""

import dataclasses
import math
from datetime import datetime

from django.db.models import Q
from django.urls import reverse

from lms_fer.courses.models import Activity
from lms_fer.lessons.models import SlideChange
from lms_fer.lessons.services.content import Lesson, get_lesson

DEFAULT_MOMENT_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class Moment:
    frame_url: str | None = None  # only for an uploaded video, and only instructors can load it
    slide_number: int | None = None
    slide_url: str | None = None
    slide_text: str = ""
    transcript: str = ""

    @property
    def image_url(self) -> str | None:
        return self.slide_url or self.frame_url


def get_moment(
    activity: Activity, start_seconds: float, end_seconds: float | None = None
) -> Moment:
    return build_moment(get_lesson(activity), start_seconds, end_seconds)


def build_moment(lesson: Lesson, start_seconds: float, end_seconds: float | None = None) -> Moment:
    """Return the images at `start_seconds`, and the captions from there until `end_seconds`."""
    if end_seconds is None or end_seconds <= start_seconds:
        end_seconds = start_seconds + DEFAULT_MOMENT_SECONDS
    transcript = " ".join(
        cue.text.replace("\n", " ")
        for cue in lesson.cues
        if cue.start_seconds < end_seconds and cue.end_seconds > start_seconds
    )
    frame_url = None
    if lesson.video:
        frame_seconds = math.floor(min(start_seconds, lesson.duration_seconds or 0))
        frame_url = reverse("lesson-frame", args=[lesson.video.pk, frame_seconds])
    slide_moment = build_slide_moment(lesson, find_slide_number(lesson, start_seconds))
    return dataclasses.replace(slide_moment, frame_url=frame_url, transcript=transcript)


def build_meeting_moment(lesson: Lesson, at: datetime) -> Moment:
    """Return the slide that the instructor was showing in a live class at the time `at`."""
    latest_change = SlideChange.objects.filter(
        Q(meeting__ended_at=None) | Q(meeting__ended_at__gte=at), slides=lesson.slides, at__lte=at
    ).last()
    return build_slide_moment(lesson, latest_change.slide_number if latest_change else None)


def find_slide_number(lesson: Lesson, seconds: float) -> int | None:
    """Return the slide with the latest start at or before `seconds`, or None if there is none."""
    started_slides = [
        (start_seconds, slide_number)
        for slide_number, start_seconds in enumerate(lesson.slide_start_seconds, 1)
        if start_seconds is not None and start_seconds <= seconds
    ]
    return max(started_slides)[1] if started_slides else None


def build_slide_moment(lesson: Lesson, slide_number: int | None) -> Moment:
    if lesson.slides is None or slide_number is None:
        return Moment()
    return Moment(
        slide_number=slide_number,
        slide_url=lesson.get_slide_url(slide_number),
        slide_text=lesson.slides.slide_texts[slide_number - 1],
    )
