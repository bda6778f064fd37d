"""The files of MEDIA_ROOT in a backup."""

import contextlib
import shutil
import zipfile
from pathlib import Path

from django.conf import settings

from lms_fer_ml.errors import InputError

ARCHIVE_PREFIX = "media/"


def write_media_files(archive: zipfile.ZipFile) -> None:
    media_root = Path(settings.MEDIA_ROOT)
    for directory, _, file_names in media_root.walk():
        for path in map(directory.joinpath, file_names):
            name = ARCHIVE_PREFIX + path.relative_to(media_root).as_posix()
            # An instructor may delete a file during the backup. Media is already compressed.
            with contextlib.suppress(FileNotFoundError):
                archive.write(path, name, zipfile.ZIP_STORED)


def extract_media_files(archive: zipfile.ZipFile) -> None:
    media_root = Path(settings.MEDIA_ROOT).resolve()
    for name in archive.namelist():
        if name.startswith(ARCHIVE_PREFIX) and not name.endswith("/"):
            path = (media_root / name.removeprefix(ARCHIVE_PREFIX)).resolve()
            if not path.is_relative_to(media_root):
                raise InputError(f"The backup's entry {name!r} is outside the media directory.")
            path.parent.mkdir(parents=True, exist_ok=True)
            # A corrupt entry must not overwrite an intact file.
            temporary_path = path.with_name(f"{path.name}.restoring")
            with archive.open(name) as source_file, temporary_path.open("wb") as target_file:
                shutil.copyfileobj(source_file, target_file)
            temporary_path.replace(path)
