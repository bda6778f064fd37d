"""Installs onnxruntime-web in this package, so that it is served from the site's origin."""

import gzip
import json
import shutil
from collections.abc import MutableMapping
from pathlib import Path

from . import npm  # relative, since the build backend imports this module before it is installed

PACKAGE = "onnxruntime-web"
LOCK_FILE = Path(__file__).with_name("package-lock.json")
LOCK_ENTRY = json.loads(LOCK_FILE.read_bytes())["packages"][f"node_modules/{PACKAGE}"]
VERSION = LOCK_ENTRY["version"]
SHA512 = LOCK_ENTRY["integrity"].removeprefix("sha512-")
FILENAMES = ("dist/ort.wasm.bundle.min.mjs", "dist/ort-wasm-simd-threaded.wasm")
NAME = f"{PACKAGE}-{VERSION}"
DIRECTORY = Path(__file__).with_name("vendor") / NAME


def install_runtime(directory: Path = DIRECTORY) -> None:
    """Download the onnxruntime-web version in LOCK_FILE to `directory`; delete other versions."""
    file_contents = npm.fetch_package_files(f"{PACKAGE}@{VERSION}", SHA512, FILENAMES)
    temporary_directory = directory.with_name(f"{PACKAGE}-partial")
    for outdated_directory in directory.parent.glob(f"{PACKAGE}-*"):
        shutil.rmtree(outdated_directory)
    temporary_directory.mkdir(parents=True)
    for filename, content in file_contents.items():
        (temporary_directory / filename).write_bytes(content)
        (temporary_directory / f"{filename}.gz").write_bytes(
            gzip.compress(content, compresslevel=6)
        )
    temporary_directory.rename(directory)


def set_worker_csp_header(headers: MutableMapping[str, str], path: str, url: str) -> None:
    """Add a same-origin Content-Security-Policy to `headers` if `url` is analysis-worker.js."""
    # A worker uses the policy of its own script's response, not the policy of its page.
    if url.endswith("/capture/analysis-worker.js"):
        headers["Content-Security-Policy"] = "default-src 'self' 'wasm-unsafe-eval'"
