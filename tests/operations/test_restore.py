"""Restores into the test database. tests/e2e/test_backups.py runs the commands."""

import json
import zipfile
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from lms_fer.capture.models import Session, Snapshot
from lms_fer.capture.services import consent as capture_consent
from lms_fer.courses.models import Consent, Course, Person, Site, Token
from lms_fer.courses.services import accounts, consent, policy
from lms_fer.early_warning.models import Gradebook
from lms_fer.handwriting.models import Question
from lms_fer.lms.models import Endpoint, LinkedPerson, Platform, ReadKey
from lms_fer.operations.backups import archive, restore
from lms_fer.privacy.services import erasure, replay
from lms_fer.revocations.services import log as revocation_log
from lms_fer_ml.errors import InputError
from tests.support.factories import UserClient, build_observation

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def isolate_files(settings, tmp_path):
    settings.REVOCATION_LOG = tmp_path / "revocations.jsonl"
    settings.MEDIA_ROOT = tmp_path / "media"


@pytest.fixture
def restore_backup(monkeypatch):
    """Return a function that restores over the test database, skipping the slow migrations."""
    monkeypatch.setattr(archive, "reset_schema", lambda migrations: None)
    monkeypatch.setattr(restore, "call_command", lambda *arguments, **options: None)

    def flush_and_restore(path, **options):
        call_command("flush", interactive=False, inhibit_post_migrate=True)
        return restore.restore_backup(path, **options)

    yield flush_and_restore
    restore.execute_sql(f"DROP TABLE IF EXISTS {restore.MARKER_TABLE}")


