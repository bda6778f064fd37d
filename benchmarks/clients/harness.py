"""Shared setup for the client benchmarks: a demo server and a learner's page in Chromium."""

import argparse
import base64
import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from tests.support.browser import open_activity
from tests.support.processes import DemoServer, find_executable

# Loads the on-device model, and exposes the camera panel's modules as globals.
SETUP_SCRIPT = """async () => {
  const { capture } = await import('/static/capture/panel.js');
  const { Frame } = await import('/static/capture/frame.js');
  const config = await capture.api.get('client/');
  await capture.analysis.prepare(capture.api, config, new AbortController().signal, () => {});
  window.decodeImage = (base64) => createImageBitmap(new Blob([Uint8Array.fromBase64(base64)]));
  window.createFrame = (image) => new Frame(image, image.width, image.height);
  window.analysis = capture.analysis;
}"""


def parse_data_directory(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, required=True, help="directory of london.parquet and intel.parquet"
    )
    return parser.parse_args().data


def encode_base64(image: bytes) -> str:
    return base64.b64encode(image).decode()


@contextlib.contextmanager
def start_demo() -> Iterator[DemoServer]:
    """Yield a demo server with on-device analysis and a capture interval of 1 second."""
    with tempfile.TemporaryDirectory() as temp_directory, contextlib.ExitStack() as exit_stack:
        os.environ.update(XDG_CONFIG_HOME=temp_directory, XDG_CACHE_HOME=temp_directory)
        demo = DemoServer(Path(temp_directory), exit_stack)
        demo.request_api("admin", "PATCH", "policy/", json={"interval_seconds": 1})
        demo.set_policy("device")
        yield demo


@contextlib.contextmanager
def open_learner_page(demo: DemoServer, *chromium_flags: str) -> Iterator[Page]:
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_executable("chromium"), args=chromium_flags
        )
        # face-api runs on the main thread, where the content security policy blocks WebAssembly.
        yield open_activity(browser.new_context(permissions=["camera"], bypass_csp=True), demo)
