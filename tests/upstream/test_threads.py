"""Five pull requests that TensorRT-LLM's people made by hand, done from the command line on Slurm."""

import pytest

from tests.trials import TWO_RUNS
from tests.upstream.checkout import (
    AGGREGATED,
    DISAGGREGATED,
    FOUR_GPUS,
    QUANTIZED,
    SANITY,
    SCALED,
    STAGE,
    TWO_NODES,
    WAIVERS,
    WAIVES,
)

QA = "RTX_PRO_6000_Blackwell_Server_Edition"
TRACKER = """
    case $1 in
    *6877254) echo '{"state": "duplicate", "duplicate_of": "6713424"}';;
    *) echo '{"state": "open"}';;
    esac
"""


@pytest.fixture
def branch(box, checkout, cluster):
    box.write("tracker.sh", TRACKER)
    checkout.init(f'{TWO_RUNS}tracker.command = "sh tracker.sh"\nrunner.kind = "slurm"\n')
    box.git("checkout", "--quiet", "-b", "change")


def run(box, *flags):
    done = box.reprieve("run", "--base=main", "--json", *flags)
    return done.code, {stage["name"]: stage["state"] for stage in done.json["stages"]}


def test_auto_waive_of_a_qa_run(box, checkout):
    checkout.init()
    checkout.jenkins(STAGE, tests=[QUANTIZED])
    box.reprieve("ingest", "../out")
    checkout.plant("fp8")
    checkout.jenkins(QA, tests=[QUANTIZED])
    box.git("checkout", "--quiet", "-b", "change")
    assert box.reprieve("triage", "../out", "--apply", "--bug=6313072").code == 0
    assert f"full:{QA}/{QUANTIZED} SKIP (https://nvbugs/6313072)" in "\n".join(box.lines(WAIVES))
    assert run(box, "--stage-list=") == (0, {})
    assert checkout.jenkins(QA, tests=[QUANTIZED]).code == 0


def test_a_fix_that_unwaives_its_test(box, checkout, branch):
    assert box.reprieve("unwaive", "--bug=https://nvbugs/5955792").code == 0
    checkout.plant("mtp1")
    assert run(box) == (1, {FOUR_GPUS: "failed"})
    checkout.plant()
    assert run(box, f"--stage-list={FOUR_GPUS}") == (0, {FOUR_GPUS: "passed"})


def test_unwaive_after_many_runs(box, checkout, branch):
    done = box.reprieve("verify", SCALED, "--platform=DGX_B200", "--apply")
    assert done.code == 0, done
    assert box.lines(WAIVES) == WAIVERS[1:]
    assert "also freed for tests/integration/test_lists/qa/function_core.txt" in done.err


def test_unwaive_perf_sanity_after_a_fix(box, checkout, branch):
    box.reprieve("waive", AGGREGATED, "--bug=6280721")
    box.git("branch", "--force", "main", box.commit())
    assert box.reprieve("unwaive", "--bug=6280721").code == 0
    flags = "--post-merge", "--disable-fail-fast", "--stage-list=*PerfSanity*"
    assert run(box, *flags) == (0, {SANITY: "passed", TWO_NODES: "passed"})
    assert checkout.ran() == ["aggr"]


def test_unwaive_under_the_original_of_a_duplicate_and_run_on_two_nodes(box, checkout, branch):
    done = box.reprieve("unwaive", "--bug=https://nvbugs/6713424")
    assert DISAGGREGATED in done.err
    assert box.lines(WAIVES) == [line for line in WAIVERS if DISAGGREGATED not in line]
    assert run(box, f"--stage-list={TWO_NODES}") == (0, {TWO_NODES: "passed"})
    assert checkout.ran() == ["disagg"]
    assert sorted(box.lines("../ranks")) == ["serving 0 b1", "serving 1 b2"]
