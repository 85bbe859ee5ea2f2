"""What one clone has stored, and another sees."""

import time

import pytest

from reprieve.history.evidence import StoredRelease, add_releases, all_releases
from reprieve.history.queries import History
from reprieve.history.reproductions import Dependence, Reproduction, add_reproduction, all_reproductions
from reprieve.history.schema import FAILED, PASSED, SKIPPED
from reprieve.history.storing import UNFINISHED
from reprieve.history.sweeps import Finding, StoredSweep, add_sweep, sweeps_of
from reprieve.results.causes import files_in_traceback
from reprieve.results.conditions import Launch
from reprieve.results.outcomes import Attempt, Failure, Outcome
from reprieve.sync import selection
from tests.clones import BOOM, DAY, A, B, C
from tests.sandbox import assert_fields

PASS, SKIP = Outcome.PASSED, Outcome.SKIPPED
XML = """<testsuite><testcase classname="test_a" name="test_b"><failure message="KeyError: 1"/></testcase>
<testcase classname="test_a" name="test_c" time="2"/></testsuite>"""


def test_a_fresh_clone_gets_the_results_and_nothing_counts_twice(remote, database):
    first = remote.clone()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("REPRIEVE_DATABASE", raising=False)
        first.store({C: PASS, B: BOOM, A: SKIP}, 2, versions={"python": "3.13.1", "numpy": "2.1"})
        first.store({C: PASS, B: PASS, A: Attempt(Outcome.XPASSED)}, 1)
        assert_fields(first.sync(), received=0, sent=2, pushed=True)
        assert_fields(first.sync(), received=0, sent=0, pushed=False)
    second = remote.clone()
    assert_fields(second.sync(), received=2, sent=0, pushed=False)
    assert_fields(second.sync(), received=0, sent=0)
    failed, passed = second.results(B)
    assert (failed.outcome, failed.failure, passed.outcome) == (FAILED, BOOM, PASSED)
    assert (failed.position, failed.process) == (1, 0)
    assert failed.report.versions == {"python": "3.13.1", "numpy": "2.1"}
    assert [(one.outcome, one.xfail) for one in second.results(A)] == [(SKIPPED, None), (PASSED, PASSED)]


def test_releases_reproductions_and_sweeps_arrive_once_and_in_the_order_of_time(remote):
    now = time.time()
    early, late = (StoredRelease(A, "linux", now - age, None, "proven", f"{A} SKIP", "KeyError") for age in (9, 5))
    found = Reproduction(A, Dependence.POLLUTED, (B, A), Launch(("--backend=x",)), 7, (), "linux", now)
    sweep = StoredSweep(now, "c0de", "linux", "linux", {"python": "3.12.0"}, [Finding(A, "keep", [A], {}, False)])
    first, second = remote.clone(), remote.clone()
    with first.project.open_history() as database:
        add_releases(database, [early])
        add_reproduction(database, found)
        add_sweep(database, sweep)
    with second.project.open_history() as database:
        add_releases(database, [late])
    for clone in (first, second, first, second):
        clone.sync()
    for clone in (first, second):
        with clone.project.open_history() as database:
            assert all_releases(database) == [early, late]
            assert [one._replace(launch=one.launch._replace(env=())) for one in all_reproductions(database)] == [found]
            assert sweeps_of(database) == [sweep]


def test_only_the_first_push_says_that_texts_are_public(remote):
    clone, said = remote.clone(), []
    for _ in range(2):
        clone.store({A: BOOM})
        said.append(clone.reprieve("sync"))
    assert ["as public as the repository" in run.err for run in said] == [True, False]
    assert said[1].out == "Received 0 reports, and sent 1.\n"


@pytest.mark.parametrize(("setting", "flags"), [("[sync]\nfailure-texts = false", ()), ("", ("--no-failure-texts",))])
def test_without_texts_a_failure_keeps_only_its_type_and_its_files(remote, setting, flags):
    clone = remote.clone()
    clone.write("reprieve.toml", setting)
    clone.store({A: BOOM, B: Failure("OSError", "No space left on device")})
    with clone.project.open_history() as database:
        add_releases(database, [StoredRelease(C, "linux", 1, None, "proven", f"{C} SKIP", "hunter2")])
    clone.sync(*flags)
    assert [word for word in ("hunter2", "alice", "a log", "No space") if word in remote.content] == []
    fresh = remote.synced_clone()
    (own,), (machines,) = fresh.results(A), fresh.results(B)
    assert own.failure.is_withheld
    assert (own.failure.type, files_in_traceback(own.failure)) == ("ValueError", ["app/model.py"])
    assert (own.is_collateral, machines.is_collateral) == (False, True)


def test_edits_hosts_stand_ins_and_secrets_stay_at_home(remote):
    clone = remote.clone()
    clone.store({A: BOOM}, is_dirty=True)
    stand_in = clone.store({}).id
    with clone.project.open_history() as database:
        database.connection.exec_driver_sql(f"UPDATE reports SET problem = '{UNFINISHED}' WHERE id = {stand_in}")
    clone.store({B: PASS}, launch=Launch(("--password", "swordfish"), (("API_KEY", "swordfish"),)))
    assert_fields(clone.sync(), sent=1, warnings=["not shared: 1 report of code that was not committed"])
    assert [word for word in ("secret-host", "swordfish", "hunter2") if word in remote.content] == []


def test_an_odd_report_is_shared_with_its_failures_and_poisons_nothing(remote):
    clone = remote.clone()
    endings = {"../out.py::test": BOOM, "-p.py::test": PASS, A: Attempt(Outcome.FAILED, -1.0, BOOM)}
    clone.store(endings, commit_sha="--all", hash_seed=2**40, branch="b" * 9000, time=-5)
    clone.store({A: PASS}, -30)
    warnings = clone.sync()["warnings"]
    assert any("outside the project" in one for one in warnings)
    assert any("dated in the future" in one for one in warnings)
    assert [(one.failure, one.report.commit_sha) for one in remote.synced_clone().results(A)] == [(BOOM, None)]


