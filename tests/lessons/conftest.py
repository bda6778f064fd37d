import pytest

from tests.support import lesson_media


@pytest.fixture(autouse=True)
def media_root(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "media"
    return settings.MEDIA_ROOT


@pytest.fixture
def upload(site_fixture, django_capture_on_commit_callbacks):
    """A function that uploads a file to the fixture's activity as its instructor."""

    def upload_as_instructor(kind, name, data, **fields):
        with django_capture_on_commit_callbacks(execute=True):
            return lesson_media.upload_file(
                site_fixture.instructor, site_fixture.activity, kind, name, data, **fields
            )

    return upload_as_instructor
