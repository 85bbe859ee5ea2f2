"""Sharing fresh processes among tests until each has its runs or has failed."""

import itertools
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from reprieve.errors import ReprieveError, place
from reprieve.history.reproductions import Dependence
from reprieve.release.ledger import Ledger
from reprieve.release.standing import Proof, Standing
from reprieve.release.trials.gate import TrialGate
from reprieve.release.trials.packages import packages_behind, packages_in_use
from reprieve.release.trials.readings import (
    Diagnosis,
    FailedTrial,
    TrialReading,
    TrialRecord,
    death_of,
    is_nobodys_failure,
    read_trial,
    seconds_in,
)
from reprieve.release.trials.replay import OutOfTime, Replayed, Replayer
from reprieve.release.trials.site import TrialSite
from reprieve.release.trials.work import Companies, Work
from reprieve.results.conditions import flag_names
from reprieve.results.kinds import OF_THE_GATE
from reprieve.results.outcomes import Attempt, Failure, Outcome
from reprieve.runners.trials import Trial, TrialOrder, TrialRunner
from reprieve.runners.watch import Deadline, has_run_all
from reprieve.text import capped, counted
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of

MAX_RUNS = 100_000
_ROUNDS = 3  # a test that fails at random looks polluted in one round at most once in four, and in three once in 64
# Work for a thread, and what the main thread does with its result.
_Task = tuple[Callable[[], Any], Callable[[Any], None]]


@dataclass(frozen=True)
class TrialOptions:
    """How the user wants trials run."""

    runs: int | None = None  # of each test; by default, what the release rule still needs
    isolate: bool = False
    keep_going: bool = False
    seed: int | None = None
    rehearse: bool = True
    extra_arguments: tuple[str, ...] = ()  # the last of the project's, which came from --pytest-args


def refuse_too_many(runs: int) -> None:
    if runs > MAX_RUNS:
        raise ReprieveError(f"{runs:,} runs of each test is past the limit of {MAX_RUNS:,}")


def take_replay(record: TrialRecord, replayed: Replayed, ledger: Ledger) -> None:
    """Tell the record and the history what a replay has shown."""
    found = record.reproduction = ledger.add_reproduction(replayed.reproduction)
    record.first_failure = FailedTrial(replayed.failure.headline, found.hash_seed, replayed.command, replayed.trial.log)
    record.fails_alone = len(found.tests) == 1
    record.diagnosis = Diagnosis.POLLUTED if found.kind is Dependence.POLLUTED else Diagnosis.FLAKY
    if found.kind is Dependence.ALONE and record.failures == record.runs:
        record.diagnosis = Diagnosis.BROKEN


