"""What a trial says of each of its tests, metrics included, and what many have shown about one."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from reprieve.perf.gate import GateContext, MetricFinding, MetricState, failure_of
from reprieve.perf.judge import MetricGate
from reprieve.project import Project
from reprieve.results.metrics import REGRESSION
from reprieve.results.outcomes import FAILURES, PASSES, Attempt, Failure, Outcome
from reprieve.runners.trials import Trial, TrialRunner
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import lineage

# A test that fails at random looks polluted in one round at most once in four, and in three once in 64.
_ROUNDS = 3


class Diagnosis(StrEnum):
    """Why a test failed its trials."""

    BROKEN = "broken"  # fails alone, and has not passed
    POLLUTED = "polluted"  # passes alone, and fails again after the same tests
    FLAKY = "flaky"


@dataclass(frozen=True)
class FailedTrial:
    """A failure, and how to see it again."""

    error: str
    seed: int
    command: str
    log: Path


@dataclass
class TrialRecord:
    """What this command's trials have shown about one test."""

    test: str
    line: Entry | None = None  # its waiver here
    wanted: int = 0
    runs: int = 0
    failures: int = 0
    seeds: list[int] = field(default_factory=list)
    doubt: str | None = None  # why some trial gave no answer
    first_failure: FailedTrial | None = None
    fails_alone: bool | None = None
    diagnosis: Diagnosis | None = None


@dataclass(frozen=True)
class TrialReading:
    """One trial's word on one test. With nothing set, the test's turn never came."""

    passed: bool = False
    failure: Failure | None = None
    doubt: str | None = None


def read_trial(trial: Trial, test: str) -> TrialReading:
    journal = trial.journal
    if test in journal.results:
        return _read_attempts(trial, journal.results[test].attempts)
    for node in lineage(test):
        if node in journal.collectors:
            return _read_attempts(trial, [journal.collectors[node]])
    if trial.ended_badly:
        return TrialReading()
    return TrialReading(
        doubt="pytest does not run it: settings or a conftest deselect it (see --pytest-args), or its id varies"
    )


def seconds_in(trial: Trial, test: str) -> float:
    results = trial.journal.results
    if test not in results:
        return 0
    if results[test].outcome is Outcome.CRASHED:  # it had all the time that the others did not use
        return trial.seconds - sum(other.seconds for other in results.values())
    return results[test].seconds


def death_of(trial: Trial, where: str | None = None) -> Failure:
    """`where` is for a death outside any test, which only the output can explain."""
    place, output = (f" {where}", f": {trial.last_words()}") if where else ("", "")
    if trial.ending.timed_out:
        return Failure("Timeout", f"no end within the time limit{place}{output}", timed_out=True)
    how = "died" if trial.journal.exit_status is None else "failed"
    return Failure("Crash", f"the process {how}{place} ({trial.ending}){output}")


def is_nobodys_failure(trial: Trial) -> bool:
    """Whether the trial went wrong in a way that any of its tests may have caused."""
    failed = [test for test in trial.tests if test in trial.journal.results and read_trial(trial, test).failure]
    if not failed:
        return trial.ended_badly
    # pytest charges the tear-down of a shared fixture to whichever test happens to be last.
    result = trial.journal.results[failed[0]]
    is_late = result.outcome is Outcome.CRASHED or (result.failure is not None and result.failure.phase == "teardown")
    return len(trial.tests) > 1 and is_late and failed[0] in trial.journal.shared_teardowns


def _read_attempts(trial: Trial, attempts: list[Attempt]) -> TrialReading:
    # Any failed attempt counts: a pass on retry is no evidence.
    for attempt in attempts:
        if attempt.outcome is Outcome.CRASHED:
            return TrialReading(failure=death_of(trial))
        if attempt.outcome is Outcome.INTERRUPTED:
            return TrialReading(failure=Failure("Crash", "pytest stopped in the middle of the test"))
        if attempt.outcome in FAILURES:
            return TrialReading(failure=attempt.failure or Failure("failed", ""))
    for attempt in attempts:
        if attempt.outcome not in PASSES:
            what = "it fails, as its own xfail mark expects" if attempt.outcome is Outcome.XFAILED else "it was skipped"
            return TrialReading(doubt=f"{what}: {attempt.reason}" if attempt.reason else what)
    return TrialReading(passed=bool(attempts))


def try_alone(runner: TrialRunner, test: str, failed: Trial) -> tuple[Trial | None, bool]:
    """A trial in which `test` failed alone, if any; and whether its failure in company always came back.

    These trials repeat a hash seed that is known to be bad, so they are never counted as evidence.
    """
    for _ in range(_ROUNDS):
        alone = runner.run_tests([test], failed.seed)
        if read_trial(alone, test).failure:
            return alone, False
        # The whole list, since later tests' files are imported too; the trial ends at its first failure.
        if not read_trial(runner.run_tests(failed.tests, failed.seed), test).failure:
            return None, False
    return None, True


class TrialGate:
    """As in a pipeline, a suspected regression counts only if it is measured again."""

    def __init__(self, project: Project, platform: str) -> None:
        self.warnings: dict[str, None] = {}
        self.unsettled: dict[str, tuple[TrialReading, Trial]] = {}  # suspicions that wait for another measurement
        self._project = project
        self._platform = platform
        self._suspicions: Counter[str] = Counter()
        with project.open_history() as database:
            self._measuring = set(MetricGate(project, database).names)

    def read_pass(self, record: TrialRecord, trial: Trial) -> TrialReading:
        test, found = record.test, self._judge(record.test, trial)
        self.unsettled.pop(test, None)
        if failing := [one for one in found if one.blocks]:
            reading = TrialReading(failure=failure_of(failing))
            self._suspicions[test] += 1
            may_be_noise = all(one.state is MetricState.REGRESSION for one in failing)
            if may_be_noise and self._suspicions[test] <= self._project.config.perf.remeasure:
                self.unsettled[test] = (reading, trial)
                return TrialReading()
            del self._suspicions[test]
            return reading
        del self._suspicions[test]
        unjudged = [one for one in found if one.state is MetricState.NO_BASELINE]
        self.warnings |= dict.fromkeys(one.line for one in unjudged)
        is_waived_for_speed = record.line and (record.line.match or "").startswith(REGRESSION)
        if is_waived_for_speed and (unjudged or not any(one.metric.gate for one in found)):
            cause = unjudged[0].message if unjudged else "it recorded no gated metric"
            return TrialReading(doubt=f"it is waived for a regression, and {cause}")
        return TrialReading(passed=True)

    def _judge(self, test: str, trial: Trial) -> list[MetricFinding]:
        metrics = trial.journal.results[test].attempts[-1].metrics
        if not metrics and test not in self._measuring:
            return []
        with self._project.open_history() as database:
            # After the merge the gate is the stricter, and a released test has to meet that one too.
            return MetricGate(self._project, database).judge(
                test, metrics, GateContext(self._platform, after_merge=True)
            )
