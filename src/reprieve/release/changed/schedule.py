"""The trials of a change's tests: alone, among themselves and with their neighbours, until the budget is spent."""

import random
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from reprieve.evidence.release import Tally
from reprieve.history.reproductions import Dependence
from reprieve.release.changed.company import Neighbours, Seat
from reprieve.release.changed.fork import Fork
from reprieve.release.changed.inquiry import Finding, Inquiry, has_failed_as_a_whole
from reprieve.release.changed.selection import Selection
from reprieve.release.changed.sharing import Shares, Turn
from reprieve.release.ledger import Ledger
from reprieve.release.standing import Proof
from reprieve.release.trials.gate import TrialGate
from reprieve.release.trials.readings import (
    Diagnosis,
    FailedTrial,
    TrialReading,
    TrialRecord,
    death_of,
    seconds_in,
)
from reprieve.release.trials.schedule import Schedule, TrialOptions, take_replay
from reprieve.release.trials.site import TrialSite
from reprieve.release.trials.work import Work
from reprieve.results.outcomes import FAILURES, Failure, Outcome
from reprieve.runners.trials import Trial, TrialOrder, TrialRunner
from reprieve.runners.watch import Deadline, has_run_all
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, split_parameters

_Task = tuple[Callable[[], Any], Callable[[Any], None]]
_Question = tuple[Inquiry, Callable[[Deadline], Finding], Callable[[Finding], None]]


class _NoGate(TrialGate):
    """A change's metrics are for its pipeline to judge."""

    def read_pass(self, record: TrialRecord, trial: Trial) -> TrialReading:
        if trial.journal.results[record.test].outcome is Outcome.XPASSED:
            return TrialReading(doubt="it has an xfail mark, so no run of it can fail")
        return TrialReading(passed=True)


