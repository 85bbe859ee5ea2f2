"""What have earlier pipelines on the same tree already shown?"""

from pathlib import Path

import pytest

from reprieve.config.settings import Build, Config
from reprieve.history.pipelines import ReusableResult, StoredStage
from reprieve.pipeline.plan import Plan, PlannedStage, PlanRequest
from reprieve.pipeline.run.reuse import Reuse
from reprieve.project import Project
from reprieve.suite.stages import Stage
from reprieve.waivers.entry import Entry
from reprieve.waivers.grammar import parse_line

FOLDER, PLAN = Path("/project"), Plan(PlanRequest(), None, [])
STAGE = Stage("A10-1", platform="A10", sm="sm86", shards=2)


def pipeline(stage=STAGE, tests=("a.py",), waivers=("a.py::w XFAIL (B-1)",), **settings):
    """A pipeline's memory, still empty, and its one stage."""
    project = Project(Config.default(FOLDER)._replace(**settings), FOLDER)
    return Reuse(project, list(map(parse_line, waivers)), []), PlannedStage(stage, [], list(map(Entry, tests)))


def earlier(state="passed", **outcomes):
    reuse, planned = pipeline()
    results = {test: ReusableResult(outcome, "", 1) for test, outcome in outcomes.items()}
    return StoredStage(1, STAGE.name, reuse.family_key(planned), reuse.key(planned, PLAN), state, results)


def reused(runs, is_enough=lambda test, result: True, **now):
    """`the stage`, or else the names of the tests that need not run."""
    reuse, planned = pipeline(**now)
    for run in runs:
        reuse.add(run)
    usable = reuse.tests(planned, is_enough)
    return "the stage" if reuse.stage(planned, PLAN, usable) else sorted(usable)


CHANGES = {
    "nothing": ({}, "the stage"),
    "the stage's place in its file": ({"stage": STAGE._replace(line=9)}, "the stage"),
    "a waiver's bug": ({"waivers": ["a.py::w XFAIL (B-2)"]}, "the stage"),
    "another platform's waiver": ({"waivers": ["a.py::w XFAIL (B-1)", "full:H100/a.py SKIP"]}, "the stage"),
    "a waiver has gone": ({"waivers": []}, ["a"]),
    "a waiver's match": ({"waivers": ["a.py::w XFAIL (B-1) # match=x"]}, ["a"]),
    "the stage's entries": ({"tests": ["a.py", "b.py"]}, ["a"]),
    "it is another shard of the family": ({"stage": STAGE._replace(name="A10-2", shard=2)}, ["a"]),
    "the stage's variables": ({"stage": STAGE._replace(env={"X": "1"})}, []),
    "the stage's platform": ({"stage": STAGE._replace(platform="A30")}, []),
    "pytest's arguments": ({"pytest_args": ("-x",)}, []),
    "a build": ({"builds": (Build("wheel", "make"),)}, []),
    "the dialect": ({"matching": "trtllm"}, []),
}


@pytest.mark.parametrize(("now", "expected"), CHANGES.values(), ids=CHANGES)
def test_what_a_change_leaves_of_a_stage_that_passed(now, expected):
    assert reused([earlier(a="passed")], **now) == expected


RUNS = {
    "none": ([], []),
    "a stage that failed keeps its other results": (
        [earlier("failed", a="passed", b="failed", c="skipped")],
        ["a", "c"],
    ),
    "a crash and an error are failures": ([earlier("failed", a="crashed", b="error")], []),
    "an aborted stage keeps what had finished": ([earlier("aborted", a="passed")], ["a"]),
    "a later failure cancels a pass": ([earlier(a="passed"), earlier("failed", a="failed")], []),
    "even in a stage that was then aborted": ([earlier(a="passed"), earlier("aborted", a="failed")], []),
    "a later pass cancels a failure": ([earlier("failed", a="failed"), earlier(a="passed")], "the stage"),
    "a later abort alone cancels nothing": ([earlier(a="passed"), earlier("aborted")], "the stage"),
}


@pytest.mark.parametrize(("runs", "expected"), RUNS.values(), ids=RUNS)
def test_what_earlier_runs_leave(runs, expected):
    assert reused(runs) == expected


def test_a_stage_runs_again_for_one_result_that_is_not_enough():
    assert reused([earlier(a="passed", b="skipped")], lambda test, result: result.outcome == "passed") == ["a"]
