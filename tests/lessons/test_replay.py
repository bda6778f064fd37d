import pytest
from django.db import transaction

from lms_fer.lessons.models import MediaFile, QuickCheck
from lms_fer.lessons.services import check_results, checks, content
from lms_fer.privacy.services import replay
from lms_fer.reports.models import FindingNote
from lms_fer.reports.services.review import notes
from lms_fer.reports.services.review.anchors import Anchor
from lms_fer.revocations.services import log as revocation_log


@pytest.fixture
def restore_after(settings, tmp_path, django_capture_on_commit_callbacks):
    """A function that runs `action`, restores the earlier database and replays the log."""
    settings.REVOCATION_LOG = tmp_path / "revocations.log"

    def run_and_restore(action):
        with transaction.atomic():
            action()
            revocation_log.flush_log()
            transaction.set_rollback(True)
        with django_capture_on_commit_callbacks(execute=True):
            assert replay.apply_pending_revocations() > 0

    return run_and_restore


def test_removed_file_stays_deleted(site_fixture, upload, restore_after):
    upload("captions", "a.srt", b"1\n00:00:01,000 --> 00:00:02,000\nHello\n")
    directory = MediaFile.objects.get().directory
    directory.mkdir(parents=True, exist_ok=True)
    restore_after(lambda: content.set_content(site_fixture.activity, "captions"))
    assert not MediaFile.objects.exists()
    assert not directory.exists()


def test_removed_video_url_stays_removed(site_fixture, restore_after):
    activity = site_fixture.activity
    content.set_content(activity, "video", video_url="https://video.example/a", video_seconds=9)
    restore_after(lambda: content.set_content(activity, "video"))
    assert not content.get_lesson(activity).has_video


def test_answers_are_not_published_again_and_a_deleted_check_stays_deleted(
    site_fixture, restore_after
):
    check = checks.create_check(site_fixture.activity, "?", ["a", "b"], position_seconds=0)
    for learner in site_fixture.create_learners(5):
        checks.store_answer(learner.enrolment, check, 0)
    checks.close_check(check)
    check.refresh_from_db()
    course = site_fixture.course
    restore_after(lambda: check_results.get_published_results(course, [check]))
    assert check_results.get_published_results(course, [check])[0].option_counts is None
    restore_after(lambda: checks.delete_check(site_fixture.instructor.person, check))
    assert not QuickCheck.objects.exists()


def test_deleted_note_stays_deleted(site_fixture, restore_after):
    author = site_fixture.instructor.person
    for text in ("Deleted", "Kept"):
        notes.add_note(site_fixture.activity, Anchor("dip", 0, 60), author, text)
    restore_after(lambda: notes.delete_note(FindingNote.objects.get(text="Deleted")))
    assert FindingNote.objects.get().text == "Kept"
