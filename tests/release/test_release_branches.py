"""With several main branches, each has its own evidence and its own state of red."""

import pytest

from reprieve.project import Project
from tests.reports import case, report
from tests.server import Server
from tests.trials import TWO_RUNS, X, runs_needed, store_trials

RELEASE = "release/1.2"


@pytest.fixture
def fixed_on_main(box):
    box.write("reprieve.toml", f"{TWO_RUNS}main-branch = ['main', '{RELEASE}']")
    box.write("test_a.py", "def test_x(): assert False, 'old fault'")
    box.waive(f"{X} SKIP (B-1)")
    box.commit()
    box.git("checkout", "-qb", RELEASE)
    box.write("version.py", "")
    box.commit()
    box.git("checkout", "-q", "main")
    box.write("test_a.py", "def test_x(): pass")
    box.commit()


@pytest.mark.parametrize("how", [(), ("--detach",)], ids=["on the branch", "detached"])
def test_a_failed_probe_on_a_release_branch_costs_main_nothing(box, fixed_on_main, how):
    assert box.reprieve("verify", X, "--runs=1").code == 3
    box.git("checkout", "-q", *how, RELEASE)
    assert box.reprieve("verify", X).code == 1
    box.git("checkout", "-q", "main")
    (found,) = box.reprieve("verify", X, "--apply", "--no-rehearsal", "--json").json["tests"]
    assert (found["verdict"], found["runs"], box.lines()) == ("healthy", 1, [])


def test_a_failure_is_already_failing_only_on_its_own_branch(box, fixed_on_main):
    def status_of_a_change_to(base):
        box.git("checkout", "-qB", "change", base)
        box.commit()
        return box.reprieve("triage", box.write("../change.xml", report(case("test_y", "boom"))), "--json").json[
            "groups"
        ][0]["status"]

    for branch, error in (("main", None), (RELEASE, "boom")):
        box.git("checkout", "-q", branch)
        box.reprieve("ingest", box.write("../run.xml", report(case("test_y", error))))
    assert [status_of_a_change_to(base) for base in ("main", RELEASE)] == ["new", "failing_on_main"]
    box.git("checkout", "-q", "main")
    box.waive()
    with Server(box.folder) as server:
        main, release = (server.get(f"{path}api/v1/overview").json() for path in ("", "branches/release~1.2/"))
        assert [len(one["red"]) for one in (main, release)] == [0, 1]
        assert [len(server.get(f"{path}api/v1/waivers").json()["items"]) for path in ("", "branches/release~1.2/")] == [
            0,
            1,
        ]
        assert 'href="../../branches/release~1.2/waivers"' in server.get("branches/release~1.2/").text


def test_a_scheduled_job_works_for_the_branch_that_it_checks_out(box, fixed_on_main, monkeypatch):
    monkeypatch.setenv("GITHUB_SHA", box.git("rev-parse", "main"))
    monkeypatch.setenv("GITHUB_REF_NAME", "main")
    for how in ((RELEASE,), ("--detach", RELEASE), ("-b", "fix", RELEASE)):
        box.git("checkout", "-q", *how)
        assert Project.find().main.names == (RELEASE,)


def test_work_on_the_tip_of_a_branch_that_main_contains_is_that_branchs(box, fixed_on_main):
    box.git("merge", "-q", "--no-edit", RELEASE)
    box.git("checkout", "-qb", "fix", RELEASE)
    box.commit()
    assert Project.find().main.names == (RELEASE,)


def test_a_release_counts_only_where_the_line_has_gone(box, fixed_on_main):
    store_trials("..F..F..F")
    needed = runs_needed()
    box.git("checkout", "-qb", "fix", RELEASE)
    box.commit()
    assert box.reprieve("unwaive", X).code == 0
    box.commit()
    box.git("checkout", "-q", "main")
    assert runs_needed() == needed
    box.waive()
    box.commit()
    box.waive(f"{X} SKIP (B-2)")
    assert runs_needed() < needed


def test_a_branch_that_was_just_cut_has_none_of_mains_passes(box, fixed_on_main):
    store_trials("..")
    box.git("checkout", "-qB", RELEASE)
    assert runs_needed() == 2


def test_a_pattern_is_refused(box):
    box.write("reprieve.toml", "main-branch = ['main', 'release/*']")
    box.reprieve("list").assert_refused("reprieve.toml:1", "no patterns")
