"""The check that every process uses the site's image keys, and the destruction of unused keys."""

import logging
import os
import secrets
import time
from collections.abc import Iterator

from django.apps import apps
from django.conf import settings
from django.db import OperationalError, ProgrammingError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from lms_fer import key_files
from lms_fer.capture import encryption
from lms_fer.capture.models import (
    MAX_QUEUE_AGE,
    EncryptedImage,
    EncryptedImageQuerySet,
    SiteImageKey,
)
from lms_fer.exceptions import RequestError
from lms_fer_ml.errors import InputError

DATABASE_RETRY_SECONDS = 2

logger = logging.getLogger(__name__)


class WrongKeyError(InputError):
    def __init__(self) -> None:
        key_source = settings.IMAGE_KEY_DIR or "LMS_FER_IMAGE_KEY"
        super().__init__(
            f"This process has the wrong image key ({key_source}): the site's other processes "
            "could not read its images, nor it theirs.\n"
            "- To join the site, set LMS_FER_IMAGE_KEY_DIR to the directory that the others use "
            "(by default image-keys in their data directory), on shared storage. If they use "
            "LMS_FER_IMAGE_KEY instead, set it to the same value.\n"
            "- If the site's key is lost or should change, stop every server and worker, and run "
            "`lms-fer reset-image-key` with this configuration."
        )


def encrypt_upload(image: bytes) -> bytes:
    """Return `image` encrypted, or raise a 503 error if its key cannot be stored."""
    try:
        return encryption.encrypt_image(image)
    except OSError as error:
        logger.error("Cannot write to %s: %s", settings.IMAGE_KEY_DIR, error)
        raise RequestError(503, "unavailable", "The image key cannot be stored.", 30) from error


def get_image_queues() -> Iterator[EncryptedImageQuerySet]:
    for model in apps.get_models():
        if issubclass(model, EncryptedImage):
            yield EncryptedImageQuerySet(model)


def get_unreadable_images() -> list[QuerySet]:
    """Return each queue's images under a key that this process does not have."""
    key_ids = encryption.get_readable_key_ids()
    return [images.exclude(key_id__in=key_ids) for images in get_image_queues()]


def is_site_key() -> bool:
    """Return False if the site has registered another key than this process's."""
    return not SiteImageKey.objects.exclude(key_id=encryption.get_key_id()).exists()


def require_site_key() -> None:
    """Register this process's key if the site has none. Raise WrongKeyError if it has another."""
    if not SiteImageKey.objects.exists():
        # An earlier version registered no key, so its queued images are the only evidence.
        queues = list(get_image_queues())
        key_ids = encryption.get_readable_key_ids()
        if any(images.exists() for images in queues) and not any(
            images.filter(key_id__in=key_ids).exists() for images in queues
        ):
            raise WrongKeyError
        SiteImageKey.objects.get_or_create(pk=1, defaults={"key_id": encryption.get_key_id()})
    if not is_site_key():
        raise WrongKeyError
    if not settings.IMAGE_KEY_DIR:
        logger.warning(
            "LMS_FER_IMAGE_KEY is never destroyed, so with it deleted images can be recovered from "
            "the database's files. Set LMS_FER_IMAGE_KEY_DIR to a directory that all processes "
            "share, and run `lms-fer reset-image-key`."
        )


def wait_for_site_key() -> None:
    """Call `require_site_key` once the database is reachable and a server has migrated it."""
    while True:
        try:
            return require_site_key()
        except (OperationalError, ProgrammingError) as error:
            logger.warning("Waiting for the database and its migrations: %s", error)
            connection.close()
            time.sleep(DATABASE_RETRY_SECONDS)


@transaction.atomic
def reset_site_key() -> None:
    """Register this process's key, and expire the images that it cannot read."""
    SiteImageKey.objects.update_or_create(pk=1, defaults={"key_id": encryption.get_key_id()})
    for images in get_unreadable_images():
        images.update(leased_until=timezone.now() - MAX_QUEUE_AGE)


def destroy_unused_keys() -> None:
    """Destroy every key that no queued image needs, such as those of erased images."""
    if not settings.IMAGE_KEY_DIR:
        return
    # The files are listed first, so the query sees every row that references one of them.
    if retired_paths := key_files.list_retired_files(settings.IMAGE_KEY_DIR):
        used_references = {
            reference for images in get_image_queues() for reference in images.get_key_references()
        }
        for path in retired_paths:
            key_files.retire_key_file(path, used_references)
    destroy_static_key()


def destroy_static_key() -> None:
    """Overwrite the generated image.key once no image that an earlier version queued needs it."""
    path = settings.DATA_DIR / "image.key"
    key_id = encryption.get_static_key_id()
    if (
        path.exists()
        and path.read_text().strip() == settings.IMAGE_KEY
        and os.access(path, os.W_OK)
        and not any(images.filter(key_id=key_id).exists() for images in get_image_queues())
    ):
        with path.open("r+") as file:
            file.write(secrets.token_urlsafe(len(settings.IMAGE_KEY)))
