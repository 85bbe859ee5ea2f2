"""How many runs a test still needs, by a real history and repository."""

from datetime import date

import pytest

from tests.trials import STEERED, THREE_RUNS, X, ingest, project, result, runs_needed, store_trials


def waived(box, *lines):
    project(box, STEERED, *lines, settings=THREE_RUNS)


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--junitxml", "--reprieve-journal"])
def test_ordinary_runs_of_an_xfail_waiver_on_main_are_evidence(box, flag):
    def night(name):
        box.pytest(f"{flag}={name}.xml")
        box.reprieve("ingest", f"{name}.xml")

    waived(box)
    night("before")
    box.waive(f"{X} XFAIL (B-1)")
    box.commit()
    night("passing")
    assert runs_needed() == 2
    box.write("../fail", "")
    night("failing")
    assert runs_needed() == 7


@pytest.mark.parametrize(
    ("flags", "needed"),
    [
        pytest.param([], 2, id="main, here"),
        pytest.param(["--branch=feature"], 3, id="another branch"),
        pytest.param(["--platform=A10"], 3, id="another platform"),
    ],
)
def test_where_an_ordinary_pass_counts(box, flags, needed):
    waived(box, f"{X} XFAIL (B-1)")
    ingest(box, result("test_x"), args=flags)
    assert runs_needed() == needed


def test_passes_that_say_nothing_of_this_waiver_do_not_count(box):
    waived(box)
    store_trials("..")
    box.waive(f"{X} SKIP (B-1) # since={date.today()}")
    box.commit()
    ingest(box, result("test_x"), times=3)
    assert runs_needed() == 3


def test_a_pass_that_may_be_from_before_the_waiver_is_no_evidence(box):
    waived(box)
    ingest(box, result("test_x"), times=3)
    ingest(box, result("test_x"), args=["--commit=0123abcd", "--time=2020-01-01"])
    box.reprieve("waive", X, "--bug=B-1", "--xfail")
    assert runs_needed() == 3
    ingest(box, result("test_x"))
    assert runs_needed() == 2


def test_passes_on_an_uncommitted_fix_count_only_while_it_is_there(box):
    waived(box, f"{X} SKIP (B-1)")
    box.write("test_a.py", STEERED + "\n# an uncommitted fix")
    store_trials("..")
    assert runs_needed() == 1
    box.git("checkout", "test_a.py")
    assert runs_needed() == 3


def test_a_machines_failure_is_no_evidence_and_a_retry_is_no_pass(box):
    waived(box, f"{X} XFAIL")
    ingest(box, result("test_x"))
    ingest(box, result("test_x", "OSError: No space left on device"))
    assert runs_needed() == 2
    ingest(box, result("test_x"), result("test_x"))
    assert runs_needed() == 7


def test_evidence_ends_when_the_test_is_unwaived_by_hand(box):
    waived(box, f"{X} SKIP (B-1)")
    store_trials("...")
    box.reprieve("unwaive", "test_a.py")
    box.reprieve("waive", X, "--bug=B-2")
    assert runs_needed() == 3


def test_a_shallow_clone_keeps_mains_evidence_and_takes_no_other(box, monkeypatch):
    monkeypatch.setenv("REPRIEVE_DATABASE", str(box.folder.parent / "history.db"))
    waived(box, f"{X} SKIP")
    store_trials(".")
    box.git("checkout", "-q", "--detach")
    box.write("fix.py", "")
    box.commit("Never merged")
    store_trials(".")
    box.git("checkout", "-q", "main")
    box.commit()
    box.git("clone", "-q", "--depth=1", box.folder.as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    assert runs_needed() == 2


def test_a_test_that_always_failed_needs_few_runs_only_after_a_code_change(box):
    project(box, STEERED, settings="")
    ingest(box, result("test_x"))
    ingest(box, result("test_x", "ValueError: old"), times=5)
    box.waive(f"{X} SKIP (B-1)")
    box.write("README.md", "Neither the list nor prose is code.")
    box.commit()
    assert runs_needed() == 64
    box.git("checkout", "-qb", "unchanged")
    store_trials(".")
    assert runs_needed() == 63
    box.git("checkout", "-q", "main")
    box.write("lib.py", "FIXED = True")
    box.commit("Fix it")
    assert runs_needed() == 10
