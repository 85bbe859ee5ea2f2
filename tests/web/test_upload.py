import socket

from tests.metrics import measured
from tests.reports import case, report
from tests.sandbox import assert_fields
from tests.server import Server


def test_ingest_through_a_server_is_like_ingest_into_the_database(box, database, monkeypatch):
    with Server(box.folder, REPRIEVE_API_TOKEN="secret") as server:
        box.write("test_a.py", "def test_a(): pass\ndef test_b(): assert 0")
        box.pytest("--reprieve-journal=../run.jsonl")
        files = [
            "../run.jsonl",
            "../report.xml",
            measured(box, speed="nan"),
            box.write("../cut.xml", report(case("test_x"))[:-9]),
        ]
        arguments = ["ingest", *files, "--commit=c1", "--branch=main", "--stage=H100-1", "--json"]
        monkeypatch.setenv("REPRIEVE_DATABASE", "sqlite:///../direct.db")
        direct = box.reprieve(*arguments)
        box.reprieve(*arguments, f"--server={server.url}").assert_refused("REPRIEVE_API_TOKEN")
        monkeypatch.setenv("REPRIEVE_SERVER", server.url)
        monkeypatch.setenv("REPRIEVE_API_TOKEN", "wrong")
        box.reprieve(*arguments).assert_refused("401", "is not the server's")
        monkeypatch.setenv("REPRIEVE_API_TOKEN", "secret")
        box.reprieve(*arguments, f"--server={server.url}/runs/1/x").assert_refused("404", "address")
        remote = box.reprieve(*arguments, f"--server={server.url}/api/v1/")
        assert remote.code == 2
        assert remote.json | {"errors": []} == direct.json | {"errors": []}
        assert [words for words in ("cut.xml: ", "speed is NaN", "a journal tells") if words not in remote.err] == []
        (stored,) = server.get("api/v1/runs").json()["items"]
        assert_fields(stored, commit="c1", reports=3, incomplete=1, failed=2)
        assert [one["new"] for one in box.reprieve(*arguments).json["reports"]] == [False, False]


def test_bad_uploads_are_refused_and_store_nothing(box):
    with Server(box.folder, REPRIEVE_API_TOKEN="t") as server:

        def post(body, **query):
            headers = {"Authorization": "Bearer t"}
            return server.client.post(f"{server.url}/api/v1/reports", content=body, params=query, headers=headers)

        good = report(case("test_x"))
        assert [post(body).status_code for body in (b"", b"{", b"\x1f\x8b", good[:-9])] == [400] * 4
        assert post(good, time="x").status_code == 422
        assert post(good, stage="a/b").status_code == 422
        assert post(good, run=5).status_code == 404
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            head = b"POST /api/v1/reports HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer t\r\n"
            connection.sendall(head + b"Content-Length: 999999999\r\n\r\n")
            assert b" 413 " in connection.recv(100)
        assert server.get("api/v1/runs").json()["items"] == []
        assert post(good, name="../../x.xml").json()["counts"]["passed"] == 1


def test_an_upload_counts_once_and_for_the_branch_that_it_names(box):
    commit = box.commit()
    with Server(box.folder, REPRIEVE_API_TOKEN="t") as server:

        def post(name, **query):
            body, headers = report(case(name, "KeyError: 1")), {"Authorization": "Bearer t"}
            return server.client.post(
                f"{server.url}/api/v1/reports", content=body, params=query, headers=headers
            ).json()

        def red():
            return [one["failed"] for one in server.get("api/v1/overview").json()["red"]]

        assert post("test_a", brnach="topic")["detail"].endswith("did you mean branch?")
        assert post("test_a")["warnings"] == ["it names no branch, so it does not count for the main one"]
        assert red() == []
        for name, branch in (("test_b", "origin/main"), ("test_c", "refs/heads/main"), ("test_c", "main")):
            last = post(name, commit=commit, branch=branch)
        assert_fields(last, run=3, is_new=False)
        assert post("test_d", run=3, commit="c2")["detail"] == f"run 3 is of the commit {commit}, and not of c2"
        assert post("test_d", run=3)["run"] == 3
        assert red() == [3]
