"""The `lms-fer-client` command."""

import argparse
import os
import re
import signal
import sys
from pathlib import Path

from lms_fer_client.errors import CaptureError

SIGINT_EXIT_CODE = 130


def parse_source(text: str) -> int | Path:
    """Parse `text` as a camera index ("N" or "/dev/videoN"), otherwise as a video file path."""
    match = re.fullmatch(r"(?:/dev/video)?([0-9]{1,3})", text)
    return int(match[1]) if match else Path(text)


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected an integer of at least 1, got {text!r}")
    return int(text)


def parse_token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text.strip()):
        raise argparse.ArgumentTypeError("expected printable ASCII characters without spaces")
    return text.strip()


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "lms-fer-client", description="Capture for lms-fer in a lesson outside the browser."
    )
    parser.add_argument("--server", metavar="URL", help="your school's lms-fer")
    parser.add_argument("--token", type=parse_token, help="an API token, in place of pairing")
    parser.add_argument(
        "--activity", type=parse_positive_int, metavar="ID", help="start in this at once"
    )
    parser.add_argument(
        "--source",
        type=parse_source,
        metavar="CAMERA|VIDEO",
        help="a camera's number, or a video file",
    )
    parser.add_argument("--headless", action="store_true", help="open no window")
    parser.add_argument(
        "--count", type=parse_positive_int, metavar="N", help="exit once N snapshots were accepted"
    )
    options = parser.parse_args(arguments)
    if options.headless and not (options.server and options.activity):
        parser.error("--headless requires --server and --activity")
    if options.token and not options.server:
        parser.error("--token requires --server")
    has_display = sys.platform != "linux" or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    )
    if not (options.headless or has_display):
        parser.error("neither DISPLAY nor WAYLAND_DISPLAY is set; use --headless")
    return options


def main(arguments: list[str] | None = None) -> int:
    options = parse_arguments(arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Lazy imports keep --help fast, and let --headless run without Qt's system libraries.
    try:
        if options.headless:
            from lms_fer_client.headless import run_client
        else:
            from lms_fer_client.ui.main_window import run_client
    except ImportError as error:
        sys.exit(f"lms-fer-client: cannot import a required library: {error}")
    try:
        run_client(options)
    except CaptureError as error:
        sys.exit(f"lms-fer-client: {error}")
    except KeyboardInterrupt:
        return SIGINT_EXIT_CODE
    return 0
