"""Lesson content, playback events, quick checks, a live class and messages."""

import uuid
from datetime import timedelta

from django.utils import timezone

from benchmarks.commands.simulated_site import LEARNER_COUNT
from benchmarks.commands.timer import contains
from lms_fer.courses.models import Course
from lms_fer.lessons.models import (
    CheckAnswer,
    ConfusionSignal,
    LearnerMessage,
    Mark,
    PlaybackSpan,
    QuickCheck,
)
from lms_fer.lessons.services import captions, content, media_worker
from tests.support import lesson_media

VIDEO_SECONDS = 60
CUE_COUNT = 300
SLIDE_COUNT = 5
SPAN_COUNT = 10
CHECK_COUNT = 5
MARK_COUNT = 20
MESSAGE_COUNT = 20
CHECK_FIELDS = {"question": "Which sample is biased?", "options": ["A", "B", "C", "D"]}


def measure_content(timer, site):
    activity, browser = site.activity, site.instructor_browser
    video_seconds = VIDEO_SECONDS * site.scale
    cue_count, slide_count = CUE_COUNT * site.scale, SLIDE_COUNT * site.scale
    cues = [(index, index + 1, f"The mean of sample {index}") for index in range(cue_count)]
    for kind, name, description, data in (
        (
            "video",
            "a.webm",
            f"a video of {VIDEO_SECONDS} seconds",
            lesson_media.create_video(video_seconds),
        ),
        ("captions", "a.vtt", f"{CUE_COUNT} captions", captions.format_webvtt(cues).encode()),
        ("slides", "a.pdf", f"{SLIDE_COUNT} slides", lesson_media.create_slides(slide_count)),
    ):
        timer.time_request(
            f"Uploading {description}: all calls",
            lambda file=(kind, name, data): lesson_media.upload_file(
                site.instructor, activity, *file, replace=True
            ),
            lambda response: response.json() == {"progress": 1},
        )
    lesson = content.get_lesson(activity)
    label = "That lesson"
    path = f"/activities/{activity.pk}/"
    for row_name, client, row_path, is_expected in (
        ("its content page", browser, f"{path}content/", contains("a.pdf")),
        ("its slide times", browser, f"{path}content/slide-times/", contains(".webp", slide_count)),
        ("a learner's page", site.learner_browser, path, contains(".webp", slide_count)),
        (
            "`captions.vtt`",
            site.learner_browser,
            f"/media/{lesson.captions.pk}/captions.vtt",
            contains("-->", cue_count),
        ),
        (
            "`moment/`",
            site.instructor.api,
            f"/api/v1{path}moment/?start_seconds=20",
            contains("sample 20"),
        ),
    ):
        timer.time_get(f"{label}: {row_name}", client, row_path, is_expected)
    frame_seconds = video_seconds - 1
    frame_path = media_worker.get_frame_path(lesson.video.directory, frame_seconds)
    timer.time_request(
        f"{label}: an uncached frame",
        lambda: browser.get(f"/media/{lesson.video.pk}/frames/{frame_seconds}.webp"),
        contains("WEBP"),
        prepare=lambda: frame_path.unlink(missing_ok=True),
    )


def measure_playback(timer, site):
    path = f"activities/{site.activity.pk}/"
    span_count = SPAN_COUNT * site.scale
    stored_spans = PlaybackSpan.objects.filter(learner=site.learner.person)
    spans = [
        {"key": uuid.uuid4(), "started_at": timezone.now(), "start_seconds": 0, "end_seconds": 0}
        for _ in range(span_count)
    ]

    def extend_spans():
        for span in spans:
            span["end_seconds"] += 1

    for row_name, prepare in (("new", stored_spans.delete), ("extended", extend_spans)):
        timer.time_request(
            f"`playback/` with {SPAN_COUNT} {row_name} spans",
            lambda: site.learner.request_api("post", f"{path}playback/", {"spans": spans}),
            lambda _: (
                stored_spans.filter(end_seconds=spans[0]["end_seconds"]).count() == span_count
            ),
            status=204,
            prepare=prepare,
        )


