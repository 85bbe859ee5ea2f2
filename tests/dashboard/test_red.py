import os
import random
import signal
from datetime import date, timedelta

import pytest

from tests.overview import overview
from tests.pipelines import run, suite
from tests.reports import case, report
from tests.sandbox import wait_for
from tests.server import Server
from tests.trials import TWO_RUNS, runs_needed, store_trials

X = "t/test_a.py::test_x"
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
    assert red(box) == {"Z-1": 1}
    assert "not the one committed" in overview(box)["warnings"][0]
    box.commit()
    assert (red(box), overview(box)["warnings"]) == ({}, [])


@pytest.mark.parametrize("branch", ["main", "topic"])
def test_a_list_that_git_ignores_counts_as_it_is(box, branch):
    box.write(".gitignore", "waives.txt")
    box.commit()
    assert ingest(box, "a", FAILS) == {"a.xml": 1}
    box.git("checkout", "-qB", branch)
    box.waive(f"{X} SKIP")
    assert red(box) == {}


def test_a_list_in_a_submodule_or_named_by_a_flag_counts_as_it_is(box):
    box.write("lists/w.txt", f"{X} SKIP")
    for command in ("init -q", "add .", "commit -qm List"):
        box.git("-C", "lists", *command.split())
    box.commit()
    assert ingest(box, "a", FAILS) == {"a.xml": 1}
    box.write("merged.txt", f"{X} SKIP")
    assert box.reprieve("report", "-S", "merged.txt", "--json", "-o", "../r.html").json["overview"]["red"] == []
    box.write("reprieve.toml", "waivers = 'lists/w.txt'")
    assert red(box) == {}


def test_a_branch_cannot_take_the_main_ones_list_out_of_git(box):
    box.waive()
    box.commit()
    ingest(box, "a", FAILS)
    box.git("checkout", "-qb", "topic")
    box.git("rm", "-q", "--cached", "waives.txt")
    box.write(".gitignore", "waives.txt")
    box.waive(f"{X} SKIP")
    box.commit()
    assert red(box) == {"a.xml": 1}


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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_a_report_with_no_stage_does_not_speak_for_other_jobs(box, database):
    box.write("t/test_a.py", "def test_x(): pass\ndef test_y(): pass")
    box.commit()
    ingest(box, "a", FAILS)
    box.commit()
    assert ingest(box, "b", OTHER) == {"a.xml": 1}
    box.commit()
    assert ingest(box, "a", OTHER) == {"a.xml": 1}
    assert ingest(box, "c", PASSES) == {}
    box.write("t/test_a.py", "import pytest\n@pytest.mark.parametrize('n', cases())\ndef test_x(n): pass")
    box.commit()
    assert ingest(box, "a", report(case("test_x[old]", "KeyError: 1"))) == {"a.xml": 1}
    box.commit()
    assert ingest(box, "b", report(case("test_x[new]"))) == {"a.xml": 1}
    assert ingest(box, "a", report(case("test_x[new]", "KeyError: 1"))) == {"a.xml": 1}
    box.write("t/test_a.py", "def test_y(): pass")
    box.commit()
    assert ingest(box, "b", OTHER) == {}
    assert list(ingest(box, "a", PASSES, "--exit-code=2")) == ["a.xml"]
    box.commit()
    assert list(ingest(box, "b", OTHER)) == ["a.xml"]
    assert ingest(box, "a", PASSES) == {}


def test_a_waiver_on_the_branch_that_is_checked_out_is_not_the_main_ones(box):
    box.commit()
    ingest(box, "a", FAILS)
    box.git("checkout", "-qb", "topic")
    box.waive("t/test_a.py::test_x SKIP")
    box.commit()
    assert red(box) == {"a.xml": 1}
    box.git("branch", "-f", "main")
    assert red(box) == {}


