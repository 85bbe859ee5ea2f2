import csv
import io
import sys

import pytest

from tests.pipelines import run, suite
from tests.reports import case, report
from tests.server import Server
from tests.showcase import FAILING, FLAKY, PERF, READY
from tests.web.hostile import make_hostile


@pytest.mark.xdist_group("showcase")
def test_the_api_has_what_the_pages_show(showcase):
    def get(path, **query):
        return showcase.get(f"api/v1/{path}", **query).raise_for_status().json()

    overview = get("overview")
    named = {
        key: [one["test"] for one in overview[key]] for key in ("ready", "overdue", "closed_but_failing", "flakiest")
    }
    assert named == {"ready": [READY], "overdue": [FAILING], "closed_but_failing": [FAILING], "flakiest": [FLAKY]}
    assert [(one["stage"], one["failed"]) for one in overview["red"]] == [("B200-PyTorch-1", 2)]
    assert {sum(counts.values()) for counts in overview["by"].values()} == {overview["over_time"][-1]["waivers"]}
    assert overview["over_time"][0]["waivers"] == 1
    assert overview["ready"][0]["age_days"] in (119, 120, 121)
    pages = [get("waivers", limit=5, offset=offset) for offset in (0, 5, 10)]
    assert [page["next"] for page in pages] == [5, 10, None]
    assert [row["line"] for page in pages for row in page["items"]] == list(range(1, overview["waivers"] + 1))
    assert [one["line"] for one in get("test", id=FLAKY)["former_waivers"]] == [f"{FLAKY} SKIP (LLM-4100)"]
    assert [(one["platform"], one["state"]) for one in get("test", id=PERF)["metrics"]] == [
        ("B200", "regressed"),
        ("H100", "ok"),
    ]
    assert len(get("results", test=PERF, offset=100)["items"]) == 42
    assert get("tests", q="PERF thr")["items"] == [PERF]
    assert {one["pipeline"] for one in get("pipelines/2")["reused"]} == {1}
    assert [one["number"] for one in get("runs", limit=2)["items"]] == [72, 71]


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(box, database):
    make_hostile(box)
    with Server(box.folder, REPRIEVE_API_TOKEN="t") as server:
        checks = "--checks=not_a_server_error,status_code_conformance,response_schema_conformance"
        command = ["run", f"{server.url}/api/v1/openapi.json", checks, "--header=Authorization: Bearer t"]
        options = ["--max-examples=25", "--seed=1", "--phases=fuzzing", "--generation-database=none"]
        done = box.run(sys.executable, "-m", "schemathesis.cli", *command, *options)
        assert done.code == 0, done.out
        assert "Tested: 14" in done.out, done.out


def test_each_page_works_empty_and_full_and_says_no_properly(box, database):
    lists = ("", "waivers", "tests", "runs", "pipelines")
    with Server(box.folder) as server:
        assert all("<code>reprieve " in (text := server.get(path).text) or "reprieve ingest" in text for path in lists)
        stage = make_hostile(box)
        box.reprieve("ingest", box.write("../r.xml", report(case("test_x"))), "--time=0001-01-01T00:00:00+23:00")
        known = (
            "runs/1",
            "runs/2",
            "pipelines/1",
            f"pipelines/1/log?stage={stage}",
            "test?id=test_b.py::test_m",
            "test?id=.",
        )
        codes = {
            200: (*lists, *known, "test?id=test_a.py::test_a", "waivers?state=&owner=nobody&sort=needed&offset=99"),
            404: (
                "runs/9",
                "pipelines/9",
                "test?id=no.py",
                "test?id=test_a.py::test_no",
                "pipelines/1/log?stage=../..",
                "no",
            ),
            422: (
                *("runs/x", "runs/0", f"runs/{10**30}", "runs?limit=1001", "tests?q=%00", "test"),
                *("waivers?sort=no", "waivers?state=redy&state=failing", "waivers?flag=late&flag=overdue"),
            ),
        }
        for code, paths in codes.items():
            for prefix in ("", "api/v1/"):
                assert {
                    path: found for path in paths if path and (found := server.get(prefix + path).status_code) != code
                } == {}
        rows = list(csv.DictReader(io.StringIO(server.get("waivers.csv").content.decode("utf-8-sig"))))
        assert rows[0]["owner"] == "'@cmd"
        assert rows[1]["reason"][:4] == "'=HY"
        assert rows[2]["test"] == "'+cmd.py"
        assert rows[2]["reason"][0] == "'"
        box.reprieve("prune", "--days=0", "--apply")
        assert {server.get(path).status_code for path in (*lists, "runs/1", "pipelines/1")} == {200}
        box.write("waives.txt", b"\0")
        assert "waives.txt:1" in server.get("api/v1/waivers").json()["detail"]


def test_a_log_comes_in_parts_and_never_from_outside_its_folder(box):
    suite(box, {"CPU-1": {"command": "seq 200000"}})
    log = box.folder / run(box)["stages"][0]["log"]
    run(box, "--disable-reuse-test", "-o", "../elsewhere")
    with Server(box.folder) as server:
        text, end = "", 10**9
        while end:
            part = server.get("api/v1/pipelines/1/log", stage="CPU-1", end=end).json()
            text, end = part["text"] + text, part["start"]
        assert text == log.read_text()
        assert "200000" in server.get("pipelines/2/log", stage="CPU-1").text
        log.unlink()
        log.symlink_to(box.write("private/output.log", "mine"))
        assert server.get("pipelines/1/log", stage="CPU-1").status_code == 404
        log.unlink()
        log.parent.rmdir()
        log.parent.symlink_to(box.folder / "private")
        assert server.get("pipelines/1/log", stage="CPU-1").status_code == 404
