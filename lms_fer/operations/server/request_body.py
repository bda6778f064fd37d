"""Receives a request body completely, or not at all, in bounded memory."""

import asyncio
import contextlib
import io
import os
import tempfile
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from typing import IO, Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from django.conf import settings

from lms_fer.exceptions import RequestError
from lms_fer_ml.images import MAX_IMAGE_BYTES

MAX_SMALL_BODY_BYTES = 128 * 1024  # held in memory, and accepted without authentication
MAX_BODY_BYTES = MAX_IMAGE_BYTES
MAX_LARGE_BODIES_PER_USER = 4
# A body may take READ_TIMEOUT_SECONDS, plus one second per MIN_BYTES_PER_SECOND received.
READ_TIMEOUT_SECONDS = 60
MIN_BYTES_PER_SECOND = 16 * 1024
DRAIN_TIMEOUT_SECONDS = 10

type Message = dict[str, Any]
type Receive = Callable[[], Awaitable[Message]]


class BodyTooLargeError(RequestError):
    def __init__(self, max_bytes: int, condition: str = "") -> None:
        detail = f"The body is over the limit of {max_bytes:,} bytes{condition}."
        super().__init__(413, "body_too_large", detail)


class BodyCutOffError(RequestError):
    def __init__(self, byte_count: int) -> None:
        super().__init__(400, "body_cut_off", f"The body was cut off after {byte_count} bytes.")


class RejectedBody(io.RawIOBase):
    """Raises `error` when read, so that a view's own checks run first and it reads no part."""

    def __init__(self, error: RequestError) -> None:
        self.error = error

    def read(self, size: int = -1) -> bytes:
        raise self.error


class EncryptedSpool:
    """An unlinked temporary file. Its key is only in memory, since a body may be an image."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.cipher = Cipher(algorithms.AES(os.urandom(32)), modes.CTR(bytes(16)))
        self.encryptor = self.cipher.encryptor()

    def write(self, data: bytes) -> None:
        self.file.write(self.encryptor.update(data))

    def getvalue(self) -> bytes:
        self.file.seek(0)
        return self.cipher.decryptor().update(self.file.read())


class SpoolPool:
    """Limits the large bodies of each user. Users share no limit, so none can block another."""

    def __init__(self) -> None:
        self.body_counts: Counter[int] = Counter()

    @contextlib.contextmanager
    def open_spool(self, user_id: int) -> Iterator[EncryptedSpool]:
        if self.body_counts[user_id] >= MAX_LARGE_BODIES_PER_USER:
            detail = f"This user has {MAX_LARGE_BODIES_PER_USER} large uploads in progress."
            raise RequestError(429, "too_many_uploads", detail, retry_after=10)
        self.body_counts[user_id] += 1
        try:
            # Not the system's temporary directory, which is often in memory.
            with tempfile.TemporaryFile(dir=settings.DATA_DIR) as file:
                yield EncryptedSpool(file)
        finally:
            self.body_counts -= Counter([user_id])


class BodyReader:
    def __init__(self, scope: Message, receive: Receive) -> None:
        headers = dict(scope["headers"])
        self.receive = receive
        self.declared_length = (
            int(headers[b"content-length"])
            if b"content-length" in headers and b"transfer-encoding" not in headers
            else None
        )
        self.byte_count = 0
        self.is_complete = False
        self.started_at = asyncio.get_running_loop().time()
        self.buffer: io.BytesIO | EncryptedSpool = io.BytesIO()

    @property
    def min_length(self) -> int:
        """The body's length if it is declared or complete, otherwise a lower bound."""
        return max(self.declared_length or 0, self.byte_count)

    async def read_up_to(self, max_bytes: int) -> bool:
        """Append to `buffer`. Return True at the end, or False if the body exceeds `max_bytes`."""
        while self.min_length <= max_bytes and not self.is_complete:
            self.buffer.write(await self.read_chunk())
        return self.min_length <= max_bytes

    async def read_chunk(self) -> bytes:
        timeout_seconds = READ_TIMEOUT_SECONDS + self.byte_count / MIN_BYTES_PER_SECOND
        try:
            async with asyncio.timeout_at(self.started_at + timeout_seconds):
                message = await self.receive()
        except TimeoutError:
            detail = f"The body did not arrive within {timeout_seconds:.0f} seconds."
            raise RequestError(408, "too_slow", detail) from None
        chunk = message.get("body", b"")
        self.byte_count += len(chunk)
        self.is_complete = not message.get("more_body")
        is_disconnected = message.get("type") == "http.disconnect"
        if is_disconnected or (self.is_complete and self.byte_count < self.min_length):
            raise BodyCutOffError(self.byte_count)
        return chunk

    def move_to_spool(self, spool: EncryptedSpool) -> None:
        spool.write(self.buffer.getvalue())
        self.buffer = spool

    async def drain(self) -> None:
        """Discard the rest. Closing with unread data resets the connection, losing the response."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_TIMEOUT_SECONDS):
                while (await self.receive()).get("more_body"):
                    pass

    async def wait_for_disconnect(self) -> None:
        while (await self.receive()).get("type") != "http.disconnect":
            pass