def create_checks(site, **fields):
    """Return CHECK_COUNT checks, each of which all of `site.people` have answered."""
    checks = QuickCheck.objects.bulk_create(
        QuickCheck(activity=site.activity, **CHECK_FIELDS, **fields) for _ in range(CHECK_COUNT)
    )
    CheckAnswer.objects.bulk_create(
        CheckAnswer(quick_check=check, learner=person, option_index=site.rng.randrange(4))
        for check in checks
        for person in site.people
    )
    return checks


def measure_checks(timer, site):
    check = create_checks(site, position_seconds=60)[0]
    label = f"{CHECK_COUNT} quick checks with {LEARNER_COUNT} answers each"
    path = f"/activities/{site.activity.pk}/"
    has_all_checks = contains(check.question, CHECK_COUNT)
    has_all_answers = contains(f'"answer_count":{len(site.people)}', CHECK_COUNT)
    for row_name, client, row_path, is_expected in (
        ("the page", site.instructor_browser, f"{path}checks/", has_all_checks),
        ("the call", site.instructor.api, f"/api/v1{path}checks/", has_all_answers),
        ("`open-checks/`", site.learner.api, f"/api/v1{path}open-checks/", has_all_checks),
    ):
        timer.time_get(f"{label}: {row_name}", client, row_path, is_expected)
    timer.time_request(
        f"{label}: answering",
        lambda: site.learner.request_api("post", f"checks/{check.pk}/answer/", {"option_index": 1}),
        contains('"chosen_index":1'),
        prepare=site.learner.person.check_answers.all().delete,
    )
    Course.objects.filter(pk=site.course.pk).update(totals_only=True)
    timer.time_get(
        f"{label}: the call, totals only",
        site.instructor.api,
        f"/api/v1{path}checks/",
        has_all_answers,
    )
    Course.objects.filter(pk=site.course.pk).update(totals_only=False)


def measure_meeting(timer, site):
    meeting = site.activity.meetings.create(started_at=timezone.now() - timedelta(hours=1))
    create_checks(site, meeting=meeting, closed_at=timezone.now())
    mark_count = MARK_COUNT * site.scale
    Mark.objects.bulk_create(Mark(meeting=meeting, note="Example") for _ in range(mark_count))
    ConfusionSignal.objects.bulk_create(
        ConfusionSignal(learner=person, activity=site.activity) for person in site.people
    )
    label = f"A live class of {LEARNER_COUNT} learners with {MARK_COUNT} marks"
    path, api_path = f"/live/{meeting.pk}/", f"meetings/{meeting.pk}/"
    for row_name, client, row_path, is_expected in (
        ("its window", site.instructor_browser, f"{path}window/", contains(f"{path}end/")),
        (
            "the window's poll",
            site.instructor.api,
            f"/api/v1/{api_path}",
            contains(f'"lost_count":{len(site.people)}'),
        ),
        ("a learner's page", site.learner_browser, path, contains(f"{path}status/")),
        ("`status/`", site.learner_browser, f"{path}status/", contains('"has_ended": false')),
    ):
        timer.time_get(f"{label}: {row_name}", client, row_path, is_expected)
    timer.time_request(
        f"{label}: `marks/`",
        lambda: site.instructor.request_api("post", f"{api_path}marks/", {"note": "Proof"}),
        contains("Proof"),
        status=201,
        prepare=meeting.marks.filter(note="Proof").delete,
    )
    own_signals = site.learner.person.confusion_signals
    timer.time_request(
        f"{label}: `confusion/`",
        lambda: site.learner.request_api("post", f"activities/{site.activity.pk}/confusion/", {}),
        lambda _: own_signals.exists(),
        status=204,
        prepare=own_signals.all().delete,
    )


def measure_inbox(timer, site):
    message_count = MESSAGE_COUNT * site.scale
    people = {"learner": site.learner.person, "sender": site.instructor.person}
    LearnerMessage.objects.bulk_create(
        LearnerMessage(course=site.course, subject="Week 3", body="How is it going?", **people)
        for _ in range(message_count)
    )
    timer.time_get(
        f"An inbox of {MESSAGE_COUNT} messages",
        site.learner_browser,
        f"/courses/{site.course.pk}/messages/",
        contains("How is it going?", message_count),
    )


def measure_group(timer, site):
    for measure in (
        measure_content,
        measure_playback,
        measure_checks,
        measure_meeting,
        measure_inbox,
    ):
        measure(timer, site)
