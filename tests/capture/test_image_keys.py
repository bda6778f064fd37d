import contextlib
import hashlib
from datetime import timedelta
from pathlib import Path

import pytest
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from lms_fer import key_files
from lms_fer.capture import encryption
from lms_fer.capture.models import QueuedSnapshotImage, SiteImageKey
from lms_fer.capture.services import backpressure, image_keys, worker
from lms_fer.handwriting.models import QueuedAnswerImage
from lms_fer.handwriting.services import worker as handwriting_worker
from lms_fer.operations.backups import archive
from lms_fer.operations.jobs.registry import JOBS
from lms_fer.privacy.services import retention
from tests.support.handwriting_samples import FORMULA_PNG
from tests.support.stored_data import read_backup_tables


@pytest.fixture(autouse=True)
def data_directory(settings, tmp_path, monkeypatch):
    settings.DATA_DIR = tmp_path
    settings.IMAGE_KEY_DIR = tmp_path / "image-keys"
    (tmp_path / "image.key").write_text(settings.IMAGE_KEY)
    monkeypatch.setattr(backpressure, "has_site_key", backpressure.has_site_key.__wrapped__)
    return tmp_path


def get_statuses(learner, session_id):
    return [row["status"] for row in learner.get_timeline(session_id)]


def get_ciphertexts(model=QueuedSnapshotImage):
    return list(map(bytes, model.objects.order_by("pk").values_list("sealed", flat=True)))


def read_database_files():
    """Return the bytes of SQLite's WAL, or of PostgreSQL's TOAST file."""
    if connection.vendor == "sqlite":
        database_path = connection.settings_dict["NAME"]
        return Path(f"{database_path}-wal").read_bytes()
    with connection.cursor() as cursor:
        cursor.execute("CHECKPOINT")
        cursor.execute(
            "SELECT pg_read_binary_file(pg_relation_filepath(reltoastrelid)) FROM pg_class "
            "WHERE relname = 'capture_waitingimage'"
        )
        return bytes(cursor.fetchone()[0])


def is_recoverable(ciphertext, data_directory):
    """Try each file in `data_directory` as a passphrase, and its 32-byte blocks as keys."""
    payload = ciphertext
    if ciphertext.startswith(encryption.HEADER_MAGIC):
        payload = ciphertext[encryption.HEADER_BYTES :]
    for path in filter(Path.is_file, data_directory.rglob("*")):
        content = path.read_bytes()
        keys = {content[offset : offset + 32] for offset in range(0, len(content) - 31, 32)}
        for key in {hashlib.sha256(content.strip()).digest(), *keys}:
            with contextlib.suppress(InvalidTag):
                return bool(AESGCM(key).decrypt(payload[:12], payload[12:], None))
    return False


@pytest.fixture
def retire_keys(monkeypatch):
    """A function that runs the key job as if the key files were RETIREMENT_SECONDS old."""
    job = JOBS["image-keys"]
    assert key_files.RETIREMENT_SECONDS + 2 * job.interval_seconds < 15 * 60

    def run_job():
        with monkeypatch.context() as patch:
            patch.setattr(key_files, "RETIREMENT_SECONDS", 0)
            job.function()

    return run_job


