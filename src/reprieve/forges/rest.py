"""Calling one host's JSON API. The token goes to that host and no other."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import httpx

from reprieve.errors import ReprieveError
from reprieve.text import printable

_TIMEOUT_SECONDS, _UPLOAD_SECONDS, _TRIES = 15, 900, 3
_MOST_PAGES, _MOST_REDIRECTS = 200, 3
_LONGEST_WAIT_SECONDS = 10
# GitHub's secondary limits may show only in the message.
_TOO_FAST = re.compile(r"(?i)rate limit|abuse detection|submitted too quickly")


class Unreachable(ReprieveError):
    """The service is down, or wants no more requests for now."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds  # that it asks to be left alone


class Refused(ReprieveError):
    """The service answered, and said no."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Api:
    """A client that repeats a read, but never a change. `token` is asked for each time, since an App's expires."""

    def __init__(
        self,
        base: str,
        token: Callable[[], str | None],
        headers: Mapping[str, str] | None = None,
        scheme: str = "token",
    ) -> None:
        self.has_been_redirected = False
        self._token = token
        self._scheme = scheme
        try:
            self._base = httpx.URL(base + "/")
        except httpx.InvalidURL as error:
            raise ReprieveError(f"{base} is not an address: {error}") from None
        self._headers = {"User-Agent": "reprieve", "Accept": "application/json", **(headers or {})}
        self._client: httpx.Client | None = None

    def close(self) -> None:
        if self._client:
            self._client.close()

    def get(self, path: str, **query: str | int) -> Any:
        return self._json(self._read(self._base.join(path).copy_merge_params(query)))

    def pages(self, path: str, **query: str | int) -> Iterator[Any]:
        url = self._base.join(path).copy_merge_params(query)
        for _ in range(_MOST_PAGES):
            response = self._read(url)
            yield from self._json(response)
            if "next" not in response.links:
                return
            # Only its query: a server behind a proxy gives links to an address that is not the configured one.
            url = url.copy_with(query=httpx.URL(response.links["next"]["url"]).query)
        raise ReprieveError(f"{self._base.host} has more than the limit of {_MOST_PAGES} pages of {path}")

    def send(self, method: str, path: str, body: object) -> Any:
        """Tried once: a request whose answer was lost may still have taken effect."""
        return self._json(self._checked(self._follow(method, self._base.join(path), body)))

    def upload(self, path: str, content: IO[bytes] | bytes, query: Mapping[str, str | int]) -> Any:
        url = self._base.join(path).copy_merge_params(query)
        return self._json(self._checked(self._request("POST", url, file=content)))

    def _read(self, url: httpx.URL) -> httpx.Response:
        for _ in range(_TRIES - 1):
            if (seconds := _seconds_to_wait(response := self._follow("GET", url))) is None:
                return self._checked(response)
            time.sleep(seconds)
        return self._checked(self._follow("GET", url))

    def _follow(self, method: str, url: httpx.URL, body: object = None) -> httpx.Response:
        """A change that is redirected has not been made, as after a repository is renamed."""
        for _ in range(_MOST_REDIRECTS):
            response = self._request(method, url, body)
            if not response.has_redirect_location or (method != "GET" and response.status_code in (302, 303)):
                return response
            url, self.has_been_redirected = url.join(response.headers["location"]), True
        return self._request(method, url, body)

    def _request(
        self, method: str, url: httpx.URL, body: object = None, file: IO[bytes] | bytes | None = None
    ) -> httpx.Response:
        if (url.scheme, url.netloc) != (self._base.scheme, self._base.netloc):
            raise Refused(f"{self._base.host} points to another host, which is not followed", 302)
        self._client = self._client or httpx.Client(headers=self._headers)
        if (token := self._token()) and not (token.isascii() and token.isprintable()):
            raise ReprieveError("the token holds characters that no token has; copy it again")
        headers = {"Authorization": f"{self._scheme} {token}"} if token else {}
        if body is not None:
            headers["Content-Type"] = "application/json"
        try:
            # As ASCII, so that a stray byte in a test's name cannot stop the request.
            content = file if body is None else json.dumps(body)
            seconds = _TIMEOUT_SECONDS if file is None else _UPLOAD_SECONDS
            return self._client.request(method, url, content=content, headers=headers, timeout=seconds)
        except httpx.HTTPError as error:
            raise Unreachable(f"{self._base.host} cannot be reached: {error or type(error).__name__}") from None

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        if _is_rate_limit(response):
            raise Unreachable(f"{self._base.host} has had too many requests; try again later", _seconds_asked(response))
        words = _reason(response)
        if response.is_server_error:
            raise Unreachable(f"{self._base.host} is out of order (HTTP {response.status_code}){words}")
        raise Refused(f"{self._base.host} answered HTTP {response.status_code}{words}", response.status_code)

    def _json(self, response: httpx.Response) -> Any:
        try:
            return response.json() if response.content else None
        except ValueError:
            raise Unreachable(f"{self._base.host} did not answer with JSON; is its address right?") from None


def _reason(response: httpx.Response) -> str:
    """As the end of a message. Of a 422, only `errors` says what is wrong."""
    try:
        answer = response.json()
        parts = [answer.get("message") or answer["detail"]]
        for error in answer.get("errors") or ():
            named = isinstance(error, dict) and " ".join(str(error[key]) for key in ("field", "code") if key in error)
            parts.append(error.get("message") or named if isinstance(error, dict) else error)
    except (AttributeError, KeyError, TypeError, ValueError):
        return ""
    return f": {printable('; '.join(map(str, filter(None, parts)))[:400])}"


def _is_rate_limit(response: httpx.Response) -> bool:
    is_marked = response.headers.get("x-ratelimit-remaining") == "0" or "retry-after" in response.headers
    is_told = response.status_code in (403, 422) and _TOO_FAST.search(_reason(response)) is not None
    return response.status_code == 429 or (response.status_code == 403 and is_marked) or is_told


def _seconds_asked(response: httpx.Response) -> float:
    """With no word from the service, a minute, as GitHub advises."""
    after, reset = (response.headers.get(name, "")[:12] for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        return min(3600, int(after))
    is_used_up = response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal()
    return min(3600, max(1, int(reset) - time.time())) if is_used_up else 60


def _seconds_to_wait(response: httpx.Response) -> float | None:
    """None where asking again soon would not help."""
    if _is_rate_limit(response):
        return asked if (asked := _seconds_asked(response)) <= _LONGEST_WAIT_SECONDS else None
    return 0.5 if response.status_code in (502, 503, 504) else None