@pytest.fixture
def backup_path(site_fixture, tmp_path):
    for learner in (site_fixture.learner, site_fixture.other_learner):
        learner.create_session(site_fixture.activity, [(0, build_observation())])
    platform = Platform.objects.create(issuer="https://lms.example", embed_secret="old secret")
    ReadKey.objects.create(platform=platform, name="key", digest="digest")
    Endpoint.objects.create(platform=platform, url="https://lms.example/hook")
    site_fixture.admin.person.set_password("old password")
    site_fixture.admin.person.save()
    archive.write_backup(tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def get_usernames(queryset, lookup):
    return set(queryset.values_list(f"{lookup}__username", flat=True))


def sign_in_as_admin():
    client = Client()
    credentials = {"username": "admin", "password": "old password"}
    return client.post("/account/login/", credentials).status_code, client.get("/console/")


def test_repeated_restore_keeps_later_revocations(site_fixture, backup_path, restore_backup):
    admin = site_fixture.admin.person
    site_fixture.learner.request_api("delete", "me/data/")
    site_fixture.other_learner.request_api("delete", f"courses/{site_fixture.course.pk}/consent/")
    site_fixture.instructor.person.tokens.all().delete()
    site_fixture.instructor.enrolment.is_active = False
    site_fixture.instructor.enrolment.save()
    accounts.set_account_active(admin, site_fixture.other_instructor.person, False)
    accounts.set_site_role(admin, admin, "admin", is_granted=False)
    admin.set_password("new password")
    admin.save(update_fields=["password"])
    Platform.objects.all().delete()
    policy.update_policy(admin, site_fixture.course, totals_only=True)
    capture_consent.update_site_settings(admin, region="eu", mode="presence", retention_days=18)

    for _ in range(2):
        assert not restore_backup(backup_path).is_held
        assert get_usernames(Session.objects, "learner") == {"classmate"}
        assert not consent.get_active_consents().exists()
        assert not Session.objects.filter(ended_at=None).exists()
        assert site_fixture.instructor.get("me/export/").status_code == 401
        assert not site_fixture.course.enrolments.get(role="instructor").is_active
        assert not Person.objects.get(username="outsider").is_active
        admin.refresh_from_db()
        assert (admin.is_admin, admin.check_password("old password")) == (False, False)
        assert (ReadKey.objects.count(), Endpoint.objects.count()) == (0, 0)
        assert Platform.objects.get().embed_secret != "old secret"
        assert Course.objects.get(pk=site_fixture.course.pk).totals_only
        assert Site.objects.values_list("mode", "retention_days").get() == ("presence", 18)
        assert site_fixture.other_learner.get("me/export/").status_code == 200


def test_restore_keeps_later_misread_marks_and_their_removal(
    site_fixture, restore_backup, tmp_path
):
    learner = site_fixture.learner
    observations = [(seconds, build_observation()) for seconds in (0, 60, 120)]
    marked_session, unmarked_session = (
        learner.create_session(site_fixture.activity, observations) for _ in range(2)
    )
    minute_range = {"start_minute": 1, "end_minute": 2}
    learner.browser.post(f"/sessions/{unmarked_session.pk}/misread/", minute_range)
    assert unmarked_session.snapshots.filter(misread=True).count() == 1
    Session.objects.update(stale_from=None)
    archive.write_backup(tmp_path / "backup.zip")
    learner.browser.post(f"/sessions/{unmarked_session.pk}/misread/undo/")
    learner.browser.post(f"/sessions/{marked_session.pk}/misread/", minute_range)

    restore_backup(tmp_path / "backup.zip")
    misread_snapshots = Snapshot.objects.filter(misread=True)
    assert list(misread_snapshots.values_list("session", "seq")) == [(marked_session.pk, 1)]
    assert not Session.objects.filter(stale_from=None).exists()


def test_restore_omits_only_deleted_gradebooks_and_questions(
    site_fixture, restore_backup, tmp_path
):
    course, other_course = site_fixture.course, Course.objects.create(title="Other")
    gradebook = Gradebook.objects.create(course=course, work=[])
    gradebook.entries.create(learner=site_fixture.learner.person, marks=[])
    Gradebook.objects.create(course=other_course, work=[])
    deleted_question, kept_question = (course.questions.create(prompt="?") for _ in range(2))
    archive.write_backup(tmp_path / "backup.zip")
    site_fixture.instructor.request_api("delete", f"courses/{course.pk}/early-warning/")
    deleted_question.delete()

    restore_backup(tmp_path / "backup.zip")
    assert Gradebook.objects.get().course == other_course
    assert Question.objects.get() == kept_question
    Gradebook.objects.create(course=course, work=[])
    archive.write_backup(tmp_path / "second.zip")
    restore_backup(tmp_path / "second.zip")
    assert Gradebook.objects.count() == 2


def test_restore_keeps_data_from_after_an_erasure(
    site_fixture, backup_path, restore_backup, tmp_path
):
    site_fixture.learner.request_api("delete", "me/data/")
    restore_backup(backup_path)
    session = site_fixture.learner.create_session(site_fixture.activity, [])
    archive.write_backup(tmp_path / "second.zip")
    assert restore_backup(tmp_path / "second.zip").revocation_count == 0
    assert list(site_fixture.learner.person.sessions.all()) == [session]


def test_erasure_follows_the_person_and_not_a_reused_id(
    site_fixture, backup_path, restore_backup, tmp_path
):
    def create_learner(username, subject, person_id):
        user = UserClient(username, site_fixture.course, "learner", id=person_id)
        platform = Platform.objects.get()
        LinkedPerson.objects.create(platform=platform, subject=subject, person=user.person)
        user.create_session(site_fixture.activity, [])
        return user.person

    create_learner("lms-1", "ana", 1000)
    create_learner("lms-2", "ben", 1001)
    archive.write_backup(tmp_path / "second.zip")
    restore_backup(backup_path)
    erasure.erase_personal_data(create_learner("lms-3", "ben", 1000))
    restore_backup(tmp_path / "second.zip")
    assert get_usernames(Session.objects, "learner") == {"learner", "classmate", "lms-1"}


def test_restore_without_log_holds_site_until_reopened(
    site_fixture, backup_path, restore_backup, settings, tmp_path
):
    site_fixture.learner.request_api("delete", "me/data/")
    moved_log = settings.REVOCATION_LOG.rename(tmp_path / "moved.jsonl")
    for _ in range(2):
        assert restore_backup(backup_path).is_held
    assert (Token.objects.count(), ReadKey.objects.count()) == (0, 0)
    assert Platform.objects.get().embed_secret != "old secret"
    assert not Consent.objects.filter(withdrawn_at=None).exists()
    status, console_response = sign_in_as_admin()
    assert (status, console_response.status_code) == (503, 302)
    assert Client().get("/healthz").json()["code"] == "restore_hold"

    with pytest.raises(CommandError, match="matches 0 accounts"):
        call_command("reopen", "--erase", "classmate", "nobody")
    call_command("reopen", "--erase", "learner", "--close", "outsider")
    assert get_usernames(Session.objects, "learner") == {"classmate"}
    assert not Person.objects.get(username="outsider").is_active
    assert sign_in_as_admin()[1].status_code == 200

    assert not restore_backup(backup_path, log_path=moved_log).is_held
    assert site_fixture.other_learner.get("me/export/").status_code == 200


def test_restore_keeps_deletions_of_a_temporarily_shorter_retention(
    site_fixture, restore_backup, tmp_path
):
    site_fixture.learner.create_session(site_fixture.activity, [], timezone.now() - timedelta(30))
    archive.write_backup(tmp_path / "backup.zip")
    for retention_days in (18, 180):
        capture_consent.update_site_settings(
            site_fixture.admin.person, retention_days=retention_days
        )
    restore_backup(tmp_path / "backup.zip")
    assert (Session.objects.count(), Site.get_current().retention_days) == (0, 180)


def test_interrupted_restore_blocks_server_and_can_be_repeated(
    backup_path, restore_backup, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(replay, "apply_pending_revocations", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            restore_backup(backup_path)
    with pytest.raises(InputError, match="did not finish"):
        restore.require_finished_restore()
    restore.require_empty_database()
    restore_backup(backup_path)
    assert restore.MARKER_TABLE not in connection.introspection.table_names()


def test_media_files_are_restored_only_inside_media_root(db, restore_backup, settings, tmp_path):
    video_path = settings.MEDIA_ROOT / "lessons" / "a" / "source"
    video_path.parent.mkdir(parents=True)
    video_path.write_bytes(b"video")
    archive.write_backup(tmp_path / "backup.zip")
    settings.MEDIA_ROOT = tmp_path / "restored"
    restore_backup(tmp_path / "backup.zip")
    assert (settings.MEDIA_ROOT / "lessons" / "a" / "source").read_bytes() == b"video"
    with zipfile.ZipFile(tmp_path / "backup.zip", "a") as zip_file:
        zip_file.writestr("media/../outside", "")
    with pytest.raises(InputError, match="outside the media directory"):
        restore_backup(tmp_path / "backup.zip")


def test_log_omits_rollbacks_and_survives_partial_write(site_fixture, settings):
    with transaction.atomic():
        erasure.erase_personal_data(site_fixture.other_learner.person)
        transaction.set_rollback(True)
    settings.REVOCATION_LOG.write_text('{"id": "12')
    erasure.erase_personal_data(site_fixture.learner.person)
    [entry] = revocation_log.read_own_entries().values()
    assert entry.arguments["person"] == revocation_log.get_person_keys(site_fixture.learner.person)
    assert "learner" not in settings.REVOCATION_LOG.read_text()
    settings.REVOCATION_LOG.write_text(json.dumps({"other": "file"}))
    with pytest.raises(InputError, match="Line 1 of"):
        revocation_log.read_own_entries()
