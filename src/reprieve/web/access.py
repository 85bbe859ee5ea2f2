"""Who may read, and who may upload."""

import base64
import hmac
import os
from contextlib import suppress
from ipaddress import ip_address

from fastapi import HTTPException, Request

from reprieve.ingest.upload import TOKEN_VARIABLE

READ_VARIABLE = "REPRIEVE_READ_TOKEN"
_FROM_A_PROXY = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


class Access:
    """The checks that stand before the routes. `address` is the one that the server listens on."""

    def __init__(self, address: str, *, is_public: bool) -> None:
        self._is_public = is_public
        self._upload_token = os.environ.get(TOKEN_VARIABLE, "").strip()
        self._read_token = os.environ.get(READ_VARIABLE, "").strip()
        self._is_open_here = _is_loopback(address) and not self._read_token

    @property
    def can_be_read(self) -> bool:
        return self._is_public or self._is_open_here or bool(self._read_token or self._upload_token)

    async def to_read(self, request: Request) -> None:
        # A proxy, or another site's page whose name now points here, is not somebody on this machine.
        is_local = _is_loopback(_host_of(request)) and not any(name in request.headers for name in _FROM_A_PROXY)
        if self._is_public or (self._is_open_here and is_local):
            return
        if not any(_is_token(_token_of(request), one) for one in (self._read_token, self._upload_token)):
            cause = f"reading from elsewhere is off until the server has {READ_VARIABLE} or --public"
            if self._read_token or self._upload_token:
                cause = "reading needs a token: give it as the password, or as a bearer token"
            raise HTTPException(401, cause, {"WWW-Authenticate": 'Basic realm="Reprieve", charset="UTF-8"'})

    async def to_upload(self, request: Request) -> None:
        # Never a password, which a browser would add to another site's request.
        given = _token_of(request, ("bearer",))
        if _is_token(given, self._upload_token):
            return
        if not self._upload_token:
            cause = "uploads are off until the server has"
        else:
            cause = "this bearer token is not the server's" if given else "an upload needs the bearer token"
        raise HTTPException(401, f"{cause} {TOKEN_VARIABLE}", {"WWW-Authenticate": "Bearer"})


def _token_of(request: Request, schemes: tuple[str, ...] = ("bearer", "basic")) -> bytes:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() in schemes:
            given = value.strip().encode("latin-1")
            return base64.b64decode(given).partition(b":")[2] if scheme.lower() == "basic" else given
    return b""


def _is_token(given: bytes, token: str) -> bool:
    return bool(token) and hmac.compare_digest(given, os.fsencode(token))


def _host_of(request: Request) -> str:
    host = request.headers.get("host", "").lower()
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
