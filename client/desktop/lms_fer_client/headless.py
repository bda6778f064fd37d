"""Capture without a window. Status messages are written to standard error."""

import sys
import threading
from argparse import Namespace

from lms_fer_client import pairing, saved_sessions
from lms_fer_client.api import ApiClient
from lms_fer_client.capture import CaptureThread
from lms_fer_client.errors import ERROR_MESSAGES, CaptureError
from lms_fer_client.upload_queue import UploadQueue

POLL_INTERVAL_SECONDS = 0.1
SHUTDOWN_TIMEOUT_SECONDS = 5


def print_message(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_client(options: Namespace) -> None:
    api_client = ApiClient(options.server, options.token)
    api_client.token = api_client.token or pairing.load_token(api_client)
    if not api_client.token:
        pair_device(api_client)
    upload_queue = UploadQueue(api_client)
    saved_sessions.restore_session_ends(upload_queue)
    capture_thread = CaptureThread(upload_queue, options.activity, options.source, options.count)
    capture_thread.start()
    try:
        monitor_capture(capture_thread)
    finally:
        capture_thread.stop()
        capture_thread.join(SHUTDOWN_TIMEOUT_SECONDS)
        upload_queue.wait_until_empty(SHUTDOWN_TIMEOUT_SECONDS)
        saved_sessions.save_session_ends(upload_queue)
        if capture_thread.error_code == "signed_out":
            pairing.delete_token(api_client)
        if capture_thread.has_started_session:
            print_summary(upload_queue)


def print_summary(upload_queue: UploadQueue) -> None:
    accepted_count = upload_queue.accepted_count
    unsent_count = upload_queue.dropped_count + upload_queue.count_pending_snapshots()
    print_message(f"Snapshots accepted: {accepted_count}. Not sent, and so a gap: {unsent_count}.")


def pair_device(api_client: ApiClient) -> None:
    pairing_request = pairing.start_pairing(api_client)
    print_message(f"Open {pairing_request.url} and type the code {pairing_request.code}")
    token = pairing.poll_for_token(api_client, pairing_request, threading.Event())
    if token and not pairing.save_token(api_client, token):
        print_message(ERROR_MESSAGES["no_keyring"])


def monitor_capture(capture_thread: CaptureThread) -> None:
    """Print `capture_thread`'s messages until its `max_snapshots` are accepted or its video ends.

    Raise CaptureError if `capture_thread` fails permanently, or before its first session.
    """
    previous_messages: list[str] = []
    max_snapshots = capture_thread.max_snapshots
    while max_snapshots is None or capture_thread.upload_queue.accepted_count < max_snapshots:
        capture_thread.join(POLL_INTERVAL_SECONDS)
        error_code = capture_thread.error_code
        has_exited = not capture_thread.is_alive()
        if error_code == "video_ended":
            return
        # An error before the first session is more likely an invalid argument than an outage.
        if error_code and (has_exited or not capture_thread.has_started_session):
            raise CaptureError(error_code)
        messages = ["Capturing."] if capture_thread.state == "capturing" else []
        messages += capture_thread.get_messages()
        for message in messages:
            if message not in previous_messages and capture_thread.state != "off":
                print_message(message)
        previous_messages = messages