class Schedule:
    """Chooses the tests of each trial, and counts what it shows."""

    def __init__(
        self, site: TrialSite, runner: TrialRunner, records: list[TrialRecord], options: TrialOptions, ledger: Ledger
    ) -> None:
        self.warnings: list[str] = []
        self.companies = Companies(ledger)
        self._site = site
        self._runner = runner
        self._options = options
        self._ledger = ledger
        self._has_parted = False  # the tests of a process that failed outside them
        self._package_doubts: dict[str, str | None] = {}
        self._gate = TrialGate(ledger.project, ledger.machine.label)
        self._chance = random.Random(options.seed)
        self._attempts: list[Attempt] = []
        self._seeds: set[int] = set()
        self._parts = itertools.count(1)
        self._diagnoses: list[_Task] = []
        self._last_work: dict[str, Work] = {}
        ledger.note_untracked(site.untracked())
        ledger.load(record.test for record in records)
        self._works = deque(work for record in records for work in self._works_for(record))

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
                    done = sum(work.done for work in self._works)
                    on_progress(done, done + sum(map(self._runs_left, self._works)))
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
            self._count(self._last_work[test], reading, trial)
            self._store(trial, has_company=bool(trial.order.company))

    def _works_for(self, record: TrialRecord) -> Iterator[Work]:
        """With no setup at hand it is still probed, for what that is worth."""
        standing = self._ledger.standing(record.test, record.line)
        at_hand = [
            one
            for one in standing.proofs
            if one.setup.runs_on(self._ledger.origin.python) and not self._site.cannot_run(one.setup.start.stage)
        ]
        usual = self._ledger.setups.usual(Entry(record.test), self._ledger.machine.label)
        for proof in at_hand or [standing.weakest._replace(setup=usual, company=None, lacks_company=False)]:
            is_isolated = self._runner.entry_of(record.test, proof.setup.start.stage).isolation
            work = Work(
                record, proof._replace(company=None) if is_isolated else proof, is_isolated or self._options.isolate
            )
            work.wanted = self._runs_wanted(record, standing, proof if at_hand else None)
            work.awaits_company = work.proof.lacks_company and work.wanted > 0
            yield work

    def _runs_wanted(self, record: TrialRecord, standing: Standing, proof: Proof | None) -> int:
        if self._options.runs or proof is None:
            return self._options.runs or 1
        # Where the evidence is complete, whoever asks again after a change wants to hear about that change.
        return proof.runs_left or (1 if standing.is_confirmed else self._ledger.rule.runs_needed)

    def _runs_left(self, work: Work) -> int:
        record = work.record
        if record.doubt is not None or (record.failures and not self._options.keep_going):
            return 0
        return max(work.wanted - work.done, work.under_way + (work.awaits_company and work.has_passed))

    def _needs_a_run(self, work: Work) -> bool:
        return self._runs_left(work) > work.under_way

    def _next_task(self) -> _Task | None:
        if self._diagnoses:
            return self._diagnoses.pop(0)
        if not (works := self._next_works()):
            return None
        first, company = works[0], self.companies.for_next_trial(works[0])
        seed, deadline = self._bad_seed(first), self._deadline_for(works)
        tests = [work.test for work in self._in_order(works)]
        order = self.companies.order(company, tests) if company else tests
        others = set(order) - set(tests)
        seed = self._new_seed() if seed is None else seed
        trial = TrialOrder((), seed, first.proof.setup.start, others, deadline, goes_on=self._goes_on(works))
        replaying = [work for work in works if company and work.awaits_company]
        for work in works:
            work.under_way += 1
            work.awaits_company &= not company
        return partial(self._runner.run_tests, order, trial), partial(self._take, works, replaying, bool(company))

    def _in_order(self, works: list[Work]) -> list[Work]:
        """A trial ends at its first failure, so tests that are known to fail go last."""
        self._chance.shuffle(works)
        return sorted(works, key=lambda work: work.record.failures > 0)

    def _goes_on(self, works: list[Work]) -> bool:
        return False

    def _next_works(self) -> list[Work]:
        for _ in range(len(self._works)):
            self._works.rotate(-1)  # take turns
            if self._needs_a_run(self._works[-1]):
                return self._sharing_with(self._works[-1], self._works)
        return []

    def _sharing_with(self, first: Work, others: Iterable[Work]) -> list[Work]:
        """`first`, and those that may be in its next process."""
        if first.is_isolated:
            return [first]
        key, found = self._process_key(first), {first.test: first}
        for work in others:
            if self._needs_a_run(work) and not work.is_isolated and self._process_key(work) == key:
                found.setdefault(work.test, work)
        return list(found.values())

    def _process_key(self, work: Work) -> object:
        start = self._runner.process_key(Entry(work.test), work.proof.setup.start)
        return start, work.part, self.companies.for_next_trial(work), self._bad_seed(work)

    def _bad_seed(self, work: Work) -> int | None:
        """That of its last failure opens a streak, whose first run is no evidence anyway, and replays its company."""
        opens_a_streak = not work.has_passed and not work.under_way
        is_replay = work.awaits_company and self.companies.for_next_trial(work)
        return work.proof.seed if opens_a_streak or is_replay else None

    def _new_seed(self) -> int:
        while (seed := self._chance.randrange(1, 2**32)) in self._seeds:
            continue
        self._seeds.add(seed)
        return seed

    def _deadline_for(self, works: list[Work]) -> Deadline | None:
        return None

    def _take(self, works: list[Work], replaying: list[Work], has_company: bool, trial: Trial) -> None:
        done = {work: work.done for work in replaying}
        for work in works:
            work.under_way -= 1
            self._last_work[work.test] = work
        works = sorted(works, key=lambda work: trial.tests.index(work.test))
        if trial.was_cut:
            self._take_cut(works, trial)
        elif is_nobodys_failure(trial):
            self._take_nobodys_failure(works, trial)
        else:
            self._take_readings(works, trial)
        self._store(trial, has_company=has_company)
        for work in replaying:
            work.awaits_company |= work.done <= done[work]  # its turn never came

    def _store(self, trial: Trial, *, has_company: bool) -> None:
        if self._attempts:
            self._ledger.add_trial(trial.order.seed, self._attempts, trial.start.launch, has_company=has_company)
        self._attempts = []

    def _take_cut(self, works: list[Work], trial: Trial) -> None:
        results = trial.journal.results
        begun = [work for work in works if work.test in results and results[work.test].attempts]
        for work in begun or works:
            reading = read_trial(trial, work.test) if begun else TrialReading()
            is_cut = not begun or results[work.test].outcome in (Outcome.CRASHED, Outcome.INTERRUPTED)
            # A pass does not count if its process then would not end.
            if is_cut or (reading.passed and has_run_all(trial.journal)):
                seconds = seconds_in(trial, work.test) if begun and is_cut else trial.seconds
                self._attempts.append(Attempt(Outcome.SKIPPED, seconds, test=work.test))  # it has had its turn
            else:
                self._count(work, reading, trial)

    def _take_readings(self, works: list[Work], trial: Trial) -> None:
        readings = {work: read_trial(trial, work.test) for work in works}
        if all(reading == TrialReading() for reading in readings.values()):
            self._runner.keep(trial.folder)
            readings = dict.fromkeys(readings, TrialReading(doubt=f"pytest ran no test (see {place(trial.log)})"))
        for work, reading in readings.items():
            self._count(work, reading, trial)

    def _count(self, work: Work, reading: TrialReading, trial: Trial, *, is_own_fault: bool = False) -> None:
        record = work.record
        if reading.passed and (flags := self._foreign_flags(work, trial)):
            advice = "if CI has that now, make it the setting pytest-args"
            reading = TrialReading(doubt=f"it failed without {', '.join(flags)}, so this pass says nothing; {advice}")
        if reading.passed and (doubt := self._doubt_about_packages(record)):
            reading = TrialReading(doubt=doubt)
        if reading.passed:
            reading = self._gate.read_pass(record, trial)
        if reading.doubt:
            record.doubt = record.doubt or reading.doubt
            self._note(work, Outcome.SKIPPED, trial)
        elif reading.passed:
            # Only a pass while it is waived can speak for its waiver.
            self._note(work, Outcome.XPASSED if record.line else Outcome.PASSED, trial)
            if record.diagnosis is Diagnosis.BROKEN:
                record.diagnosis = Diagnosis.FLAKY
        elif failure := reading.failure:
            self._note(work, Outcome.FAILED, trial, failure)
            if record.first_failure is not None:
                return
            command = self._runner.command_to_repeat(trial)
            record.first_failure = FailedTrial(failure.headline, trial.order.seed, command, trial.log)
            if len(trial.order.entries) == 1 or (is_own_fault and not trial.order.company):
                record.fails_alone = True
                record.diagnosis = Diagnosis.BROKEN if record.failures == record.runs else Diagnosis.FLAKY
            elif failure.type not in OF_THE_GATE:
                self._diagnose(work, trial, failure)

    def _doubt_about_packages(self, record: TrialRecord) -> str | None:
        """Asked at its first pass. A package that it is not seen to use is only warned of."""
        if record.test not in self._package_doubts:
            behind = packages_behind(record, self._ledger)
            used = sorted(behind.keys() & packages_in_use(record, self._ledger)) if behind else []
            advice = "so this pass says nothing; install what CI does"
            self._package_doubts[record.test] = f"here it has {behind[used[0]]}, {advice}" if used else None
            names = ", ".join(capped(sorted(behind), 8))
            warning = f"some packages are missing here, or older than in CI, and may hide a failure: {names}"
            self.warnings += [warning] if behind and not used and warning not in self.warnings else []
        return self._package_doubts[record.test]

    def _foreign_flags(self, work: Work, trial: Trial) -> list[str]:
        """Those that only this command gave, and that the failure's record would have had if its run had."""
        if (then := work.proof.failed_with) is None:
            return []
        given = flag_names([*self._options.extra_arguments, *trial.start.launch.ambient_options])
        telling = flag_names(trial.journal.session.get("arguments", ()))
        return sorted(given & telling - flag_names([*then.arguments, *then.ambient_options]))

    def _note(self, work: Work, outcome: Outcome, trial: Trial, failure: Failure | None = None) -> None:
        record = work.record
        if outcome is not Outcome.SKIPPED:
            work.done += 1
            record.runs += 1
            record.failures += outcome is Outcome.FAILED
            record.seeds.append(trial.order.seed)
        # A trial ends at its first failure, so no test is another's victim: each is stored as a process of its own.
        self._attempts.append(Attempt(outcome, seconds_in(trial, work.test), failure, worker=work.test, test=work.test))

    def _diagnose(self, work: Work, trial: Trial, failure: Failure, deadline: Deadline | None = None) -> None:
        replayer = Replayer(self._runner, work.test, trial.start, failure, deadline)
        # The whole list, since later tests' files are imported too.
        order = [entry.test for entry in trial.order.entries]

        def explain() -> Replayed | None:
            with suppress(OutOfTime):
                if (replayed := replayer.explain(order, trial.order.seed, _ROUNDS)) is None:
                    work.record.diagnosis, work.record.fails_alone = Diagnosis.FLAKY, False
                return replayed
            return None

        self._diagnoses.append((explain, partial(self._take_diagnosis, work, replayer)))

    def _take_diagnosis(self, work: Work, replayer: Replayer, replayed: Replayed | None) -> None:
        if replayed:
            take_replay(work.record, replayed, self._ledger)

    def _take_nobodys_failure(self, works: list[Work], trial: Trial) -> None:
        """Something failed on import, in a shared tear-down or at exit. Part the tests until its cause is alone."""
        files, was_collecting = sorted(set(map(file_of, trial.tests))), not trial.journal.selections
        if len(works) == 1 or (was_collecting and len(files) == 1):
            death = death_of(trial, "before the test began" if was_collecting else "outside the test")
            for work in works:
                self._count(work, TrialReading(failure=death), trial, is_own_fault=True)
            return
        self._runner.keep(trial.folder)
        if not self._has_parted:
            self._has_parted = True
            what = f"a process with {counted(len(works), 'test')} failed outside them"
            self.warnings.append(f"{what}; they begin again, apart (see {place(trial.log)})")
        void = [work for work in works if not work.record.failures]  # the failure may be any one's
        for work in void:
            self._note(work, Outcome.SKIPPED, trial, Failure("Crash", "the process failed outside the tests"))
        self._store(trial, has_company=False)
        self._begin_again({work.test: work.record for work in void})
        if len(files) > 1:
            first = {test for test in trial.tests if file_of(test) in files[: len(files) // 2]}
        else:
            first = set(sorted(trial.tests)[: len(trial.tests) // 2])
        part = next(self._parts)
        for work in self._works:
            if work.test in first:
                work.part = part

    def _begin_again(self, records: dict[str, TrialRecord]) -> None:
        for record in records.values():
            record.runs, record.seeds = 0, []
            own = (work for work in self._works if work.record is record)
            for work, fresh in zip(own, self._works_for(record), strict=False):
                work.proof, work.wanted, work.awaits_company, work.done = (
                    fresh.proof,
                    fresh.wanted,
                    fresh.awaits_company,
                    0,
                )
