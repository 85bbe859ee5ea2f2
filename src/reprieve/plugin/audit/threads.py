"""A failed assertion in another thread, which pytest only warns of. It must not make a mark stale."""

import threading
from collections.abc import Generator

import pytest


class ThreadAssertions:
    """Fails the running test with the first of them."""

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None]:
        errors, earlier, former_hook = [], set(threading.enumerate()), threading.excepthook

        def hear(event: threading.ExceptHookArgs) -> None:
            if isinstance(event.exc_value, AssertionError) and event.thread not in earlier:
                errors.append(event.exc_value)
            former_hook(event)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(threading, "excepthook", hear)
            yield
        if errors:
            raise errors[0]
