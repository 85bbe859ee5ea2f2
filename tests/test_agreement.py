"""Every command and page that depends on one rule gives one answer."""

import pytest

from tests.metrics import TEST, measured, store
from tests.overview import overview
from tests.pipelines import suite
from tests.reports import case, report
from tests.server import Server
from tests.trials import TWO_RUNS, store_trials


@pytest.mark.slow
@pytest.mark.parametrize("command", [("verify", "test_a.py"), ("sweep",)], ids=["verify", "sweep"])
def test_a_line_that_is_proven_on_all_its_platforms_goes(box, command):
    box.write("reprieve.toml", TWO_RUNS)
    box.write("test_a.py", "def test_a(): pass")
    box.waive("test_a.py::test_a SKIP (B-1)")
    box.commit()
    box.reprieve("ingest", box.write("../r.xml", report(case("test_a", "E: 1", classname="test_a"))), "--platform=A10")
    proposed = box.reprieve(*command, "--platform=H100", "--json").json["added"]
    assert [line["platform"] for line in proposed] == ["A10"]
    assert [row["state"] for row in overview(box)["partly_ready"]] == ["partly_ready"]

    box.reprieve(*command, "--platform=A10")
    assert [row["state"] for row in overview(box)["ready"]] == ["ready"]
    box.reprieve(*command, "--platform=H100", "--apply")
    assert box.lines() == []


@pytest.mark.slow
@pytest.mark.parametrize("command", [("verify", "--bug=B-1"), ("sweep",)], ids=["verify", "sweep"])
def test_a_literal_line_with_flags_goes(box, command):
    box.write("reprieve.toml", f"{TWO_RUNS}matching = 'trtllm'")
    box.write("unittest/test_u.py", "def test_1(): pass\ndef test_2(): assert 0")
    box.waive('unittest/test_u.py -k "test_1" SKIP (B-1)')
    box.commit()
    assert box.reprieve(*command, "--json").json["removed"]
    assert [row["state"] for row in overview(box)["ready"]] == ["ready"]


@pytest.mark.slow
def test_a_platform_that_ran_one_test_of_a_line_keeps_it_for_the_others(box):
    box.write("reprieve.toml", TWO_RUNS)
    box.write("test_a.py", "def test_1(): pass\ndef test_2(): pass")
    box.waive("test_a.py SKIP")
    box.commit()
    store_trials("..", "test_a.py::test_2", "H100")
    box.reprieve("verify", "test_a.py::test_1", "--platform=A10", "--apply")
    assert box.lines() == ["test_a.py SKIP"]
    assert not overview(box)["ready"]


@pytest.mark.slow
@pytest.mark.parametrize("command", [("verify", "test_a.py::test_2"), ("sweep",)], ids=["verify", "sweep"])
def test_a_test_needs_no_proof_on_a_platform_whose_stages_never_run_it(box, command):
    suite(box, {"P-1": {"tests": "1"}, "Q-1": {"tests": "2"}}, TWO_RUNS, **{"1": "pass", "2": "pass"})
    box.waive("test_a.py SKIP")
    box.commit()
    store_trials("..", "test_a.py::test_1", "P")
    store_trials("..", "test_a.py::test_2", "Q")
    assert [row["state"] for row in overview(box)["ready"]] == ["ready"]
    box.reprieve(*command, "--platform=Q", "--apply")
    assert box.lines() == []


@pytest.mark.slow
@pytest.mark.parametrize("is_committed", [False, True], ids=["an uncommitted edit", "a commit"])
def test_a_failure_is_mains_only_if_its_code_is_committed(box, is_committed):
    box.write("t/test_a.py", "def test_a(): pass")
    box.write("reprieve.toml", "perf.min-history = 1")
    box.commit()
    box.write("t/test_a.py", "def test_a(): raise KeyError(1)")
    if is_committed:
        box.commit()
    box.reprieve("ingest", box.write("../main.xml", report(case("test_a", "KeyError: 1"))), measured(box, speed=100))
    box.git("checkout", "-qb", "work")
    box.commit()
    box.reprieve("ingest", box.write("../work.xml", report(case("test_a", "KeyError: 1"), host="node-2")))

    status = "failing_on_main" if is_committed else "new"
    assert box.reprieve("triage", "--json").json["groups"][0]["status"] == status
    assert bool(overview(box)["red"]) is is_committed
    assert bool(box.reprieve("metrics", "--json").json["series"]) is is_committed
    with Server(box.folder) as server:
        assert server.get("api/v1/runs/2").json()["causes"][0]["status"] == status
        assert ("failing on main" in server.get("runs/2").text) is is_committed
        assert bool(server.get("api/v1/overview").json()["red"]) is is_committed


@pytest.mark.slow
def test_a_missed_gate_is_one_failed_test_until_a_waiver_forgives_it(box):
    box.write("t/test_a.py", "def test_speed(): pass")
    store(box, *[100] * 5)
    stored = box.reprieve("ingest", measured(box, speed=50), "--branch=main", "--commit=slow")
    assert "0 passed, 1 failed" in stored.out
    assert "1 failed, 0 flaky, 0 passed" in box.reprieve("triage").out
    assert box.reprieve("why", TEST, "--json").json["record"]["platforms"][""]["failed"] == 1
    with Server(box.folder, REPRIEVE_API_TOKEN="a token of some length") as server:
        assert server.get("api/v1/runs").json()["items"][0]["failed"] == 1
        for match, is_red in (("memory regressed", True), ("speed regressed", False)):
            box.waive(f'{TEST} XFAIL (B-1) # match="{match}"')
            assert box.reprieve("triage").code == is_red
            assert box.reprieve("perf").code == is_red
            assert server.get("api/v1/runs/6").json()["uncovered"] == is_red
            assert bool(server.get("api/v1/overview").json()["red"]) is is_red
        upload = server.client.post(
            f"{server.url}/api/v1/reports?branch=work&commit=other",
            content=measured(box, speed=40).read_bytes(),
            headers={"Authorization": "Bearer a token of some length"},
        )
        assert upload.json()["counts"] == {"passed": 0, "failed": 1, "skipped": 0, "flaky": 0}
