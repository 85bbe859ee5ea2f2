"""A value that another service has to be asked for, and that is renewed in the background."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class BackgroundCache(Generic[T]):
    """Holds one value. The request that asks for a new one waits `patience` seconds, and then takes the last."""

    def __init__(self, patience: float, first: T) -> None:
        self._patience = patience
        self._last = first
        self._lock = threading.Lock()
        self._key: object = None
        self._work: threading.Thread | None = None

    def get(self, key: object, compute: Callable[[], T]) -> T:
        """`key` changes whenever the value may."""

        def renew() -> None:
            self._last = compute()
            self._key = key

        with self._lock:
            if key == self._key or (self._work and self._work.is_alive()):
                return self._last
            self._work = work = threading.Thread(target=renew, daemon=True)
            work.start()
        work.join(self._patience)
        return self._last