class ChangeSchedule(Schedule):
    """Each test owes a pass in each of its seats, beside its number of runs."""

    def __init__(
        self,
        site: TrialSite,
        runner: TrialRunner,
        fork: Fork,
        selection: Selection,
        options: TrialOptions,
        ledger: Ledger,
        shares: Shares,
    ) -> None:
        super().__init__(site, runner, [one for one in _in_turn(selection, fork) if _is_open(one)], options, ledger)
        self.excused: set[str] = set()  # their failure is there at the fork point too
        self.neighbours = Neighbours(selection.neighbours, selection.order, random.Random(options.seed))
        self._gate = _NoGate(ledger.project, ledger.machine.label)
        self._fork = fork
        self._shares = shares
        self._changed = selection.reasons
        self._work_of = {work.test: work for work in self._works}
        self.owed = {work.test: self._seats_of(work) for work in self._works}
        self._seated: set[tuple[str, Seat]] = set()  # in a trial that is under way
        self._urgent: deque[_Question] = deque()
        self._questions: deque[_Question] = deque()
        self._ran_before: dict[str, list[str]] = {}  # its last pass

    def _works_for(self, record: TrialRecord) -> Iterator[Work]:
        """The history is not asked: what it knows is of other code."""
        setup = self._ledger.setups.usual(Entry(record.test), self._ledger.machine.label)
        is_isolated = self._options.isolate or self._runner.entry_of(record.test, setup.start.stage).isolation
        wanted = self._options.runs or self._ledger.rule.runs_needed
        yield Work(record, Proof(setup, Tally(), None, wanted), is_isolated, wanted)

    def _seats_of(self, work: Work) -> set[Seat]:
        has_company = len(self._works) > 1 or self.neighbours.of([work.test])
        return set(Seat) if has_company and not work.is_isolated else {Seat.ALONE}

    def _runs_left(self, work: Work) -> int:
        if work.record.doubt or work.record.first_failure:
            return super()._runs_left(work) if self._options.keep_going else 0
        return max(super()._runs_left(work), len(self.owed[work.test]))

    def _doubt_about_packages(self, record: TrialRecord) -> None:
        return None

    def _next_task(self) -> _Task | None:
        if self._urgent and (task := self._ask(self._urgent)):
            return task
        gpus = max((work.proof.setup.start.gpus for work in self._works), default=1)
        able = self._shares.able([work.test for work in self._works if self._needs_a_run(work)], gpus)
        for turn in self._shares.turns():
            if task := self._ask(self._questions) if turn is Turn.INQUIRY else self._trial(turn, able, gpus):
                return task
        return None

    def _seats_left(self, test: str) -> set[Seat]:
        is_over = self._work_of[test].record.first_failure is not None
        return set() if is_over else {seat for seat in self.owed[test] if (test, seat) not in self._seated}

    def _trial(self, turn: Turn, able: list[str], gpus: int) -> _Task | None:
        seat, tests = self._candidates(turn, able, gpus)
        if not tests:
            return None
        first, *others = map(self._work_of.__getitem__, tests)
        works = self._sharing_with(first, others)
        order = tests = [work.test for work in works]
        if turn is Turn.COMPANY:
            order = self.neighbours.order(tests, seat, self._shares.for_company(gpus))
        else:
            self._chance.shuffle(order)
        for work in works:
            work.under_way += 1
        self._seated |= {(test, seat) for test in tests if seat}
        start, company = works[0].proof.setup.start, set(order) - set(tests)
        others_wait = len(order) > 1 or len(able) > 1 or bool(self._questions)
        deadline = self._shares.deadline(tests, gpus, others_wait=others_wait)
        entries = [self._runner.entry_of(test, start.stage) for test in order]
        # Not `run_tests`, which would leave out a neighbour that crashes without asking whose fault that is.
        run = partial(self._runner.run, TrialOrder(entries, self._new_seed(), start, company, deadline))
        return run, partial(self._take_trial, works, turn, seat)

    def _candidates(self, turn: Turn, able: list[str], gpus: int) -> tuple[Seat | None, list[str]]:
        seats = {test: self._seats_left(test) for test in able}
        if turn is Turn.ALONE:
            return Seat.ALONE, [test for test in able if Seat.ALONE in seats[test]][:1]
        if turn is Turn.COMPANY and (owing := [test for test in able if seats[test] - {Seat.ALONE}]):
            tests = self._shares.next_tests(owing, gpus)
            seat = Seat.LAST if Seat.LAST in seats[tests[0]] else Seat.FIRST
            return seat, [test for test in tests if seat in seats[test]]
        works = map(self._work_of.__getitem__, able)
        spare = [one for one in works if self._runs_left(one) - one.under_way > len(seats[one.test])]
        if turn is Turn.COMPANY:
            spare = [work for work in spare if not work.is_isolated and not work.record.first_failure]
            spare = spare if self.neighbours.of(work.test for work in spare) else []
        return None, self._shares.next_tests([work.test for work in spare], gpus) if spare else []

    def _take_trial(self, works: list[Work], turn: Turn, seat: Seat | None, trial: Trial) -> None:
        done, results = {work: work.done for work in works}, trial.journal.results
        self._shares.charge(turn, trial.seconds, trial.start.gpus)
        if not trial.was_cut and not trial.ended_badly:
            self._shares.overhead = max(0, trial.seconds - sum(result.seconds for result in results.values()))
        if trial.order.company and not self._take_company(trial):
            for work in works:
                work.under_way -= 1
        else:
            self._take(works, [], bool(trial.order.company), trial)
        for work in works:
            has_run = work.done > done[work]
            if has_run or seconds_in(trial, work.test):
                has_passed = has_run and work.test in results and not results[work.test].failure
                self._shares.note_run(work.test, seconds_in(trial, work.test), has_passed=has_passed)
            if seat:
                self._seated.discard((work.test, seat))
            # To have run first says nothing unless the others then had their turn.
            if seat and has_run and (seat is not Seat.FIRST or _reached_its_end(trial)):
                self.owed[work.test].discard(seat)

    def _take_company(self, trial: Trial) -> bool:
        """Returns whether the trial says anything of the changed tests."""
        results, company = trial.journal.results, set(trial.order.company)
        ran = {test: one for test, one in results.items() if test in company and one.attempts}
        for test, result in ran.items():
            if trial.was_cut and result.outcome is Outcome.CRASHED:
                self.neighbours.note_cut(test, seconds_in(trial, test) - self._shares.overhead, trial.seconds)
                continue
            self.neighbours.seconds[test] = result.seconds
            if result.failure and self.neighbours.is_fit(test):
                self.neighbours.suspected.add(test)
                inquiry = Inquiry(self._runner, self._fork, trial, test, result.failure)
                ask = partial(inquiry.into_neighbour, self._changed)
                self._questions.append((inquiry, ask, partial(self._take_neighbours_failure, inquiry)))
        if trial.was_cut and not has_run_all(trial.journal):
            return any(results[test].attempts for test in trial.tests if test in results)
        if any(result.outcome in FAILURES for result in ran.values()):
            return False
        if not has_failed_as_a_whole(trial):
            return True
        # If that is a changed test's doing alone, it shows in the trials without neighbours.
        self.neighbours.suspected |= company
        inquiry = Inquiry(self._runner, self._fork, trial, min(company), death_of(trial))
        self._questions.append((inquiry, inquiry.into_company, self._take_companys_failure))
        return False

    def _take_companys_failure(self, finding: Finding) -> None:
        self.neighbours.dropped |= finding.unfit

    def _take_cut(self, works: list[Work], trial: Trial) -> None:
        super()._take_cut(works, trial)
        for work in (work for work in works if _is_to_blame_for_cut(trial, work.test)):
            seconds = trial.seconds if len(trial.order.entries) == 1 else seconds_in(trial, work.test)
            self._shares.note_cut(work.test, seconds)

    def _count(self, work: Work, reading: TrialReading, trial: Trial, *, is_own_fault: bool = False) -> None:
        record, had_failed = work.record, work.record.first_failure is not None
        super()._count(work, reading, trial, is_own_fault=is_own_fault)
        if reading.passed and len(trial.order.entries) > 1:
            order = [entry.test for entry in trial.order.entries]
            self._ran_before[work.test] = order[: order.index(work.test)] or self._ran_before.get(work.test, [])
        if not reading.failure or had_failed:
            return
        hangs_after = self._shares.hangs_after(work.test)
        if reading.failure.timed_out and hangs_after and seconds_in(trial, work.test) >= hangs_after:
            record.diagnosis = Diagnosis.FLAKY  # with no limit of its own, one replay could take all the time
        else:
            record.diagnosis = None  # one failure does not tell
            inquiry = Inquiry(self._runner, self._fork, trial, work.test, reading.failure)
            self._urgent.append((inquiry, inquiry.at_fork, partial(self._take_first_look, inquiry)))

    def _diagnose(self, work: Work, trial: Trial, failure: Failure, deadline: Deadline | None = None) -> None:
        """Inquiries do that."""

    def _ask(self, questions: deque[_Question]) -> _Task | None:
        while questions and questions[0][0].test in self.neighbours.dropped:  # an earlier answer covers it
            questions.popleft()
        gpus = questions[0][0].trial.start.gpus if questions else 1
        waiting = len(self._urgent) + len(self._questions) - 1 + any(map(self._needs_a_run, self._works))
        if not questions or (deadline := self._shares.for_inquiry(gpus, waiting)) is None:
            return None
        (_, ask, take), began = questions.popleft(), time.monotonic()

        def take_and_charge(finding: Finding) -> None:
            self._shares.charge(Turn.INQUIRY, time.monotonic() - began, gpus)
            take(finding)

        return partial(ask, deadline), take_and_charge

    def _take_first_look(self, inquiry: Inquiry, finding: Finding) -> None:
        test = inquiry.test
        if finding.is_old:
            self.excused.add(test)
            return
        own = [one for one in self._work_of if file_of(one) == file_of(test)]
        around = self.neighbours.as_collected([*own, *self.neighbours.of([test])])
        before, after = around[: around.index(test)], around[around.index(test) + 1 :]
        helpers = [self._ran_before.get(test, []), before, after]
        ask = partial(inquiry.into_changed_test, helpers, self._ledger.rule.runs_needed)
        self._questions.append((inquiry, ask, partial(self._take_own_failure, self._work_of[test].record)))

    def _take_own_failure(self, record: TrialRecord, finding: Finding) -> None:
        if finding.replayed:
            take_replay(record, finding.replayed, self._ledger)
        elif finding.is_whole:
            record.diagnosis, record.fails_alone = Diagnosis.FLAKY, False
        if finding.is_old:
            self.excused.add(record.test)

    def _take_neighbours_failure(self, inquiry: Inquiry, finding: Finding) -> None:
        victim, replayed = inquiry.test, finding.replayed
        if not finding.is_whole:
            return
        self.neighbours.suspected.discard(victim)
        self.neighbours.broken |= finding.broken
        if replayed is None or finding.is_old:
            self.neighbours.dropped |= {victim, *finding.unfit}
            return
        found = replayed.reproduction
        error = f"after it, {victim} fails: {replayed.failure.headline}"
        for record in [self._work_of[test].record for test in found.others if test in self._work_of][:1]:
            if record.first_failure is None or record.test in self.excused:
                self.excused.discard(record.test)
                record.first_failure = FailedTrial(error, found.hash_seed, replayed.command, replayed.trial.log)
                record.diagnosis, record.fails_alone = Diagnosis.POLLUTES, False
                record.reproduction = found._replace(test=record.test, kind=Dependence.POLLUTES, needs=(victim,))


def _is_open(record: TrialRecord) -> bool:
    return record.doubt is None and record.first_failure is None


def _in_turn(selection: Selection, fork: Fork) -> list[TrialRecord]:
    """New tests first, and one case of each function before any has two. Then the last, which may lean on others."""
    seen: Counter[str] = Counter()
    places: dict[str, tuple[bool, int, int]] = {}
    for record in reversed(selection.records):
        seen[function := split_parameters(record.test)[0]] += 1
        places[record.test] = (record.test in fork.tests, seen[function], len(places))
    return sorted(selection.records, key=lambda record: places[record.test])


def _is_to_blame_for_cut(trial: Trial, test: str) -> bool:
    """Whether it had most of the trial's time, and not only the bad luck to be running at the end."""
    if len(trial.order.entries) == 1:
        return True
    result = trial.journal.results.get(test)
    return result is not None and result.outcome is Outcome.CRASHED and seconds_in(trial, test) > trial.seconds / 2


def _reached_its_end(trial: Trial) -> bool:
    return not trial.was_cut and all(result.attempts for result in trial.journal.results.values())
