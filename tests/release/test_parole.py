"""Parole, and what a sweep's budget buys."""

import pytest

from reprieve.release.parole import PROBES, ParoleBar, ParoleCase, bar_to_parole
from tests.pipelines import suite
from tests.sandbox import assert_fields
from tests.trials import (
    STEERED,
    THREE_RUNS,
    X,
    decisions,
    ingest,
    ordinary_run,
    project,
    result,
    store_trials,
    sweep,
)

BARS = {
    "enough clean probes": (ParoleCase(PROBES), None),
    "one too few": (ParoleCase(PROBES - 1), ParoleBar.TOO_FEW_PROBES),
    "a crash": (ParoleCase(50, is_lethal=True), ParoleBar.LETHAL),
    "a crash that is proven gone": (ParoleCase(64, is_proven=True, is_lethal=True), None),
    "a relapse, and the same code": (ParoleCase(PROBES, relapses=1, has_new_code=False), ParoleBar.UNCHANGED),
    "a relapse, and new code": (ParoleCase(PROBES, relapses=1), None),
    "a second relapse, six days ago": (ParoleCase(PROBES, relapses=2, days_since_relapse=6), ParoleBar.TOO_SOON),
    "a second relapse, a week ago": (ParoleCase(PROBES, relapses=2, days_since_relapse=7), None),
}


@pytest.mark.parametrize(("case", "bar"), BARS.values(), ids=BARS)
def test_who_may_go_on_parole(case, bar):
    assert bar_to_parole(case) is bar


ASSERTION = "AssertionError: assert"
PAROLED = f'{X} XFAIL (B-1) # match="{ASSERTION}" parole=true'


HALF_AN_HOUR_EACH = """import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    report.duration = 1800 if call.when == "call" else 0
    return report"""


def dear_test(box, error=ASSERTION):
    """It has failed, and has been waived and fixed."""
    box.write("conftest.py", HALF_AN_HOUR_EACH)
    project(box, STEERED, settings="sweep.budget = '2h'")
    if error:
        ingest(box, result("test_x", error))
    box.waive(f"{X} SKIP (B-1)")
    box.commit()


@pytest.mark.slow
def test_a_dear_test_goes_on_parole_and_ordinary_runs_release_it(box):
    dear_test(box)
    found = sweep(box, "--apply")["test_x"]
    assert_fields(found, decision="parole", route="parole", runs=PROBES)
    assert box.lines() == [PAROLED]
    box.commit("Parole")
    assert box.reprieve("check").code == 0

    ingest(box, result("test_x").replace('time="0.1"', 'time="1800"'))
    assert_fields(sweep(box, "--apply")["test_x"], decision="keep", runs=0)
    ingest(box, result("test_x").replace('time="0.1"', 'time="1800"'), times=60)
    assert_fields(sweep(box, "--apply")["test_x"], decision="release", runs=0)
    assert box.lines() == []


@pytest.mark.slow
def test_a_relapse_sends_it_back_until_the_code_changes(box):
    dear_test(box)
    store_trials("..", seconds=1800)
    sweep(box, "--apply", "--no-rehearsal")
    box.commit("Parole")
    box.write("../fail", "")
    ordinary_run(box)
    (box.folder.parent / "fail").unlink()
    assert_fields(sweep(box, "--apply")["test_x"], decision="relapse", runs=0)
    assert box.lines() == [f'{X} SKIP (B-1) # match="{ASSERTION}"']
    box.commit("Back")

    store_trials("...", seconds=1800)
    assert ParoleBar.UNCHANGED in sweep(box, "--budget=1s")["test_x"]["why"]
    box.write("lib.py", "")
    box.commit("Another fix")
    assert sweep(box, "--no-rehearsal")["test_x"]["decision"] == "parole"


def test_a_test_that_crashed_its_process_gets_no_parole(box):
    dear_test(box, "RuntimeError: CUDA error: an illegal memory access was encountered")
    store_trials("...", seconds=1800)
    found = sweep(box, "--apply", "--budget=1s")["test_x"]
    assert found["decision"] == "keep"
    assert ParoleBar.LETHAL in found["why"]


@pytest.mark.slow
def test_with_no_recorded_failure_parole_forgives_any(box):
    dear_test(box, None)
    store_trials("..", seconds=1800)
    assert "forgives any error" in sweep(box, "--apply")["test_x"]["why"]
    assert box.lines() == [f"{X} XFAIL (B-1) # parole=true"]


@pytest.mark.slow
def test_a_failure_on_a_python_that_is_not_here_leads_to_parole_and_only_that_python_ends_it(box):
    project(box, STEERED, settings=THREE_RUNS)
    box.write("../fail", "")
    ordinary_run(box, python="3.99")
    (box.folder.parent / "fail").unlink()
    box.waive(f"{X} SKIP (B-1)")
    box.commit()
    assert_fields(sweep(box, "--apply")["test_x"], decision="parole", runs=PROBES)
    box.commit("Parole")
    assert sweep(box, "--apply")["test_x"]["decision"] == "keep"
    for _ in range(3):
        ordinary_run(box, python="3.99")
    assert sweep(box, "--apply")["test_x"]["decision"] == "release"


def test_a_rehearsal_that_does_not_fit_leads_to_parole(box):
    project(box, STEERED + "\ndef test_long(): pass", f"{X} SKIP (B-1)")
    ingest(box, result("test_long").replace('time="0.1"', 'time="7200"'))
    found = sweep(box, "--apply")["test_x"]
    assert found["decision"] == "parole"
    assert "no room for its rehearsal" in found["why"]


def test_a_test_longer_than_the_budget_still_gets_its_probe(box):
    project(box, "import time\ndef test_x(): time.sleep(1)", f"{X} SKIP (B-1)", settings="")
    store_trials(".", seconds=20)  # which also leaves a busy machine the time to start it
    assert sweep(box, "--budget=0.2s")["test_x"]["runs"] == 1


def test_the_estimate_runs_no_test_and_counts_gpus(box):
    stages = {"H100-4_GPUs-1": {"tests": "x near"}}
    suite(box, stages, x="pass", near="pass")
    box.waive(f"{X} SKIP (B-1)")
    box.commit()
    store_trials("." * 4, platform="H100", seconds=1800)
    found = box.reprieve("sweep", "--estimate", "--platform=H100", "--budget=8gpuh", "--no-rehearsal", "--json").json
    assert_fields(found, runs=60, hours=30, gpu_hours=120, budgets=15)
    assert not (box.folder.parent / "ran").exists()
    box.reprieve("sweep", "--estimate", "--apply").assert_refused("runs no test")


@pytest.mark.slow
def test_a_sweep_of_one_bug_leaves_the_other_lines_alone(box):
    project(box, "def test_x(): pass\ndef test_y(): pass", f"{X} SKIP (B-1)", "test_a.py::test_y SKIP (B-2)")
    assert decisions(sweep(box, "--bug=B-2", "--apply")) == {"test_y": "release"}
    assert box.lines() == [f"{X} SKIP (B-1)"]
    box.reprieve("sweep", "--bug=B-3").assert_refused("B-3")
