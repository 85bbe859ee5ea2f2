"""Spending a budget: one probe for each waiver, and more runs for those that pass."""

from collections import Counter
from collections.abc import Callable
from functools import cache

from reprieve.history.schema import PASSED, SKIPPED
from reprieve.release.ledger import Ledger
from reprieve.release.parole import PROBES, ParoleBar, bar_to_parole, case_of, relapse_of
from reprieve.release.standing import Proof, Standing
from reprieve.release.trials.meter import Meter
from reprieve.release.trials.readings import TrialRecord, seconds_in
from reprieve.release.trials.replay import Replayed, Replayer
from reprieve.release.trials.schedule import Schedule, TrialOptions
from reprieve.release.trials.site import TrialSite
from reprieve.release.trials.work import Work
from reprieve.results.outcomes import Failure
from reprieve.runners.trials import Trial, TrialRunner
from reprieve.runners.watch import Deadline
from reprieve.text import time_taken
from reprieve.waivers.entry import SKIP, XFAIL, Entry
from reprieve.waivers.fields import is_on_parole
from reprieve.waivers.ids import file_of

_MOST_OF_ONE_TRIAL = 0.25  # of the time that is left, so that the most promising tests finish first
_MOST_FOR_REHEARSAL = 0.5
_TRIALS_IN_A_DIAGNOSIS = 10
_SECONDS_TO_START = 5


