import base64
import gzip
import hashlib
import tarfile

import pytest
from lms_fer_web import npm, runtime


@pytest.fixture
def archive_path(tmp_path):
    path = tmp_path / "release.tgz"
    with tarfile.open(path, "w:gz") as tar_file:
        for filename in ("dist/requested.js", "install.js"):
            tar_file.add(__file__, f"package/{filename}")
    return path


def test_extract_files_returns_only_requested_files(archive_path):
    checksum = base64.b64encode(hashlib.sha512(archive_path.read_bytes()).digest()).decode()
    extracted_files = npm.extract_files(archive_path, checksum, ["dist/requested.js"])
    assert list(extracted_files) == ["requested.js"]


def test_extract_files_rejects_archive_with_wrong_checksum(archive_path):
    with pytest.raises(npm.PackageError, match="SHA-512"):
        npm.extract_files(archive_path, runtime.SHA512, ["dist/requested.js"])


def test_install_replaces_earlier_release(tmp_path, monkeypatch):
    monkeypatch.setattr(npm, "fetch_package_files", lambda *arguments: {"ort.wasm": b"content"})
    (tmp_path / "onnxruntime-web-1.0.0").mkdir()
    runtime.install_runtime(tmp_path / runtime.NAME)
    assert [path.name for path in tmp_path.iterdir()] == [runtime.NAME]
    assert gzip.decompress((tmp_path / runtime.NAME / "ort.wasm.gz").read_bytes()) == b"content"


def test_install_without_npm_fails_before_writing_files(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(npm.PackageError, match="npm is needed"):
        runtime.install_runtime(tmp_path / "runtime")
    assert not any(tmp_path.iterdir())
