import base64
import binascii
import contextlib
import zipfile

import pytest
from cryptography.exceptions import InvalidTag

from lms_fer.capture import encryption
from lms_fer.operations.backups import archive as backup_archive
from tests.support.face_images import FACE_JPEG
from tests.support.handwriting_samples import FORMULA_PNG
from tests.support.stored_data import read_backup_tables

# A backup opens its own transaction.
pytestmark = pytest.mark.django_db(transaction=True)

IMAGE_SIGNATURES = (b"\xff\xd8\xff\xe0", b"\x89PNG")


def decode_cell(cell):
    """Base64-decode `cell`, and decrypt the result if it is encrypted with the image key."""
    data = b""
    with contextlib.suppress(binascii.Error, ValueError, InvalidTag):
        data = base64.b64decode(str(cell), validate=True)
        data = encryption.decrypt_image(data)
    return data


def find_images(backup_path):
    """Return every image in any table or column of the backup at `backup_path`."""
    with zipfile.ZipFile(backup_path) as archive:
        contents = list(map(archive.read, archive.namelist()))
    for rows in read_backup_tables(backup_path).values():
        contents += [decode_cell(cell) for row in rows for cell in row.values()]
    return {data for data in contents if data.startswith(IMAGE_SIGNATURES)}


@pytest.fixture
def queued_images(site_fixture, session_id):
    question = site_fixture.course.questions.create(prompt="Write x + 4.")
    page_path = f"/api/v1/questions/{question.pk}/page/"
    assert site_fixture.learner.upload_snapshot(session_id, image=FACE_JPEG).status_code == 202
    assert (
        site_fixture.learner.api.generic("POST", page_path, FORMULA_PNG, "image/png").status_code
        == 202
    )
    return {FACE_JPEG, FORMULA_PNG}


def test_backup_with_queued_images_holds_no_image(queued_images, tmp_path):
    backup_archive.write_backup(tmp_path / "backup.zip")
    assert find_images(tmp_path / "backup.zip") == set()


def test_image_search_finds_both_images_when_no_table_is_excluded(
    queued_images, tmp_path, monkeypatch
):
    monkeypatch.setattr(backup_archive, "EXCLUDED_TABLES", set())
    backup_archive.write_backup(tmp_path / "backup.zip")
    assert find_images(tmp_path / "backup.zip") == queued_images
