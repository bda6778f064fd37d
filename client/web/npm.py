"""Downloads files from an npm package, through npm and its configured registry."""

import base64
import hashlib
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

NPM_TIMEOUT_SECONDS = 600


class PackageError(RuntimeError):
    pass


def fetch_package_files(package: str, sha512: str, filenames: Iterable[str]) -> dict[str, bytes]:
    """Download `package` (NAME@VERSION); return the contents of `filenames`, keyed by base name."""
    npm_path = shutil.which("npm")
    if npm_path is None:
        raise PackageError(f"npm is needed to fetch {package}. Install Node.js, which includes it.")
    with tempfile.TemporaryDirectory() as download_directory:
        command = [
            npm_path,
            "pack",
            package,
            "--ignore-scripts",
            "--pack-destination",
            download_directory,
        ]
        try:
            subprocess.run(
                command, capture_output=True, text=True, check=True, timeout=NPM_TIMEOUT_SECONDS
            )
        except subprocess.SubprocessError as error:
            stderr = getattr(error, "stderr", "")
            raise PackageError(f"npm could not fetch {package}.\n{stderr or error}") from None
        return extract_files(next(Path(download_directory).glob("*.tgz")), sha512, filenames)


def extract_files(archive_path: Path, sha512: str, filenames: Iterable[str]) -> dict[str, bytes]:
    """Verify `archive_path` against base64 `sha512`; return `filenames`' contents by base name."""
    checksum = base64.b64encode(hashlib.sha512(archive_path.read_bytes()).digest()).decode()
    if checksum != sha512:
        raise PackageError(f"{archive_path.name} has the SHA-512 {checksum}; expected {sha512}.")
    member_names = {f"package/{name}" for name in filenames}
    with tarfile.open(archive_path) as tar_file:
        return {
            Path(member.name).name: file.read()
            for member in tar_file
            if member.name in member_names and (file := tar_file.extractfile(member))
        }
