"""Sharing fresh processes among tests until each has its runs or has failed."""

import random
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

from reprieve.errors import ReprieveError, place
from reprieve.release.ledger import Ledger, Standing
from reprieve.release.trials.readings import (
    Diagnosis,
    FailedTrial,
    TrialGate,
    TrialReading,
    TrialRecord,
    death_of,
    is_nobodys_failure,
    read_trial,
    seconds_in,
    try_alone,
)
from reprieve.results.kinds import OF_THE_GATE
from reprieve.results.outcomes import Attempt, Failure, Outcome
from reprieve.runners.trials import Trial, TrialRunner
from reprieve.runners.watch import has_run_all
from reprieve.text import counted
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of

MAX_RUNS = 100_000
# Work for a thread, and what the main thread does with its result.
_Task = tuple[Callable[[], Any], Callable[[Any], None]]


@dataclass(frozen=True)
class TrialOptions:
    """How the user wants trials run."""

    runs: int | None = None  # of each test; by default, what the release rule still needs
    isolate: bool = False
    keep_going: bool = False
    seed: int | None = None
    diagnose: bool = True


def refuse_too_many(runs: int) -> None:
    if runs > MAX_RUNS:
        raise ReprieveError(f"{runs:,} runs of each test is past the limit of {MAX_RUNS:,}")


