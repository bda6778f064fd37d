"""Polling for a condition that another thread or process makes true."""

import inspect
import time

DEFAULT_TIMEOUT_SECONDS = 90
POLL_INTERVAL_SECONDS = 0.1


def wait_until(predicate, timeout=DEFAULT_TIMEOUT_SECONDS, *, sleep=time.sleep):
    """Return the first truthy result of `predicate`, or raise TimeoutError after `timeout` seconds.

    A caller that owns an event loop passes a `sleep` function that runs the loop between polls.
    """
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        if time.monotonic() >= deadline:
            predicate_description = describe_predicate(predicate)
            raise TimeoutError(
                f"{predicate_description} still returned {result!r} after {timeout} s"
            )
        sleep(POLL_INTERVAL_SECONDS)
    return result


def describe_predicate(predicate):
    """Return the source of a lambda, or the qualified name of any other callable."""
    name = getattr(predicate, "__qualname__", repr(predicate))
    if name.endswith("<lambda>"):
        name = " ".join(inspect.getsource(predicate).split())
    return f"`{name}`"
