"""What a trial says of each of its tests, and what many have shown about one."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from reprieve.history.reproductions import Reproduction
from reprieve.results.journal import DEATH
from reprieve.results.outcomes import FAILURES, PASSES, Attempt, Failure, Outcome
from reprieve.runners.trials import Trial
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import lineage


class Diagnosis(StrEnum):
    """Why a test failed its trials."""

    BROKEN = "broken"  # fails alone, and has not passed
    POLLUTED = "polluted"  # passes alone, and fails again after the same tests
    FLAKY = "flaky"
    POLLUTES = "pollutes"  # passes, and breaks a later test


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
    runs: int = 0
    failures: int = 0
    seeds: list[int] = field(default_factory=list)
    doubt: str | None = None  # why some trial gave no answer
    first_failure: FailedTrial | None = None
    fails_alone: bool | None = None
    diagnosis: Diagnosis | None = None
    reproduction: Reproduction | None = None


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
            own = attempt.failure or DEATH
            return TrialReading(
                failure=replace(death_of(trial), output=own.output) if own.message == DEATH.message else own
            )
        if attempt.outcome is Outcome.INTERRUPTED:
            return TrialReading(failure=Failure("Crash", "pytest stopped in the middle of the test"))
        if attempt.outcome in FAILURES:
            return TrialReading(failure=attempt.failure or Failure("failed", ""))
    for attempt in attempts:
        if attempt.outcome not in PASSES:
            what = "it fails, as its own xfail mark expects" if attempt.outcome is Outcome.XFAILED else "it was skipped"
            return TrialReading(doubt=f"{what}: {attempt.reason}" if attempt.reason else what)
    return TrialReading(passed=bool(attempts))