@pytest.mark.parametrize("seed", range(3))
def test_the_api_the_report_and_the_commands_agree_on_a_generated_history(box, seed):
    chance, names, last = random.Random(seed), [f"test_{letter}" for letter in "abcdef"], {}
    box.write("t/test_a.py", "".join(f"def {name}(): pass\n" for name in (*names, "test_w")))
    box.write("reprieve.toml", TWO_RUNS)
    box.waive("t/test_a.py::test_w SKIP (B-1)")
    for number in range(8):
        commit = box.commit() if number % 2 == 0 else box.git("rev-parse", "HEAD")
        for stage in ("A-1", "B-1"):
            failing = {name for name in names if chance.random() < 0.2}
            cases = (case(name, "KeyError: 1" if name in failing else None) for name in names)
            path = box.write("../r.xml", report(*cases, case(f"test_a[{number}]")))
            box.reprieve("ingest", path, f"--stage={stage}", f"--commit={commit}", "--branch=origin/main")
            last[stage] = {f"t/test_a.py::{name}" for name in failing}
    for platform in "AB":
        store_trials("".join(chance.choices(".F", (5, 1), k=3)), "t/test_a.py::test_w", platform)
    with Server(box.folder) as server:
        served = server.get("api/v1/overview").json()
        verdicts = {
            test: server.get("api/v1/test", id=test).json()["verdict"]
            for test in (f"t/test_a.py::{one}" for one in names)
        }
    assert served | {"time": 0} == overview(box) | {"time": 0}
    expected = {(stage, test) for stage, tests in last.items() for test in tests}
    assert {(one["stage"], test) for one in served["red"] for own in one["causes"] for test in own["tests"]} == expected
    assert {
        (own["stage"], test) for test, one in verdicts.items() for own in one["on_main"] if own["is_failing"]
    } == expected
    flaky = {one["test"]: one["flakes"] for one in box.reprieve("triage", "--flaky", "--json").json["tests"]}
    assert flaky == {one["test"]: one["flakes"] for one in served["flakiest"]} != {}
    assert flaky == {test: one["flaky"]["flakes"] for test, one in verdicts.items() if one["flaky"]}
    assert bool(served["ready"]) == (sum(runs_needed("t/test_a.py::test_w", platform) for platform in "AB") == 0)


def test_only_a_result_that_is_known_to_be_newer_clears_a_failure(box):
    yesterday = f"{date.today() - timedelta(1)}T00:00"
    older, tip = (box.commit(GIT_COMMITTER_DATE=yesterday) for _ in range(2))
    assert ingest(box, "a", FAILS, "--stage=Z-1") == {"Z-1": 1}
    assert ingest(box, "a", OTHER, "--stage=Z-1", f"--commit={tip[:8]}") == {"Z-1": 1}
    with Server(box.folder, REPRIEVE_API_TOKEN="t") as server:
        address = f"{server.url}/api/v1/reports?branch=main&stage=Z-1"
        assert server.client.post(address, content=PASSES, headers={"Authorization": "Bearer t"}).is_success
        assert [one["is_failing"] for one in server.get("api/v1/test", id=X).json()["verdict"]["on_main"]] == [True]
    assert ingest(box, "a", FAILS, "--stage=Z-1", "--commit=not-fetched-yet") == {"Z-1": 1}
    assert ingest(box, "a", PASSES, "--stage=Z-1", f"--commit={older}") == {"Z-1": 1}


def test_a_pipeline_that_needs_no_build_clears_no_failed_one(box):
    suite(box, {"CPU-1": {"tests": "a"}, "Build_Docs": {"command": "true"}}, "builds.it.command = 'false'", a="pass")
    run(box)
    box.write("README.md", "")
    box.commit()
    assert run(box, "--base=HEAD~1")["builds"] == []
    assert list(red(box)) == ["build it"]


def test_a_verdict_follows_its_test_through_stages_shards_and_a_file_that_does_not_import(box):
    def verdict():
        words = server.get("api/v1/test", id=X).json()["verdict"]["on_main"]
        return [(one["stage"], one["last_good"], one["first_bad"]) for one in words if one["is_failing"]]

    box.write("t/test_a.py", "def test_x(): pass\ndef test_y(): pass")
    commits = []
    for data in (PASSES, FAILS, FAILS, FAILS):
        commits.append(box.commit())
        ingest(box, "a", PASSES, "--stage=A-bf16")
        ingest(box, "a", data, "--stage=A-fp8")
    (group,) = box.reprieve("triage", "--json").json["groups"]
    assert (group["status"], group["last_good"], group["first_bad"]) == ("failing_on_main", *commits[:2])
    with Server(box.folder) as server:
        assert verdict() == [("A-fp8", *commits[:2])]
        good = box.commit()
        ingest(box, "a", OTHER, "--stage=A-fp8")
        ingest(box, "a", PASSES, "--stage=A-bf16")
        assert verdict() == []
        bad = box.commit()
        ingest(box, "a", report(case("t.test_a", "collection failure", classname="", tag="error")), "--stage=A-bf16")
        assert verdict() == [("A-bf16", good, bad)]
