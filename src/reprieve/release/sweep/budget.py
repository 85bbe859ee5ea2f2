"""Spending a time budget: one probe for each waiver, and more runs for those that pass."""

import time
from collections import Counter
from collections.abc import Mapping

from reprieve.history.schema import PASSED
from reprieve.release.ledger import Ledger, Standing
from reprieve.release.trials.readings import TrialRecord, seconds_in
from reprieve.release.trials.schedule import Schedule, TrialOptions
from reprieve.runners.trials import Trial, TrialRunner
from reprieve.runners.watch import Deadline
from reprieve.waivers.ids import file_of

_MOST_OF_ONE_TRIAL = 0.25  # of the time that is left, so that the most promising tests finish first


class BudgetedSchedule(Schedule):
    """A schedule that stops when its time is up."""

    def __init__(
        self,
        runner: TrialRunner,
        records: list[TrialRecord],
        options: TrialOptions,
        ledger: Ledger,
        lines: list[list[str]],
        standings: Mapping[str, Standing],
        seconds: float,
    ) -> None:
        """`lines` are each waiver's tests, the most promising first."""
        super().__init__(runner, records, options, ledger)
        self.seconds = seconds
        self._lines = [sorted(tests, key=lambda test: standings[test].last_probed or 0) for tests in lines]
        self._passing = {test for test, standing in standings.items() if standing.tally.streak}
        self._durations = {test: _duration(standing) for test, standing in standings.items()}
        self._patience: dict[str, float] = {}
        self._has_passed: set[str] = set()  # in a trial
        self._longest: dict[str, float] = {}  # such pass, by file
        for test, standing in standings.items():
            for row in standing.trials:
                if row.outcome == PASSED:
                    self._learn(test, row.seconds or 0)
        self._overhead = 0.0
        self._turns: Counter[int] = Counter()
        self._has_begun = False
        self._end = time.monotonic() + seconds
        runner.deadline = Deadline(self._end, self._patience)

    def _runs_wanted(self, standing: Standing) -> int:
        return standing.runs_left or int(not standing.is_confirmed)

    def _learn(self, test: str, seconds: float) -> None:
        self._has_passed.add(test)
        self._longest[file_of(test)] = max(self._longest.get(file_of(test), 0), seconds)

    def _next_tests(self) -> list[str]:
        tests = self._choose()
        # Whichever test comes first pays for a shared fixture, so each may take as long as any of them has.
        longest = max((self._longest.get(file_of(test), 0) for test in tests), default=0)
        self._patience.update({test: 2 * longest + 2 for test in tests if test in self._has_passed})
        return tests

    def _choose(self) -> list[str]:
        left = self._end - time.monotonic()
        if left <= 0:
            return []
        if not self._has_begun:
            return self._first_tests(left)
        proofs = [test for tests in self._lines for test in tests if test in self._passing]
        # Probes come first, but leave the second half of the time to the tests that pass.
        if left > self.seconds / 2:
            return self._probe(left) or self._that_fit(proofs, left)
        return self._that_fit(proofs, left) or self._probe(left)

    def _first_tests(self, left: float) -> list[str]:
        """The head of the queue gets its turn even if it may need all the time, or more: it may have been mended."""
        self._has_begun = True
        for index, tests in enumerate(self._lines):
            for test in filter(self._needs_a_run, tests):
                self._turns[index] += 1
                if self._durations[test] <= left:
                    return self._that_fit(tests, left)
                self._has_passed.discard(test)  # so it gets no time beyond the budget
                return [test]
        return []

    def _probe(self, left: float) -> list[str]:
        """One line's tests by themselves: most probes fail, and a failure ends the process."""
        for index in sorted(range(len(self._lines)), key=self._turns.__getitem__):
            waiting = [test for test in self._lines[index] if test not in self._passing and not self._under_way[test]]
            if tests := self._that_fit(waiting, left):
                self._turns[index] += 1
                return tests
        return []

    def _that_fit(self, tests: list[str], left: float) -> list[str]:
        room = left - self._overhead
        tests = [test for test in dict.fromkeys(tests) if self._needs_a_run(test) and self._durations[test] <= room]
        if not tests:
            return []
        batch = set(next(batch for batch in self._batches if tests[0] in batch))
        chosen, seconds = tests[:1], self._durations[tests[0]]
        for test in tests[1:]:
            if test in batch and seconds + self._durations[test] <= room * _MOST_OF_ONE_TRIAL:
                chosen.append(test)
                seconds += self._durations[test]
        return chosen

    def _take(self, trial: Trial) -> None:
        before = {test: self._records[test].runs for test in trial.tests}
        super()._take(trial)
        self._overhead = max(0, trial.seconds - sum(seconds_in(trial, test) for test in trial.tests))
        for test in trial.tests:
            if self._records[test].runs > before[test] and not self._records[test].failures:
                self._passing.add(test)
                self._durations[test] = seconds_in(trial, test)
                self._learn(test, self._durations[test])


def _duration(standing: Standing) -> float:
    if standing.seconds is not None:
        return standing.seconds
    return (standing.trials[-1].seconds or 0) if standing.trials else 0