class BudgetedSchedule(Schedule):
    """A schedule that stops when its budget is spent."""

    def __init__(
        self,
        site: TrialSite,
        runner: TrialRunner,
        lines: list[list[TrialRecord]],
        options: TrialOptions,
        ledger: Ledger,
        meter: Meter,
        rehearsal_cost: Callable[[], float],
    ) -> None:
        """`lines` are each waiver's tests, the most promising first."""
        records = {record.test: record for line in lines for record in line}
        self._meter = meter
        self._standings = {test: ledger.standing(test, record.line) for test, record in records.items()}
        super().__init__(site, runner, list(records.values()), options, ledger)
        self._works_of: dict[str, list[Work]] = {}
        for work in self._works:
            self._works_of.setdefault(work.test, []).append(work)
        self._lines = []
        for line in lines:
            tests = sorted((record.test for record in line), key=lambda test: self._standings[test].last_probed or 0)
            self._lines.append([work for test in tests for work in self._works_of[test]])
        self._durations = {test: expected_seconds(standing) for test, standing in self._standings.items()}
        self._passing = {test for test, standing in self._standings.items() if standing.clean_runs}
        self._has_passed: set[str] = set()  # in a trial
        self._longest: dict[str, float] = {}  # such pass, by file
        for test, standing in self._standings.items():
            for result in standing.trials:
                if result.outcome == PASSED:
                    self._learn(test, result.seconds or 0)
        self._reserve = cache(lambda: min(rehearsal_cost(), meter.total * _MOST_FOR_REHEARSAL))
        self._overhead = 0.0
        self._turns: Counter[int] = Counter()
        self._has_begun = False
        self._overrun: Work | None = None

    def why_out_of_reach(self, test: str) -> str | None:
        """Why sweeps on this machine would not prove the test, or only at too high a price."""
        works = self._works_of[test]
        standing = self._ledger.standing(test, works[0].record.line)
        if standing.out_of_reach:
            return f"it has to be proven {standing.out_of_reach}"
        for proof in standing.proofs:
            if cause := proof.runs_left and self._site.cannot_run(proof.setup.start.stage):
                return cause
        if any(work.awaits_company and not self._fits(self._seconds(work), work.proof) for work in works):
            return "the tests that ran before its failure take longer than the budget"
        if not self._fits((standing.seconds or 0) * standing.runs_left, works[0].proof):
            return f"{standing.runs_left:,} more runs of {time_taken(standing.seconds or 0)} do not fit the budget"
        return None

    def has_no_work(self, test: str) -> bool:
        return not any(work.wanted for work in self._works_of[test])

    def _fits(self, seconds: float, proof: Proof) -> bool:
        return self._meter.cost(seconds, proof.setup.start.gpus) <= self._meter.total

    def _runs_wanted(self, record: TrialRecord, standing: Standing, proof: Proof | None) -> int:
        assert record.line
        if record.line.action == XFAIL and self._needs_no_trial(record.test, record.line, standing, proof):
            return 0
        if proof is None:
            return self._probes_wanted(record, standing) or 1
        # Even complete evidence gets a run, since what git does not track may have changed.
        return proof.runs_left or 1

    def _needs_no_trial(self, test: str, line: Entry, standing: Standing, proof: Proof | None) -> bool:
        """Of a test under XFAIL: whether ordinary runs tell all that there is to know."""
        is_dear = proof is None or not self._fits((standing.seconds or 0) * max(proof.runs_left, 1), proof)
        if not is_on_parole(line.comment):
            return is_dear and standing.route is not None and standing.is_in_ordinary_runs
        if relapse_of(test, line, self._ledger):
            return True
        return any(one.has_ordinary_pass for one in standing.proofs) and (is_dear or standing.route is not None)

    def _probes_wanted(self, record: TrialRecord, standing: Standing) -> int | None:
        """For a parole, if it can have one."""
        bar = bar_to_parole(case_of(standing, self._ledger))
        if not record.line or record.line.action != SKIP or bar not in (None, ParoleBar.TOO_FEW_PROBES):
            return None
        return max(PROBES - standing.clean_runs, 1)

    def _runs_left(self, work: Work) -> int:
        left = super()._runs_left(work)
        if left and work.test in self._has_passed and not self._fits(self._durations[work.test] * left, work.proof):
            probes = self._probes_wanted(work.record, self._standings[work.test])
            return left if probes is None else min(left, probes - work.record.runs)
        return left

    def _learn(self, test: str, seconds: float) -> None:
        self._has_passed.add(test)
        self._longest[file_of(test)] = max(self._longest.get(file_of(test), 0), seconds)

    def _left(self, work: Work | None = None) -> float:
        """The seconds that a trial of it may take. Once a test has passed, a rehearsal may be needed."""
        gpus = work.proof.setup.start.gpus if work else 1
        has_candidates = self._has_begun and self._options.rehearse and self._has_passed
        return self._meter.left(gpus) - (self._reserve() / self._meter.cost(1, gpus) if has_candidates else 0)

    def _seconds(self, work: Work) -> float:
        company = self.companies.for_next_trial(work)
        return self._durations[work.test] + (
            self.companies.seconds_before(work.test, company) if company and company.report else 0
        )

    def _deadline_for(self, works: list[Work]) -> Deadline:
        first, seconds = works[0], self._left(works[0])
        if first is self._overrun:
            seconds, self._overrun = max(seconds, self._durations[first.test] * 1.5 + _SECONDS_TO_START), None
        elif self._meter.is_gpu_time:  # the other jobs need their share
            seconds = min(seconds, max(seconds / self._runner.runner.jobs, 2 * sum(map(self._seconds, works)) + 60))
        self._meter.charge(seconds, first.proof.setup.start.gpus)  # what it does not use comes back
        self._has_begun = True
        # Whichever test comes first pays for a shared fixture, so each may take as long as any of them has.
        longest = max(self._longest.get(file_of(work.test), 0) for work in works)
        return self._meter.deadline(
            seconds, {work.test: 2 * longest + 2 for work in works if work.test in self._has_passed}
        )

    def _next_works(self) -> list[Work]:
        if self._left() <= 0:
            return []
        if not self._has_begun:
            return self._first_works()
        proofs = [work for line in self._lines for work in line if work.test in self._passing]
        # Probes come first, but leave the second half of the budget to the tests that pass.
        if self._meter.left() > self._meter.total / 2:
            return self._probe() or self._that_fit(proofs)
        return self._that_fit(proofs) or self._probe()

    def _first_works(self) -> list[Work]:
        """The head of the queue gets its turn even if that takes more than the budget, or it would never get one."""
        for index, line in enumerate(self._lines):
            for work in filter(self._needs_a_run, line):
                if (works := self._that_fit([work, *line])) and works[0] is work:
                    self._turns[index] += 1
                    return works
                if self._durations[work.test] <= self._left(work):
                    continue  # it is its company that does not fit
                self._turns[index] += 1
                last = self._standings[work.test].trials[-1:]
                if last and last[0].failure and last[0].failure.timed_out:  # a hang gets no more than the budget
                    self._has_passed.discard(work.test)
                else:
                    self._overrun = work
                    self.warnings.append(f"{work.test} needs more than the budget, so its one probe may overrun it")
                return [work]
        return []

    def _probe(self) -> list[Work]:
        """One line's tests by themselves: most probes fail, and a failure ends the process."""
        for index in sorted(range(len(self._lines)), key=self._turns.__getitem__):
            waiting = [work for work in self._lines[index] if work.test not in self._passing and not work.under_way]
            if works := self._that_fit(waiting):
                self._turns[index] += 1
                return works
        return []

    def _that_fit(self, works: list[Work]) -> list[Work]:
        fitting = (
            work
            for work in works
            if self._needs_a_run(work) and self._seconds(work) <= self._left(work) - self._overhead
        )
        if (first := next(fitting, None)) is None:
            return []
        chosen, seconds = [first], self._seconds(first)
        room = (self._left(first) - self._overhead) * _MOST_OF_ONE_TRIAL
        for work in self._sharing_with(first, fitting)[1:]:
            if seconds + self._durations[work.test] <= room:
                chosen.append(work)
                seconds += self._durations[work.test]
        return chosen

    def _take(self, works: list[Work], replaying: list[Work], has_company: bool, trial: Trial) -> None:
        deadline, before = trial.order.deadline, {work: work.done for work in works}
        assert deadline
        self._meter.charge(trial.seconds - deadline.seconds, trial.start.gpus)
        super()._take(works, replaying, has_company, trial)
        self._overhead = max(0, trial.seconds - sum(seconds_in(trial, entry.test) for entry in trial.order.entries))
        for work in works:
            if work.done > before[work] and not work.record.failures:
                self._passing.add(work.test)
                self._durations[work.test] = seconds_in(trial, work.test)
                self._learn(work.test, self._durations[work.test])

    def _diagnose(self, work: Work, trial: Trial, failure: Failure, deadline: Deadline | None = None) -> None:
        """Only where company may be the cause, no polluter is known yet, and it is cheap: most probes simply fail."""
        known, share = self._standings[work.test].reproduction, self._left(work) * _MOST_OF_ONE_TRIAL
        if (
            (trial.order.company or work.test in self._passing)
            and not known
            and trial.seconds * _TRIALS_IN_A_DIAGNOSIS < share
        ):
            super()._diagnose(work, trial, failure, self._meter.deadline(share))

    def _take_diagnosis(self, work: Work, replayer: Replayer, replayed: Replayed | None) -> None:
        self._meter.charge(sum(trial.seconds for trial in replayer.trials), work.proof.setup.start.gpus)
        super()._take_diagnosis(work, replayer, replayed)


def expected_seconds(standing: Standing) -> float:
    """A probe that was cut has shown only that the test takes longer."""
    last = standing.trials[-1] if standing.trials else None
    if last and last.outcome == SKIPPED:
        return max(2 * (last.seconds or 0), standing.seconds or 0)
    if standing.seconds is not None:
        return standing.seconds
    timed = (one.seconds for one in reversed((*standing.failures, *standing.trials)) if one.seconds)
    return next(timed, 0)
