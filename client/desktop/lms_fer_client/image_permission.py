"""Checks, before an image is uploaded, that the site still accepts images."""

import contextlib
import dataclasses
import math
import threading
import time

import requests

from lms_fer_client import clock
from lms_fer_client.api import ApiClient
from lms_fer_client.errors import CaptureError

HEARTBEAT_TIMEOUT_SECONDS = 25
MIN_RECONNECT_INTERVAL_SECONDS = 30


@dataclasses.dataclass
class Stream:
    connected_at: float = -math.inf  # monotonic
    heartbeat_at: float = -math.inf  # wall clock, which keeps running during a system suspend


class ImagePermission:
    """The server keeps a stream open while it accepts images, and closes it on a policy change.

    So a check needs a request only while the stream is down.
    """

    def __init__(self, api_client: ApiClient) -> None:
        self.api_client = api_client
        self.stream = Stream()

    @property
    def is_streaming(self) -> bool:
        return abs(clock.get_wall_time() - self.stream.heartbeat_at) < HEARTBEAT_TIMEOUT_SECONDS

    def check_policy(self) -> None:
        """Raise CaptureError unless an image may be uploaded now."""
        if self.is_streaming:
            return
        config = self.api_client.request_json("GET", "client/")
        if "analysis" not in config:
            raise CaptureError("unreachable")
        if config["analysis"] == "device":
            raise CaptureError("policy_changed")
        if time.monotonic() - self.stream.connected_at > MIN_RECONNECT_INTERVAL_SECONDS:
            self.stream = Stream(connected_at=time.monotonic())
            threading.Thread(target=self.read_stream, args=[self.stream], daemon=True).start()

    def close_stream(self) -> None:
        """Invalidate the stream. Its thread closes the connection at the next heartbeat."""
        self.stream = Stream()

    def read_stream(self, stream: Stream) -> None:
        with (
            contextlib.suppress(CaptureError, requests.RequestException),
            self.api_client.send_request(
                "GET", "client/image-permission/", stream=True
            ) as response,
        ):
            if response.headers.get("Content-Type", "").startswith("text/event-stream"):
                for _ in response.iter_content(chunk_size=None):
                    if stream is not self.stream:
                        break
                    stream.heartbeat_at = clock.get_wall_time()
        stream.heartbeat_at = -math.inf
