import threading

import pytest

from reprieve.web.fresh import BackgroundCache
from tests.sandbox import wait_for


def test_a_slow_renewal_gives_the_last_value_and_a_fault_is_tried_again():
    fresh, may_end = BackgroundCache(0.01), threading.Event()
    with pytest.raises(ZeroDivisionError):
        fresh.get(1, lambda: 1 / 0)
    assert fresh.get(1, lambda: "first") == fresh.get(1, lambda: "unasked") == ("first", True)
    assert fresh.get(2, lambda: may_end.wait() and "second") == fresh.get(3, lambda: "third") == ("first", False)
    may_end.set()
    wait_for(lambda: fresh.get(3, lambda: "third") == ("third", True))


def test_who_waits_gets_a_value_that_was_begun_after_the_question():
    fresh, may_end = BackgroundCache(0.01, "first"), threading.Event()
    assert fresh.get(2, lambda: may_end.wait() and "second") == ("first", False)
    threading.Timer(0.05, may_end.set).start()
    assert fresh.wait_for(3, lambda: "third") == ("third", True)
