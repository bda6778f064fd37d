"""Holds one `client/image-permission/` stream open per learner, as the clients do."""

import asyncio
import contextlib
import itertools

import aiohttp

STREAM_PATH = "/api/v1/client/image-permission/"
CONNECT_BATCH_SIZE = 50


class PermissionStreams:
    def __init__(self, server_url):
        self.server_url = server_url
        self.connected_tokens = set()

    async def open_stream(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        response = await self.http_session.get(STREAM_PATH, headers=headers)
        response.raise_for_status()
        if response.status == 200:
            self.connected_tokens.add(token)
            self.reader_tasks.append(asyncio.create_task(self.read_stream(token, response)))

    async def read_stream(self, token, response):
        try:
            async for _ in response.content.iter_any():
                pass
        finally:
            self.connected_tokens.remove(token)
            response.close()

    @contextlib.asynccontextmanager
    async def hold_open(self, tokens):
        """Request a stream for each of `tokens`. One that is refused or ends is not reopened."""
        self.reader_tasks = []
        async with aiohttp.ClientSession(
            self.server_url,
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            timeout=aiohttp.ClientTimeout(total=None, sock_read=60),
        ) as self.http_session:
            try:
                for token_batch in itertools.batched(tokens, CONNECT_BATCH_SIZE, strict=False):
                    await asyncio.gather(*map(self.open_stream, token_batch))
                yield
            finally:
                for task in self.reader_tasks:
                    task.cancel()
