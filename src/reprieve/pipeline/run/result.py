"""How a stage, and a whole pipeline, ended."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from reprieve.check.problems import Problem
from reprieve.history.pipelines import Outcomes, ReusableResult
from reprieve.machine import Machine
from reprieve.perf.gate import MetricFinding
from reprieve.pipeline.plan import Plan, PlannedStage
from reprieve.results.journal import Journal
from reprieve.results.junit_writer import write_junit
from reprieve.results.outcomes import FAILURES, PASSES, SKIPS, Attempt, Outcome, Result
from reprieve.results.report import as_report
from reprieve.runners.stage.order import without_variant
from reprieve.triage import Triage


class StageState(StrEnum):
    """How a stage or a build ended."""

    PASSED = "passed"
    REUSED = "reused"
    EMPTY = "empty"  # a shard that got no test
    MAINTENANCE = "maintenance"
    FAILED = "failed"
    INFRASTRUCTURE = "infrastructure"
    UNSERVED = "unserved"
    BLOCKED = "blocked"
    ABORTED = "aborted"


_GRAVITY = {**dict.fromkeys(PASSES, 1), Outcome.XFAILED: 2, Outcome.FLAKY: 3, **dict.fromkeys(FAILURES, 4)}
REGRESSED = "regressed"  # the stored outcome of an excused test; its excuse may not hold the next time
DONE = frozenset({StageState.PASSED, StageState.REUSED, StageState.EMPTY})


class PipelineVerdict(StrEnum):
    """How a pipeline ended."""

    PASSED = "passed"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"
    ABORTED = "aborted"


@dataclass
class StageResult:
    """One stage, filled in as it runs."""

    planned: PlannedStage
    state: StageState = StageState.ABORTED
    problems: list[str] = field(default_factory=list)  # why it has that state, where its tests do not say
    notes: list[str] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    reused: Outcomes = field(default_factory=dict)
    tainted: set[str] = field(default_factory=set)
    findings: list[MetricFinding] = field(default_factory=list)
    excused: set[str] = field(default_factory=set)  # they pass the stage, though they missed their gates
    session: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0
    log: Path | None = None
    kept_log: Path | None = None  # the same, where no later pipeline writes
    junit: Path | None = None
    enter: str | None = None  # the command for a shell in its workspace

    @property
    def name(self) -> str:
        return self.planned.stage.name

    def results(self) -> dict[str, Result]:
        """By `Attempt.name_in_stage`."""
        found: dict[str, Result] = {}
        for attempt in self.attempts:
            result = found.setdefault(attempt.name_in_stage, Result(attempt.test))
            # Only a pass makes up for a failure. A test that has lost its GPU skips itself on the retry.
            if not (attempt.outcome in SKIPS and result.outcome in FAILURES):
                result.attempts.append(attempt)
        return found

    def outcomes(self, pipeline: int) -> Outcomes:
        found = dict(self.reused)
        for name, result in self.results().items():
            outcome = REGRESSED if name in self.excused else str(result.outcome)
            found[name] = ReusableResult(outcome, result.attempts[-1].protection, pipeline)
            if name in self.tainted:
                found[name] = ReusableResult(str(Outcome.ERROR), "", pipeline)
        return found

    def worst_results(self) -> dict[str, Result]:
        """For reports, which know a test by its id alone. Of its runs with different options, the worst."""
        worst: dict[str, Result] = {}
        for result in self.results().values():
            other = worst.get(result.test, result)
            worst[result.test] = max(other, result, key=lambda one: _GRAVITY.get(one.outcome, 0))
        return worst

    def platform(self, *, is_remote: bool) -> str:
        """What its evidence is counted under."""
        from_session = as_report(Journal(self.session), Path()).platform if is_remote else Machine({}).label
        return self.planned.stage.platform or from_session or ""

    def counts(self) -> dict[str, int]:
        count = Counter(result.outcome for result in self.results().values())
        return {
            "passed": count[Outcome.PASSED] + count[Outcome.XPASSED],
            "failed": sum(count[outcome] for outcome in FAILURES),
            "flaky": count[Outcome.FLAKY],
            "skipped": count[Outcome.SKIPPED] + count[Outcome.XFAILED],
            "reused": len(self.reused),
        }


@dataclass
class BuildResult:
    """One build step."""

    name: str
    state: StageState
    problem: str | None = None
    log: Path | None = None


@dataclass
class Pipeline:
    """One `reprieve run`, filled in as it goes."""

    id: int
    plan: Plan
    stages: list[StageResult]
    builds: list[BuildResult] = field(default_factory=list)
    check_errors: list[Problem] = field(default_factory=list)
    unproven: dict[str, str] = field(default_factory=dict)  # freed lines that are not shown to pass, and why
    warnings: list[str] = field(default_factory=list)
    triage: Triage | None = None
    run: int | None = None  # that holds its reports in the history
    is_interrupted: bool = False
    is_partial: bool = False
    missing: list[str] = field(default_factory=list)  # the stages of the full plan that have not passed on this tree

    @property
    def verdict(self) -> PipelineVerdict:
        states = {*(one.state for one in self.stages), *(one.state for one in self.builds)}
        if StageState.FAILED in states or self.check_errors:
            return PipelineVerdict.FAILED
        if self.is_interrupted:
            return PipelineVerdict.ABORTED
        return (
            PipelineVerdict.PASSED
            if states <= DONE | {StageState.MAINTENANCE} and not self.unproven
            else PipelineVerdict.INCONCLUSIVE
        )

    @property
    def findings(self) -> list[MetricFinding]:
        return [one for stage in self.stages for one in stage.findings]

    @property
    def has_stages(self) -> bool:
        return any(not one.planned.stage.docs for one in self.stages)

    @property
    def is_complete(self) -> bool:
        """Whether the runs on this tree add up to a full pass."""
        return self.verdict is PipelineVerdict.PASSED and not self.missing


def write_report(result: StageResult, output: Path) -> None:
    if result.planned.stage.command or not (result.attempts or result.reused or result.log):
        return
    result.junit = output / result.name / "junit.xml"
    result.junit.parent.mkdir(parents=True, exist_ok=True)
    results = result.worst_results()
    reused = {without_variant(test): (outcome, pipeline) for test, (outcome, _, pipeline) in result.reused.items()}
    reused = {test: one for test, one in reused.items() if test not in results}
    problems = result.problems or (["the stage was aborted"] if result.state is StageState.ABORTED else [])
    write_junit(result.junit, result.name, results.values(), reused, problems)