def test_triage_looks_at_this_clones_own_run_or_else_at_a_synced_one(remote):
    own, other = remote.clone(), remote.clone()
    own.store({B: Failure("KeyError", "mine")}, 2)
    other.store({C: Failure("KeyError", "theirs")}, 1)
    other.sync()
    own.sync()
    assert "mine" in own.reprieve("triage").out
    assert "theirs" in remote.synced_clone().reprieve("triage").out


def test_a_report_that_is_ingested_after_its_copy_becomes_the_clones_own(remote):
    first, second = remote.clone(), remote.clone()
    for clone in (first, second):
        clone.write("run.xml", XML)
    first.reprieve("ingest", "run.xml")
    first.sync()
    second.sync()
    assert second.reprieve("ingest", "run.xml").code == 0
    assert [(one.report.is_synced, one.seconds) for one in second.results(C)] == [(False, 2)]
    assert_fields(second.sync(), received=0, sent=0)


def test_a_test_that_is_waived_later_gets_its_old_passes_and_its_company(remote):
    first = remote.clone()
    for days_ago, ending in ((90, PASS), (80, BOOM), (70, PASS), (60, PASS), (0, PASS)):
        first.store({C: PASS, B: ending}, days_ago, branch="main" if days_ago == 0 else "topic")
    first.sync()
    second = remote.synced_clone()
    assert len(second.results(B)) == 2
    second.waive(f"{B} SKIP (BUG-2)")
    second.sync()
    assert [one.outcome for one in second.results(B)] == [PASSED, FAILED, PASSED, PASSED, PASSED]
    assert second.results(B)[1].position > second.results(B)[1].process


def test_what_was_pruned_is_not_filled_again(remote):
    first = remote.clone()
    first.store({A: BOOM, B: BOOM}, 20)
    first.store({A: PASS, B: PASS}, 19)
    first.sync()
    second = remote.synced_clone()
    assert second.reprieve("prune", "--days=10", "--apply").code == 0
    second.sync()
    assert second.results(B) == []
    assert [one.failure for one in second.results(A)] == [BOOM, None]


@pytest.mark.slow
def test_old_detail_expires_on_main_but_for_a_waived_tests_last_failure(remote):
    clone = remote.clone()
    clone.git("switch", "--quiet", "--create", "topic")
    for days_ago, test in ((70, A), (60, A), (50, B), (1, C)):
        clone.store({"test_a.py::first": PASS, test: BOOM}, days_ago)
        clone.sync()
    assert len(remote.paths("details")) == 4
    clone.git("switch", "--quiet", "main")
    clone.waive()  # as a sweep's edit, which may never be merged
    assert_fields(clone.sync(), expired=2, pushed=True)
    assert remote.git("rev-list", "--count", remote.tip) == "1"
    assert_fields(clone.sync(), expired=0, pushed=False)
    fresh = remote.synced_clone()
    assert [one.failure.is_withheld for test in (A, B, C) for one in fresh.results(test)] == [True, False, True, False]


def test_detail_expires_a_week_at_a_time(remote):
    clone = remote.clone()
    clone.store({B: BOOM}, 35)
    with clone.project.open_history() as database:
        add_sweep(database, StoredSweep(time.time() - 35 * DAY, "c0de", "linux", "linux", {}, []))
    clone.sync()
    assert clone.sync()["expired"] == 0
    assert (len(remote.paths("details")), remote.paths("sweeps")) == (1, [])


def test_a_new_test_costs_one_stretch_of_the_roster(remote):
    clone, suite = remote.clone(), {f"test_a.py::test[{number}]": PASS for number in range(1000)}
    clone.store(suite)
    clone.sync()
    before = len(remote.paths("tests"))
    clone.store(suite | {"test_a.py::test[5]": BOOM})
    clone.store(suite | {"test_a.py::test[500b]": PASS})
    clone.sync()
    assert before > 3
    assert (len(remote.paths("tests")), len(remote.paths("rosters"))) == (before + 1, 2)


def test_a_file_that_is_waived_on_one_platform_costs_nothing_on_another(remote):
    first, second = remote.clone(), remote.clone()
    for clone in (first, second):
        clone.waive("full:win32/test_a.py SKIP (BUG-2)")
    for days_ago in (3, 2, 1):
        first.store({B: PASS}, days_ago)
    first.sync()
    second.sync()
    assert remote.content.count(B) == 1
    assert len(second.results(B)) == 1


@pytest.mark.slow
def test_old_failures_come_with_the_passes_that_ended_them(remote, monkeypatch):
    monkeypatch.setattr(selection, "RECENT", 1)
    first = remote.clone()
    for days_ago, ending in enumerate([SKIP, *[BOOM, PASS, PASS] * 2, BOOM]):
        first.store({B: ending}, 40 * days_ago)
    first.sync()
    outcomes = [one.outcome for one in remote.synced_clone().results(B)]
    assert outcomes == [FAILED, PASSED, FAILED, PASSED, FAILED, SKIPPED]


def test_when_its_order_has_expired_any_test_may_have_been_a_failures_company(remote):
    first, second = remote.clone(), remote.clone()
    first.store({C: PASS, B: BOOM, A: SKIP}, 60)
    first.sync()
    first.sync()
    second.waive(f"{B} SKIP (BUG-2)")
    second.sync()
    (failed,) = second.results(B)
    assert failed.failure.is_withheld
    with second.project.open_history() as database:
        assert list(History(database).ran_in(failed.report.id, failed.process)) == [C, B]
