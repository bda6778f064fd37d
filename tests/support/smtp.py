"""An SMTP server on a free loopback port."""

import contextlib
import email
import email.policy
from collections import Counter

from aiosmtpd.controller import Controller

from tests.support.processes import find_free_port


class RecordingHandler:
    """An SMTP handler that answers RCPT for the addresses in `rejections` with their reply."""

    def __init__(self):
        self.rejections = {}
        self.messages = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.rejections:
            envelope.rcpt_tos.append(address)
        return self.rejections.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.SMTP))
        return "250 OK"

    def count_messages(self):
        return Counter(str(message["To"]) for message in self.messages)


@contextlib.contextmanager
def run_smtp_server():
    controller = Controller(RecordingHandler(), hostname="127.0.0.1", port=find_free_port())
    controller.start()
    try:
        yield controller
    finally:
        controller.stop()
