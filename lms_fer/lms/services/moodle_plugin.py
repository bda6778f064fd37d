import zipfile
from pathlib import Path
from typing import BinaryIO

import lms_fer_moodle

PLUGIN_DIRECTORY = Path(lms_fer_moodle.__file__).parent / "lmsfer"
ARCHIVE_FILENAME = "local_lmsfer.zip"


def write_plugin_archive(file: BinaryIO) -> None:
    """Write the plugin to `file` as a ZIP archive for Moodle's "Install plugins" page."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in [PLUGIN_DIRECTORY, *sorted(PLUGIN_DIRECTORY.rglob("*"))]:
            archive.write(path, path.relative_to(PLUGIN_DIRECTORY.parent))