@pytest.mark.django_db(transaction=True)
def test_analyzed_images_are_unrecoverable_while_a_stuck_image_stays_readable(
    site_fixture, session_id, data_directory, retire_keys
):
    learner = site_fixture.learner
    if connection.vendor == "sqlite":  # so that no checkpoint restarts the WAL during the test
        connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
    for seq in range(3):
        learner.upload_snapshot(session_id, seq)
    question = site_fixture.course.questions.create(prompt="Write x + 4.")
    learner.api.generic("POST", f"/api/v1/questions/{question.pk}/page/", FORMULA_PNG, "image/png")
    stuck_ciphertext, *ciphertexts = get_ciphertexts() + get_ciphertexts(QueuedAnswerImage)
    assert [is_recoverable(ciphertext, data_directory) for ciphertext in ciphertexts] == [True] * 3

    stuck_image = QueuedSnapshotImage.objects.filter(snapshot__seq=0)
    stuck_image.update(leased_until=timezone.now() + timedelta(hours=1))
    worker.process_snapshot_queue()
    handwriting_worker.process_answer_queue()
    assert ciphertexts[0][:100] in read_database_files()
    assert not any(is_recoverable(ciphertext, data_directory) for ciphertext in ciphertexts)

    retire_keys()
    stuck_image.update(leased_until=timezone.now())
    worker.process_snapshot_queue()
    assert get_statuses(learner, session_id) == ["ok"] * 3
    assert not is_recoverable(stuck_ciphertext, data_directory)
    retire_keys()
    assert [path.name for path in (data_directory / "image-keys").iterdir()] == ["id"]


def test_job_destroys_key_of_erased_image_once_its_file_is_retired(
    site_fixture, session_id, data_directory, retire_keys
):
    site_fixture.learner.upload_snapshot(session_id)
    [ciphertext] = get_ciphertexts()
    site_fixture.learner.request_api("delete", "me/data/")
    image_keys.destroy_unused_keys()
    assert is_recoverable(ciphertext, data_directory)  # like an upload that has not committed yet
    retire_keys()
    assert not is_recoverable(ciphertext, data_directory)
    assert encryption.decrypt_image(encryption.encrypt_image(b"next")) == b"next"


def test_static_key_is_destroyed_after_its_last_image_is_analyzed(
    site_fixture, session_id, data_directory, retire_keys, settings
):
    settings.IMAGE_KEY_DIR = None
    site_fixture.learner.upload_snapshot(session_id)
    [ciphertext] = get_ciphertexts()
    settings.IMAGE_KEY_DIR = data_directory / "image-keys"
    image_keys.require_site_key()
    retire_keys()
    assert is_recoverable(ciphertext, data_directory)
    worker.process_snapshot_queue()
    retire_keys()
    assert get_statuses(site_fixture.learner, session_id) == ["ok"]
    assert not is_recoverable(ciphertext, data_directory)


def test_upload_returns_503_if_its_key_cannot_be_stored(site_fixture, session_id, monkeypatch):
    def fail_with_full_disk(directory):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(key_files, "create_key_file", fail_with_full_disk)
    assert site_fixture.learner.upload_snapshot(session_id).status_code == 503
    monkeypatch.undo()
    assert site_fixture.learner.upload_snapshot(session_id).status_code == 202
    assert QueuedSnapshotImage.objects.count() == 1


@pytest.mark.parametrize("is_registered", [True, False])
def test_lost_key_is_refused_until_reset(
    site_fixture, session_id, settings, data_directory, is_registered
):
    learner = site_fixture.learner
    learner.upload_snapshot(session_id, 0)
    if is_registered:
        image_keys.require_site_key()
    settings.IMAGE_KEY_DIR = data_directory / "new"
    with pytest.raises(image_keys.WrongKeyError, match="reset-image-key"):
        image_keys.require_site_key()
    with pytest.raises(CommandError, match="--discard-queued"):
        call_command("reset-image-key")
    call_command("reset-image-key", "--discard-queued")
    image_keys.require_site_key()
    learner.upload_snapshot(session_id, 1)
    retention.apply_retention()
    worker.process_snapshot_queue()
    assert get_statuses(learner, session_id) == ["failed", "ok"]

    settings.IMAGE_KEY_DIR = data_directory / "image-keys"  # a server that was left running
    assert learner.upload_snapshot(session_id, 2).json()["code"] == "wrong_image_key"


@pytest.mark.django_db(transaction=True)
def test_backup_omits_key_fingerprint_so_that_any_machine_can_restore_it(tmp_path):
    image_keys.require_site_key()
    archive.write_backup(tmp_path / "backup.zip")
    assert SiteImageKey._meta.db_table not in read_backup_tables(tmp_path / "backup.zip")
