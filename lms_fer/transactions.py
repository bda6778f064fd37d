"""Transactions whose locks are released even if their process is stopped, as by SIGSTOP."""

import contextlib
import ctypes
import signal
import sys
import time
from collections.abc import Iterator
from functools import cache

from django.db import connection, transaction

DEFAULT_IDLE_TIMEOUT_SECONDS = 5
# One timer each, because Linux does not repeat a timer whose signal has no handler.
RESUME_DELAYS_SECONDS = (1, 2, 4, 8, 16, 32)


class SignalEvent(ctypes.Structure):
    """Linux's `struct sigevent`. `notify` stays 0, which is SIGEV_SIGNAL."""

    _fields_ = [
        ("value", ctypes.c_void_p),
        ("signal_number", ctypes.c_int),
        ("notify", ctypes.c_int),
        ("padding", ctypes.c_byte * 52),
    ]


@cache
def load_timer_library() -> ctypes.CDLL:
    return ctypes.CDLL("librt.so.1", use_errno=True)


@contextlib.contextmanager
def schedule_resume(delay_seconds: int) -> Iterator[None]:
    """Have the kernel send this process SIGCONT if the block lasts `delay_seconds`."""
    library = load_timer_library()
    timer_id = ctypes.c_void_p()
    event = SignalEvent(signal_number=signal.SIGCONT)
    if library.timer_create(time.CLOCK_MONOTONIC, ctypes.byref(event), ctypes.byref(timer_id)):
        raise OSError(ctypes.get_errno(), "timer_create failed")
    try:
        # `struct itimerspec`: the interval and the expiry, each in seconds and nanoseconds.
        library.timer_settime(timer_id, 0, (ctypes.c_long * 4)(0, 0, delay_seconds, 0), None)
        yield
    finally:
        library.timer_delete(timer_id)


@contextlib.contextmanager
def short_transaction(idle_timeout_seconds: int = DEFAULT_IDLE_TIMEOUT_SECONDS) -> Iterator[None]:
    """`transaction.atomic` for background work that takes locks which uploads need.

    PostgreSQL rolls it back after `idle_timeout_seconds` without a query. SQLite has no server to
    do that, and only the holder can release its write lock, so on Linux the holder is resumed.
    """
    with contextlib.ExitStack() as exit_stack:
        if connection.vendor == "sqlite" and sys.platform == "linux":
            for delay_seconds in RESUME_DELAYS_SECONDS:
                exit_stack.enter_context(schedule_resume(delay_seconds))
        exit_stack.enter_context(transaction.atomic())
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(
                    "SET LOCAL idle_in_transaction_session_timeout = %s",
                    [idle_timeout_seconds * 1000],
                )
        yield
