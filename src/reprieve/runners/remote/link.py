"""A worker's line to the server. Any request can be repeated, and is, until the server has been away too long."""

import secrets
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import httpx

from reprieve.errors import ReprieveError
from reprieve.runners.remote.order import WORKER_HEADER

T = TypeVar("T")
_SECONDS_TO_ANSWER = 600  # the server checks each file before it takes a result


class Dismissed(ReprieveError):
    """The server no longer wants this worker's answer."""


class ServerLink:
    """For one job."""

    def __init__(self, url: str, token: str) -> None:
        self.patience = 120.0
        self.stop = threading.Event()
        self._url = url.rstrip("/")
        headers = {"Authorization": f"Bearer {token}", WORKER_HEADER: secrets.token_hex(16)}
        self._client = httpx.Client(headers=headers, timeout=httpx.Timeout(_SECONDS_TO_ANSWER, connect=15))

    def close(self) -> None:
        self._client.close()

    def call(self, method: str, path: str, content: bytes | None = None, /, **query: Any) -> bytes:
        def attempt() -> bytes:
            return _checked(self._client.request(method, self._url + path, content=content, params=query)).content

        return self._repeat(attempt)

    def fetch(self, path: str, target: Path) -> None:
        def attempt() -> None:
            with self._client.stream("GET", self._url + path) as response, target.open("wb") as file:
                file.writelines(_checked(response).iter_bytes())

        self._repeat(attempt)

    def _repeat(self, attempt: Callable[[], T]) -> T:
        failing_since = None
        while True:
            try:
                return attempt()
            except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
                raise ReprieveError(f"{self._url} is not a job's address: {error}") from None
            except httpx.HTTPError as error:
                failing_since = failing_since or time.monotonic()
                if time.monotonic() - failing_since > self.patience or self.stop.wait(0.5):
                    raise Dismissed(f"the server cannot be reached: {error or type(error).__name__}") from None


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    if response.status_code in (408, 429, 500, 502, 503, 504):
        response.raise_for_status()
    response.read()
    try:
        cause = str(response.json()["detail"])
    except (KeyError, TypeError, ValueError):
        cause = f"it answered HTTP {response.status_code}; is the address right?"
    raise (Dismissed if response.status_code in (409, 410) else ReprieveError)(f"the server says: {cause}")
