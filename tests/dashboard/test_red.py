import os
import signal

from tests.overview import overview
from tests.pipelines import run, suite
from tests.reports import case, report
from tests.sandbox import wait_for
from tests.server import Server

FAILS, PASSES, OTHER = report(case("test_x", "KeyError: 1")), report(case("test_x")), report(case("test_y"))


def red(box):
    return {one["stage"]: one["failed"] or one["problem"] for one in overview(box)["red"]}


def ingest(box, name, data, *flags):
    box.reprieve("ingest", box.write(f"../{name}.xml", data), *flags)
    return red(box)


def test_on_one_commit_a_failure_stands_until_its_test_passes(box, database):
    box.commit()
    assert ingest(box, "a", FAILS) == ingest(box, "b", OTHER) == {"a.xml": 1}
    assert ingest(box, "c", PASSES) == {}
    assert ingest(box, "a", FAILS, "--stage=Z-1") == ingest(box, "b", OTHER, "--stage=Z-1") == {"Z-1": 1}
    box.waive("t/test_a.py::test_x SKIP")
    assert red(box) == {}


def test_only_newer_committed_code_changes_a_stages_colour(box):
    box.write("code.py", "")
    oldest, older, _ = (box.commit(message) for message in "abc")
    ingest(box, "a", PASSES, f"--commit={older}", "--stage=Z-1")
    assert ingest(box, "a", FAILS, "--stage=Z-1") == {"Z-1": 1}
    assert [ingest(box, "a", OTHER, f"--commit={one}", "--stage=Z-1") for one in (older, oldest)] == [{"Z-1": 1}] * 2
    assert ingest(box, "a", OTHER, "--commit=not-fetched-yet", "--stage=Z-1") == {}
    box.write("code.py", "edited = True")
    assert ingest(box, "a", FAILS, "--stage=Y-1") == {}
    assert ingest(box, "a", FAILS, f"--commit={oldest}", "--stage=Retired-1", "--time=2020-01-01") == {}


def test_a_stage_whose_only_report_is_cut_off_is_incomplete_until_it_is_run_again(box):
    box.commit()
    assert ingest(box, "typo", PASSES[:-9]) == ingest(box, "a", PASSES, "--stage=Z-1") == {}
    assert list(ingest(box, "a", PASSES[:-9], "--stage=Z-1")) == ["Z-1"]
    assert ingest(box, "b", OTHER, "--stage=Z-1") == {}


def test_builds_and_commands_can_be_red_and_renamed_or_reused_stages_are_not(box, database):
    stages = {"A-1": {"tests": "a", "gpus": 0}, "Lint-1": {"command": "test -e ../mended", "gpus": 0}}
    suite(box, stages, a="assert os.path.exists('../mended')")
    run(box, "--disable-fail-fast")
    assert red(box).keys() == {"A-1", "Lint-1"}
    box.write("../mended", "")
    stages["A-2"] = stages.pop("A-1")
    suite(box, stages, 'builds.wheel.command = "test -e ../builds"', a="pass")
    run(box)
    assert red(box).keys() == {"build wheel", "Lint-1"}
    box.write("../builds", "")
    run(box)
    assert red(box) == {}
    ingest(box, "a", OTHER, "--stage=A-2", "--exit-code=2")
    assert list(red(box)) == ["A-2"]
    assert run(box)["states"]["A-2"] == "reused"
    assert red(box) == {}


def test_a_killed_pipelines_run_is_incomplete_everywhere(box):
    suite(box, {"A-1": {"tests": "a", "gpus": 0}, "B-1": {"tests": "b", "gpus": 0}}, a="pass", b="hang()")
    pids = box.write("../pids", "")
    with Server(box.folder) as server:
        process = box.start("reprieve", "run", "--jobs=1")
        wait_for(lambda: pids.read_text() and server.get("api/v1/pipelines").json()["items"][0]["run"])
        process.kill()
        for pid in pids.read_text().split()[:2]:
            os.kill(int(pid), signal.SIGKILL)
        process.communicate()
        verdicts = [server.get("api/v1/runs").json()["items"][0], server.get("api/v1/runs/1").json()]
        assert [one["verdict"] for one in verdicts] == ["incomplete"] * 2
        assert "pipeline 1 has not ended" in server.get("").text
    assert box.reprieve("triage").code == 1
    assert "**Incomplete:**" in box.reprieve("report", "--format=markdown").out


def test_the_server_notices_a_late_exit_code_and_a_run_keeps_its_verdict_once_waived(box, database):
    box.commit()
    with Server(box.folder) as server:
        for flags, count in (((), 0), (("--exit-code=2",), 1)):
            ingest(box, "a", PASSES, *flags)
            assert len(server.get("api/v1/overview").json()["red"]) == count
        ingest(box, "b", FAILS)
        box.waive("t/test_a.py::test_x SKIP")
        listed, whole = server.get("api/v1/runs").json()["items"][0], server.get("api/v1/runs/3").json()
        assert listed["verdict"] == "failed"
        assert whole["verdict"] == "failed"
        assert whole["uncovered"] == 0
