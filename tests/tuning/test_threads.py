import threading

import pytest

from workbench.tuning.threads import Cancelled, detach, never, result_of, spawn


def test_an_error_reaches_the_future_or_else_the_log(caplog):
    with pytest.raises(ZeroDivisionError):
        result_of(spawn("asked", lambda: 1 / 0), never)
    assert caplog.text == ""
    detach("unasked", lambda: 1 / 0).result()
    assert "'unasked' failed" in caplog.text
    assert "ZeroDivisionError" in caplog.text


def test_a_wait_ends_when_the_caller_loses_interest():
    go = threading.Event()
    future = spawn("slow", go.wait)
    with pytest.raises(Cancelled):
        result_of(future, lambda: True)
    go.set()
    assert result_of(future, never) is True
