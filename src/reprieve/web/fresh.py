"""A value that is dear to work out, and is renewed in the background."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

T = TypeVar("T")


class BackgroundCache(Generic[T]):
    """Holds one value. A request waits `patience` seconds for a new one, and then takes the last."""

    def __init__(self, patience: float, first: T | None = None) -> None:
        self._patience = patience
        self._last = first
        self._lock = threading.Lock()
        self._key: object = None
        self._work: Future[T] | None = None

    def get(self, key: object, compute: Callable[[], T]) -> tuple[T, bool]:
        """With whether it is up to date. `key` changes whenever the value may."""
        work, is_new, is_current = self._start(key, compute)
        wait([work], None if self._last is None else self._patience * is_new)
        if work.done() or self._last is None:
            return work.result(), is_current
        return self._last, False

    def wait_for(self, key: object, compute: Callable[[], T]) -> tuple[T, bool]:
        """As `get`, with no end to its patience."""
        work, _, is_current = self._start(key, compute)
        if not is_current:
            wait([work])
            work, _, _ = self._start(key, compute)  # whoever starts this one, it begins after the request did
        return work.result(), True

    def _start(self, key: object, compute: Callable[[], T]) -> tuple[Future[T], bool, bool]:
        """The latest work, whether it has only just begun, and whether it is for `key`."""
        with self._lock:
            work = self._work
            if work and not (work.done() and (key != self._key or work.exception())):
                return work, False, key == self._key
            self._key, self._work = key, Future()
            threading.Thread(target=self._compute, args=(compute, self._work), daemon=True).start()
            return self._work, True, True

    def _compute(self, compute: Callable[[], T], work: Future[T]) -> None:
        try:
            self._last = value = compute()
        except Exception as error:
            work.set_exception(error)
        else:
            work.set_result(value)
