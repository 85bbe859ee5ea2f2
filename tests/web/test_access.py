import asyncio
import base64

import pytest
from fastapi import HTTPException, Request

from reprieve.web.access import Access
from tests.server import Server

LOCAL = {"host": "localhost:8750"}
BASIC = "Basic " + base64.b64encode(b"anyone:read").decode()


@pytest.mark.parametrize(
    ("address", "tokens", "headers", "may_read", "may_upload"),
    [
        ("127.0.0.1", "", LOCAL, True, False),
        ("::1", "upload", {"host": "[::1]:8750"}, True, False),
        ("127.0.0.1", "", {"host": "rebound.example"}, False, False),
        ("127.0.0.1", "", LOCAL | {"x-forwarded-for": "192.0.2.1"}, False, False),
        ("127.0.0.1", "read", LOCAL, False, False),
        ("0.0.0.0", "", LOCAL | {"authorization": "Bearer "}, False, False),
        ("0.0.0.0", "upload", LOCAL, False, False),
        ("0.0.0.0", "read upload", {"authorization": BASIC}, True, False),
        ("0.0.0.0", "read upload", {"authorization": "Bearer read"}, True, False),
        ("0.0.0.0", "read upload", {"authorization": "Bearer upload"}, True, True),
        ("0.0.0.0", "read upload", {"authorization": "Basic " + base64.b64encode(b":upload").decode()}, True, False),
        ("0.0.0.0", "read upload", {"authorization": "Basic \xff"}, False, False),
        ("0.0.0.0", "public upload", {}, True, False),
    ],
)
def test_who_may_read_and_upload(monkeypatch, address, tokens, headers, may_read, may_upload):
    for token, name in (("read", "REPRIEVE_READ_TOKEN"), ("upload", "REPRIEVE_API_TOKEN")):
        monkeypatch.setenv(name, token if token in tokens else "")
    access = Access(address, is_public="public" in tokens)
    request = Request(
        {"type": "http", "headers": [(key.encode(), one.encode("latin-1")) for key, one in headers.items()]}
    )

    def allows(check):
        try:
            asyncio.run(check(request))
        except HTTPException:
            return False
        return True

    assert allows(access.to_read) == may_read
    assert allows(access.to_upload) == may_upload


def test_every_route_that_reads_is_guarded(box):
    with Server(box.folder, REPRIEVE_READ_TOKEN="read") as server:
        described = server.client.get(f"{server.url}/openapi.json", auth=("", "read")).json()["paths"]
        api = [path[1:].replace("{number}", "1") for path, methods in described.items() if "get" in methods]
        pages = [path.removeprefix("api/v1/") for path in api if not path.endswith(("overview", "results"))]
        assert {server.get(path).status_code for path in ("", "waivers.csv", "openapi.json", *api, *pages)} == {401}
