"""Have the tests that a change frees really passed?"""

from pathlib import Path

import pytest

from reprieve.config.settings import Config
from reprieve.history.pipelines import ReusableResult, StoredStage
from reprieve.pipeline.plan import Plan, PlanRequest
from reprieve.pipeline.plan.change import FreedLine
from reprieve.pipeline.run.unwaived import FreedTests
from reprieve.project import Project
from reprieve.suite.stages import Stage
from reprieve.waivers.grammar import parse_line

TEST = "a.py::t"


def freed(stages=("A10", "H100"), is_dead=False):
    """A change that removes the line of `TEST`, which these stages have."""
    line, folder = parse_line(f"{TEST} SKIP"), Path("/project")
    gone = FreedLine(line, {name: [(line, line)] for name in stages}, is_dead)
    return FreedTests(Project(Config.default(folder), folder), Plan(PlanRequest(), None, [], freed=[gone]))


def result(outcome, test=TEST, protection=""):
    return {test: ReusableResult(outcome, protection, 1)}


PASSED, SKIPPED, FLAKY = result("passed"), result("skipped"), result("flaky")
STILL_WAIVED = result("xfailed", protection="XFAIL ")
# The outcomes of the stages that passed, and why the line is not proven.
CASES = {
    "it passes everywhere": ({"A10": PASSED, "H100": PASSED}, None),
    "it skips itself on some hardware": ({"A10": SKIPPED, "H100": PASSED}, None),
    "it skips itself everywhere": ({"A10": SKIPPED, "H100": SKIPPED}, f"{TEST} was skipped on A10"),
    "its file skips itself": ({"A10": result("skipped", "a.py")}, "a.py was skipped on A10"),
    "it passes only on retry somewhere": ({"A10": PASSED, "H100": FLAKY}, f"{TEST} was flaky on H100"),
    "one of its parameters does": ({"A10": PASSED | result("flaky", f"{TEST}[1]")}, f"{TEST}[1] was flaky on A10"),
    "another test does": ({"A10": PASSED | result("flaky", f"{TEST}2")}, None),
    "another line still waives it": ({"A10": STILL_WAIVED, "H100": STILL_WAIVED}, None),
    "its stages failed, and speak for themselves": ({}, None),
}


@pytest.mark.parametrize(("outcomes", "why"), CASES.values(), ids=CASES)
def test_why_a_line_is_unproven(outcomes, why):
    unproven, _ = freed().judge(outcomes, set(), blocks_unrun=True)
    assert unproven.get(TEST) == why


def test_a_stage_in_maintenance_leaves_it_unproven():
    unproven, _ = freed().judge({"A10": PASSED}, {"H100"}, blocks_unrun=False)
    assert unproven == {TEST: "H100 is in maintenance"}


def test_a_skip_beside_a_pass_is_a_warning():
    _, warnings = freed().judge({"A10": SKIPPED, "H100": PASSED}, set(), blocks_unrun=False)
    assert warnings == [f"unwaived, and not shown to pass: {TEST} was skipped on A10"]


UNRUN = {
    "no stage has it": (freed([]), True, "no stage runs it"),
    "its stage leaves it out": (freed(["A10"]), True, "its stages leave its tests out"),
    "the project allows that": (freed(["A10"]), False, None),
    "the test is gone": (freed([], is_dead=True), True, None),
}


@pytest.mark.parametrize(("tests", "blocks", "why"), UNRUN.values(), ids=UNRUN)
def test_a_test_that_never_ran(tests, blocks, why):
    unproven, _ = tests.judge({"A10": {}}, set(), blocks_unrun=blocks)
    assert unproven.get(TEST) == why


REUSABLE = {
    "a pass": ("A10", PASSED, True),
    "a skip": ("A10", SKIPPED, False),
    "a pass on retry": ("A10", FLAKY, False),
    "a result under another waiver": ("A10", STILL_WAIVED, True),
    "another test's skip": ("A10", result("skipped", "b.py::t"), True),
    "a skip where the line never applied": ("B200", SKIPPED, True),
}


@pytest.mark.parametrize(("stage", "outcomes", "expected"), REUSABLE.values(), ids=REUSABLE)
def test_which_earlier_result_is_enough(stage, outcomes, expected):
    ((test, earlier),) = outcomes.items()
    assert freed().is_enough(Stage(stage), test, earlier) is expected


def ran(stage, outcomes, state="passed"):
    return StoredStage(1, stage, "", "", state, outcomes)


UNTESTED = {
    "nothing has run": ([], "A10, H100"),
    "one stage has passed": ([ran("A10", PASSED)], "H100"),
    "both have": ([ran("A10", PASSED), ran("H100", PASSED)], None),
    "it passed in a stage that was aborted": ([ran("A10", PASSED, "aborted")], "H100"),
    "a later failure cancels a pass": ([ran("A10", PASSED), ran("A10", result("failed"), "failed")], "A10, H100"),
    "the stage passed while the line skipped it": ([ran("A10", result("skipped", protection="SKIP"))], "A10, H100"),
}


@pytest.mark.parametrize(("runs", "stages"), UNTESTED.values(), ids=UNTESTED)
def test_where_it_is_still_untested(runs, stages):
    assert freed().untested(runs) == ([f"{TEST} ({stages})"] if stages else [])
