"""An event stream that stays open while the site accepts images.

A client uploads an image only while it has this stream, or just after it has read the policy. So a
change to device-only analysis reaches it before its next upload, with no request per snapshot.
The stream is served outside Django's thread pool, and reveals only what the consent notice states.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from django.db import Error, connection

from lms_fer.courses.models import AnalysisLocation, Site
from lms_fer.operations.server import connection_limits
from lms_fer.operations.server.asgi_handler import Send
from lms_fer.operations.server.request_body import Message, Receive

STREAM_PATH = "/api/v1/client/image-permission/"
POLL_INTERVAL_SECONDS = 0.1
QUERY_TIMEOUT_SECONDS = 2
HEARTBEAT_INTERVAL_SECONDS = 10
# Per process. Half of the connections are left for uploads; a refused client polls instead.
MAX_STREAM_COUNT = connection_limits.get_max_connection_count() // 2
STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # disables nginx's response buffering
]

type Application = Callable[[Message, Receive, Send], Awaitable[None]]


def query_accepts_images() -> bool:
    """Return True if the site accepts images; False if it does not, or if the query fails."""
    try:
        return not Site.objects.filter(analysis=AnalysisLocation.DEVICE).exists()
    except Error:
        connection.close()
        return False


async def wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


class ImagePermissionMiddleware:
    def __init__(self, application: Application) -> None:
        self.application = application
        self.executor = ThreadPoolExecutor(1)
        self.stream_count = 0
        self.poll_task: asyncio.Task[None] | None = None

    @property
    def is_polling(self) -> bool:
        """If True, a new stream needs no query. A burst of those could time out the poll's own."""
        return self.poll_task is not None and not self.poll_task.done()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        # The demo prefixes each path with a role.
        if scope["method"] != "GET" or not scope["path"].endswith(STREAM_PATH):
            return await self.application(scope, receive, send)
        self.stream_count += 1
        try:
            if self.stream_count <= MAX_STREAM_COUNT and (
                self.is_polling or await self.check_policy()
            ):
                await self.send_stream(receive, send)
            else:
                await send({"type": "http.response.start", "status": 204, "headers": []})
                await send({"type": "http.response.body", "body": b""})
        finally:
            self.stream_count -= 1

    async def check_policy(self) -> bool:
        """Return the result of `query_accepts_images`, or False after QUERY_TIMEOUT_SECONDS."""
        query = asyncio.get_running_loop().run_in_executor(self.executor, query_accepts_images)
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(query, QUERY_TIMEOUT_SECONDS)
        return False

    async def poll_policy(self) -> None:
        """Return when images are no longer accepted, or no stream is open. Streams share it."""
        while await self.check_policy() and self.stream_count:
            await asyncio.sleep(POLL_INTERVAL_SECONDS)

    async def send_stream(self, receive: Receive, send: Send) -> None:
        if self.poll_task is None or not self.is_polling:
            self.poll_task = asyncio.create_task(self.poll_policy())
        disconnect_task = asyncio.create_task(wait_for_disconnect(receive))
        tasks = [self.poll_task, disconnect_task]
        try:
            await send({"type": "http.response.start", "status": 200, "headers": STREAM_HEADERS})
            while not any(task.done() for task in tasks):
                await send({"type": "http.response.body", "body": b":\n\n", "more_body": True})
                await asyncio.wait(
                    tasks, timeout=HEARTBEAT_INTERVAL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
            if not disconnect_task.done():
                await send({"type": "http.response.body", "body": b""})
        finally:
            disconnect_task.cancel()