class Schedule:
    """Chooses the tests of each trial, and counts what it shows."""

    def __init__(self, runner: TrialRunner, records: list[TrialRecord], options: TrialOptions, ledger: Ledger) -> None:
        self.warnings: list[str] = []
        self._runner = runner
        self._records = {record.test: record for record in records}
        self._options = options
        self._ledger = ledger
        self._gate = TrialGate(ledger.project, ledger.machine.label)
        self._chance = random.Random(options.seed)
        self._attempts: list[Attempt] = []
        self._begun_again: list[TrialRecord] = []
        self._seeds: set[int] = set()
        self._under_way: Counter[str] = Counter()
        self._diagnoses: list[_Task] = []
        self._batches = self._first_batches()  # tests that may share a process
        self._set_counts(records)

    def run(self, on_progress: Callable[[int, int], None]) -> bool:
        """False if it was interrupted. The trials that had ended are in the history all the same."""
        try:
            self._run(on_progress)
        except KeyboardInterrupt:
            self.warnings.append("interrupted: these are the trials so far, and the list is unchanged")
            return False
        finally:
            self.warnings += self._gate.warnings
        return True

    def _run(self, on_progress: Callable[[int, int], None]) -> None:
        running: dict[Future[Any], Callable[[Any], None]] = {}
        with ThreadPoolExecutor(self._runner.runner.jobs) as threads:
            try:
                while True:
                    while len(running) < self._runner.runner.jobs and (task := self._next_task()):
                        running[threads.submit(task[0])] = task[1]
                    on_progress(*self._progress())
                    if not running:
                        return self._count_suspicions()
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        running.pop(future)(future.result())
            except BaseException:
                self._runner.cancel.set()
                raise

    def _count_suspicions(self) -> None:
        """Or short sweeps would count a slow test's lucky runs, and none of its others."""
        for test, (reading, trial) in self._gate.unsettled.items():
            self._attempts = []
            self._count(self._records[test], reading, trial)
            self._ledger.add_trial(trial.seed, self._attempts)

    def _set_counts(self, records: list[TrialRecord]) -> None:
        self._ledger.load(record.test for record in records)
        for record in records:
            record.wanted = self._runs_wanted(self._ledger.standing(record.test, record.line))

    def _runs_wanted(self, standing: Standing) -> int:
        if self._options.runs or standing.runs_left:
            return self._options.runs or standing.runs_left
        # The evidence is complete, but whoever asks again after a change wants to hear about that change.
        return 1 if standing.is_confirmed else self._ledger.rule.runs_needed

    def _first_batches(self) -> list[list[str]]:
        if self._options.isolate:
            return [[test] for test in self._records]
        batches: dict[object, list[str]] = {}
        for test in self._records:
            batches.setdefault(self._runner.process_key(Entry(test)), []).append(test)
        return list(batches.values())

    def _runs_left(self, record: TrialRecord) -> int:
        is_dropped = record.doubt is not None or (record.failures and not self._options.keep_going)
        return 0 if is_dropped else record.wanted - record.runs

    def _progress(self) -> tuple[int, int]:
        done = sum(record.runs for record in self._records.values())
        return done, done + sum(map(self._runs_left, self._records.values()))

    def _next_task(self) -> _Task | None:
        if self._diagnoses:
            return self._diagnoses.pop(0)
        if not (tests := self._next_tests()):
            return None
        self._chance.shuffle(tests)
        # A trial ends at its first failure, so tests that are known to fail go last.
        tests.sort(key=lambda test: self._records[test].failures > 0)
        self._under_way.update(tests)
        return partial(self._runner.run_tests, tests, self._new_seed()), self._take

    def _next_tests(self) -> list[str]:
        for index, batch in enumerate(self._batches):
            if tests := list(filter(self._needs_a_run, batch)):
                self._batches.append(self._batches.pop(index))  # take turns
                return tests
        return []

    def _needs_a_run(self, test: str) -> bool:
        return self._runs_left(self._records[test]) > self._under_way[test]

    def _new_seed(self) -> int:
        while (seed := self._chance.randrange(1, 2**32)) in self._seeds:
            continue
        self._seeds.add(seed)
        return seed

    def _take(self, trial: Trial) -> None:
        self._under_way.subtract(trial.tests)
        self._attempts, self._begun_again = [], []
        if trial.was_cut:
            self._take_cut(trial)
        elif is_nobodys_failure(trial):
            self._take_nobodys_failure(trial)
        else:
            self._take_readings(trial)
        if self._attempts:
            self._ledger.add_trial(trial.seed, self._attempts)
        if self._begun_again:
            self._set_counts(self._begun_again)

    def _take_cut(self, trial: Trial) -> None:
        results = trial.journal.results
        begun = [test for test in trial.tests if test in results and results[test].attempts]
        for test in begun or trial.tests:
            reading = read_trial(trial, test) if begun else TrialReading()
            is_cut = not begun or results[test].outcome in (Outcome.CRASHED, Outcome.INTERRUPTED)
            # A pass does not count if its process then would not end.
            if is_cut or (reading.passed and has_run_all(trial.journal)):
                seconds = seconds_in(trial, test) if begun and is_cut else trial.seconds
                self._attempts.append(Attempt(Outcome.SKIPPED, seconds, test=test))  # it has had its turn
            else:
                self._count(self._records[test], reading, trial)

    def _take_readings(self, trial: Trial) -> None:
        readings = {test: read_trial(trial, test) for test in trial.tests}
        if all(reading == TrialReading() for reading in readings.values()):
            self._runner.keep(trial)
            readings = dict.fromkeys(readings, TrialReading(doubt=f"pytest ran no test (see {place(trial.log)})"))
        for test, reading in readings.items():
            self._count(self._records[test], reading, trial)

    def _count(self, record: TrialRecord, reading: TrialReading, trial: Trial, *, is_own_fault: bool = False) -> None:
        if reading.passed:
            reading = self._gate.read_pass(record, trial)
        if reading.doubt:
            record.doubt = record.doubt or reading.doubt
            self._note(record, Outcome.SKIPPED, trial)
        elif reading.passed:
            # Only a pass while it is waived can speak for its waiver.
            self._note(record, Outcome.XPASSED if record.line else Outcome.PASSED, trial)
            if record.diagnosis is Diagnosis.BROKEN:
                record.diagnosis = Diagnosis.FLAKY
        elif reading.failure:
            self._note(record, Outcome.FAILED, trial, reading.failure)
            if record.first_failure is not None:
                return
            record.first_failure = self._failed_trial(trial, reading.failure)
            if is_own_fault or len(trial.tests) == 1:
                self._conclude(record, fails_alone=True)
            elif self._options.diagnose and reading.failure.type not in OF_THE_GATE:
                work = partial(try_alone, self._runner, record.test, trial)
                self._diagnoses.append((work, partial(self._take_diagnosis, record)))

    def _note(self, record: TrialRecord, outcome: Outcome, trial: Trial, failure: Failure | None = None) -> None:
        if outcome is not Outcome.SKIPPED:
            record.runs += 1
            record.failures += outcome is Outcome.FAILED
            record.seeds.append(trial.seed)
        # A trial ends at its first failure, so no test is another's victim: each is stored as a process of its own.
        seconds = seconds_in(trial, record.test)
        self._attempts.append(Attempt(outcome, seconds, failure, worker=record.test, test=record.test))

    def _take_diagnosis(self, record: TrialRecord, result: tuple[Trial | None, bool]) -> None:
        alone, always_returns = result
        if alone and (failure := read_trial(alone, record.test).failure):  # the shorter way to repeat it
            record.first_failure = self._failed_trial(alone, failure)
        self._conclude(record, fails_alone=alone is not None)
        if always_returns:
            record.diagnosis = Diagnosis.POLLUTED

    def _conclude(self, record: TrialRecord, *, fails_alone: bool) -> None:
        record.fails_alone = fails_alone
        record.diagnosis = Diagnosis.BROKEN if fails_alone and record.failures == record.runs else Diagnosis.FLAKY

    def _failed_trial(self, trial: Trial, failure: Failure) -> FailedTrial:
        return FailedTrial(failure.headline, trial.seed, self._runner.command_to_repeat(trial), trial.log)

    def _take_nobodys_failure(self, trial: Trial) -> None:
        """Something failed on import, in a shared tear-down or at exit. Part the tests until its cause is alone."""
        records, files = [self._records[test] for test in trial.tests], sorted(set(map(file_of, trial.tests)))
        was_collecting = not trial.journal.selections
        if len(records) == 1 or (was_collecting and len(files) == 1):
            death = death_of(trial, "before the test began" if was_collecting else "outside the test")
            for record in records:
                self._count(record, TrialReading(failure=death), trial, is_own_fault=True)
            return
        self._runner.keep(trial)
        if not self.warnings:
            what = f"a process with {counted(len(records), 'test')} failed outside them"
            self.warnings.append(f"{what}; they begin again, apart (see {place(trial.log)})")
        for record in records:
            if not record.failures:  # the failure may be this test's, so its clean runs prove nothing
                record.runs, record.seeds = 0, []
                self._note(record, Outcome.SKIPPED, trial, Failure("Crash", "the process failed outside the tests"))
                self._begun_again.append(record)
        if len(files) > 1:
            self._part({test for test in trial.tests if file_of(test) in files[: len(files) // 2]})
        else:
            self._part(set(sorted(trial.tests)[: len(trial.tests) // 2]))

    def _part(self, some: set[str]) -> None:
        """From now on these share no process with the others."""
        halves = []
        for batch in self._batches:
            halves += [[test for test in batch if test in some], [test for test in batch if test not in some]]
        self._batches = list(filter(None, halves))
