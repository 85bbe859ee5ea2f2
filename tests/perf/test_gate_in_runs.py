"""The performance gate in pipelines and trials."""

import shutil

import pytest

from tests.metrics import store
from tests.pipelines import run
from tests.sandbox import assert_fields
from tests.test_example import EXAMPLE
from tests.trials import TWO_RUNS

pytestmark = pytest.mark.slow

SOURCE = """
    import pathlib

    def test_speed(record_metric):
        \"""Takes the next of the speeds, and stays with the last.\"""
        with open("../ran", "a") as file:
            print("speed", file=file)
        speeds = pathlib.Path("../speeds").read_text().split()
        pathlib.Path("../speeds").write_text(" ".join(speeds[1:] or speeds))
        record_metric("speed", float(speeds[0]))

    def test_plain():
        print("plain", file=open("../ran", "a"))
"""
TEST = "test_a.py::test_speed"


@pytest.fixture
def measuring(box):
    """A function that runs a new commit's pipeline at these speeds."""
    box.write("test_a.py", SOURCE)
    box.write("reprieve.toml", TWO_RUNS + "perf.min-history = 1")
    box.write("stages.yml", "stages: {CPU-1: {}}")
    box.commit()

    def pipeline(speeds, *flags, branch="work"):
        box.git("checkout", "-qB", branch)
        box.write("lib.py", f"# {box.git('rev-parse', 'HEAD')}")
        box.commit()
        box.write("../speeds", speeds)
        return run(box, *flags)

    return pipeline


def store_on_main(box, *speeds):
    store(box, *speeds, stage="CPU-1", classname="test_a", unit="")


def test_a_regression_fails_a_change_only_if_it_is_measured_again(box, measuring):
    first = measuring("100", branch="main")
    assert first["code"] == 0
    assert "1 metric not judged" in first["summary"]
    spike = measuring("50 100")
    assert spike["code"] == 0
    assert spike["ran"] == ["plain", "speed", "speed"]
    assert spike["regressions"] == []
    slow = measuring("50")
    assert slow["code"] == 1
    assert slow["groups"][0]["kind"] == "regression"
    assert slow["regressions"][0]["baseline"] == 100
    assert box.reprieve("perf", slow["stages"][0]["junit"], "--stage=CPU-1").code == 1
    assert run(box)["code"] == 1
    assert box.lines("../ran") == ["speed", "speed"]
    box.reprieve("accept", TEST, "speed", "--value=50", "--reason=Safer")
    assert run(box)["code"] == 0


def test_it_only_warns_after_the_merge_and_blames_no_change_for_what_main_has(box, measuring):
    store_on_main(box, 100)
    for branch, excuse in (("main", "it is already merged"), ("work", "the main branch has it too")):
        found = measuring("50", branch=branch)
        assert found["code"] == 0
        assert found["regressions"][0]["excuse"] == excuse
        assert excuse in found["warnings"][0]
    assert run(box)["ran"] == ["speed"]  # its excuse may be gone
    assert measuring("25")["code"] == 1
    box.write("stages.yml", "stages: {CPU-FUNCTIONAL-ONLY-1: {}}")
    found = measuring("25")
    assert found["code"] == 0
    assert found["ran"] == ["plain", "speed"]
    assert len(found["regressions"]) == 1


def test_a_test_that_is_still_slow_cannot_be_unwaived_or_released(box, measuring):
    store_on_main(box, 100)
    box.waive(f'{TEST} XFAIL (B-1) # match="PerfRegression: speed regressed"')
    store_on_main(box, 50, 50)
    assert measuring("50", branch="main")["regressions"][0]["excuse"] == "it is waived"
    (kept,) = box.reprieve("sweep", "--json").json["waivers"]
    assert kept["decision"] == "keep"
    assert "speed regressed by 50.0%" in kept["why"]
    assert box.reprieve("verify", TEST, "--json").json["tests"][0]["verdict"] == "failing"
    box.waive()
    found = measuring("50", "--base=main")
    assert found["verdict"] == "inconclusive"
    assert list(found["unproven"]) == [TEST]


def test_a_trial_forgives_one_spike_and_needs_a_baseline_to_release_a_regression(box, measuring):
    store_on_main(box, 100)
    box.waive(f'{TEST} SKIP (B-1) # match="PerfRegression"')
    box.write("../speeds", "100 50 100")
    assert box.reprieve("verify", TEST).code == 0
    elsewhere = box.reprieve("verify", TEST, "--platform=other")
    assert elsewhere.code == 3
    assert "too little history" in elsewhere.out


def test_a_planted_slowdown_goes_through_gate_triage_waiver_fix_and_release(box):
    shutil.copytree(EXAMPLE, box.folder, dirs_exist_ok=True)
    box.write("reprieve.toml", TWO_RUNS + "perf.min-history = 3")
    box.commit()
    test = "tests/test_throughput.py::test_throughput"

    def nightly(seed):
        ran = box.pytest(test, "--reprieve-journal=../j.jsonl", PYTHONHASHSEED=str(seed))
        box.reprieve("ingest", "../j.jsonl")
        return ran.outcomes["test_throughput"], box.reprieve("perf").code

    assert [nightly(seed)[1] for seed in range(1, 5)] == [3, 3, 3, 0]
    box.git("apply", "slowdowns/batching.patch")
    bad = box.commit("Admit requests in groups")
    assert nightly(8) == ("passed", 1)
    (group,) = box.reprieve("triage", "--apply", "--bug=BUG-7", "--json").json["groups"]
    assert_fields(group, kind="regression", tests=[test], first_bad=bad)
    box.commit("Waive")
    assert nightly(9)[0] == "skipped"
    assert box.reprieve("sweep", "--apply", "--seed=1", "--json").json["waivers"][0]["decision"] == "keep"
    box.git("apply", "--reverse", "slowdowns/batching.patch")
    box.commit("Fill the batch again")
    assert box.reprieve("sweep", "--apply", "--seed=2", "--json").json["waivers"][0]["decision"] == "release"
    assert nightly(10) == ("passed", 0)
