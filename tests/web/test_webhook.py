import json
import socket
from urllib.parse import urlencode

import pytest

from reprieve.history.database import connect
from tests.sandbox import free_port
from tests.server import Server

COMMENT = {
    "id": 1,
    "user": {"login": "dev"},
    "body": "/bot run",
    "created_at": "2026-03-02T10:00:00Z",
    "updated_at": "2026-03-02T10:00:00Z",
}
EVENT = {
    "action": "created",
    "repository": {"full_name": "o/r"},
    "issue": {"number": 1, "pull_request": {"url": ""}},
    "comment": COMMENT,
}


def with_bot(box, repository="o/r"):
    """Its forge is down, so whatever is stored stays as it came."""
    box.write("reprieve.toml", f"forge = {{url = 'http://127.0.0.1:{free_port()}', repository = '{repository}'}}")
    return Server(box.folder, REPRIEVE_FORGE_TOKEN="t")


def stored(box, query="SELECT phase FROM requests"):
    with connect(box.folder / ".reprieve/history.db") as (database, _):
        return sorted(database.connection.exec_driver_sql(query).scalars())


def test_only_a_signed_sound_body_of_a_fair_size_is_stored_and_a_flood_is_refused(box):
    with with_bot(box) as server:
        assert [server.deliver(EVENT, secret=secret).status_code for secret in (None, "wrong")] == [401, 401]
        broken = (b"{", b"[]", b"\xff", b"[" * 100_000, EVENT | {"comment": {"id": "x"}}, EVENT | {"repository": 7})
        assert [server.deliver(body).status_code for body in broken] == [400] * 6
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            connection.sendall(b"POST /webhook HTTP/1.1\r\nHost: x\r\nContent-Length: 6000000\r\n\r\n")
            assert b" 413 " in connection.recv(100)
        assert server.deliver(EVENT | {"repository": {"full_name": "o/other"}}).json() == {"status": "ignored"}
        assert stored(box) == []
        assert server.deliver(urlencode({"payload": json.dumps(EVENT)}).encode()).json() == {"status": "stored"}
        codes = [server.deliver(EVENT | {"comment": COMMENT | {"id": number}}).status_code for number in range(1, 13)]
        assert codes == [202] * 10 + [429] * 2
        assert stored(box) == ["flooded"] * 2 + ["new"] * 10
    assert server.process.returncode == 0
    assert {line["level"] for line in server.logged()} == {"info", "warning"}


def test_with_no_secret_everything_is_refused_and_with_no_forge_the_server_still_runs(box):
    with Server(box.folder, REPRIEVE_WEBHOOK_SECRET="") as server:
        assert [server.deliver(EVENT, secret=secret).status_code for secret in (None, "")] == [401, 401]
        box.reprieve("serve", "--port", server.port).assert_refused("cannot listen")


@pytest.mark.parametrize("repository", ["Codertocat/Hello-World", "zhouzhuojie/gha-ci-playground"])
def test_githubs_real_payloads_are_handled(box, corpus, repository):
    with with_bot(box, repository) as server:
        taken = set()
        for path in corpus.glob("webhooks/*/*.json"):
            payload = json.loads(path.read_bytes())
            payload = payload.get("payload", payload)
            if "comment" in payload:
                payload["comment"]["body"] = "/bot run"
            response = server.deliver(payload)
            assert response.status_code == 202, path
            taken |= {path.parent.name} if response.json()["status"] == "stored" else set()
    is_pytorchs = repository.startswith("zhou")
    assert taken == ({"pytorch"} if is_pytorchs else {"pull_request", "pull_request_review"})
    assert stored(box) == ["new"] * is_pytorchs
