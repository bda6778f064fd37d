import threading

import pytest

from tests.support.waiting import POLL_INTERVAL_SECONDS, wait_until


def test_wait_until_returns_first_truthy_result():
    results = iter([None, [], "ready", "later"])
    delays_seconds = []
    assert wait_until(lambda: next(results), sleep=delays_seconds.append) == "ready"
    assert delays_seconds == [POLL_INTERVAL_SECONDS] * 2


def test_timeout_error_quotes_lambda_source():
    rows = []
    with pytest.raises(TimeoutError, match=r"len\(rows\) > 2"):
        wait_until(lambda: len(rows) > 2, timeout=0)


def test_timeout_error_names_method_and_last_result():
    with pytest.raises(TimeoutError, match=r"`Event\.is_set` still returned False after 0 s"):
        wait_until(threading.Event().is_set, timeout=0)
