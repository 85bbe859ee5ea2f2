import threading

from reprieve.web.fresh import BackgroundCache
from tests.sandbox import wait_for


def test_a_slow_renewal_gives_the_last_value():
    fresh, may_end = BackgroundCache(0.01, "none"), threading.Event()
    wait_for(lambda: fresh.get(1, lambda: "first") == "first")
    assert fresh.get(1, lambda: "unasked") == "first"
    assert fresh.get(2, lambda: may_end.wait() and "second") == fresh.get(3, lambda: "third") == "first"
    may_end.set()
    wait_for(lambda: fresh.get(3, lambda: "third") == "third")
