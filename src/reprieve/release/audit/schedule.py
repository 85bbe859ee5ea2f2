"""The sweep's schedule, for tests of which nearly all will fail."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from reprieve.history.reproductions import Dependence
from reprieve.release.sweep.budget import BudgetedSchedule
from reprieve.release.trials.readings import TrialReading
from reprieve.release.trials.replay import OutOfTime, Replayed, Replayer
from reprieve.release.trials.work import Work
from reprieve.runners.trials import Trial


class MarkSchedule(BudgetedSchedule):
    """Probes share a process to its end, since one for each failure would cost far more than the tests do.

    So a failure may be the doing of a test before it. It counts once it has come back in the opposite order.
    """

    only_probed: frozenset[str] = frozenset()  # no proof would make their marks stale
    seen_to_fail: frozenset[str] = frozenset()

    def run(self, on_progress: Callable[[int, int], None]) -> bool:
        self._suspects: dict[Work, tuple[TrialReading, Trial]] = {}
        self._in_question: set[Work] = set()
        return super().run(on_progress)

    def why_out_of_reach(self, test: str) -> None:
        """A mark gets no parole."""

    def _runs_left(self, work: Work) -> int:
        left = super()._runs_left(work)
        return min(left, max(1 - work.done, 0)) if work.test in self.only_probed else left

    def _needs_a_run(self, work: Work) -> bool:
        """One that has not passed yet is in one trial at a time, since it will most likely fail."""
        is_waiting = work in self._in_question or (work.under_way > 0 and not work.has_passed)
        return not is_waiting and super()._needs_a_run(work)

    def _probe(self) -> list[Work]:
        """First probes come first, so that a short budget reaches every test."""
        works = super()._probe()
        return [work for work in works if work not in self._suspects] or works

    def _goes_on(self, works: list[Work]) -> bool:
        return not any(work.has_passed for work in works)

    def _in_order(self, works: list[Work]) -> list[Work]:
        if not self._goes_on(works):
            return super()._in_order(works)
        is_second = any(work in self._suspects or work.test in self.seen_to_fail for work in works)
        return works[::-1] if is_second else works

    def _count(self, work: Work, reading: TrialReading, trial: Trial, *, is_own_fault: bool = False) -> None:
        if reading == TrialReading():
            return
        first, failure = self._suspects.pop(work, None), reading.failure
        if first and reading.passed:
            self._look_into(work, *first)
        elif first or not failure or is_own_fault or not self._may_be_a_victim(work, trial) or failure.timed_out:
            super()._count(work, reading, trial, is_own_fault=is_own_fault)
        else:
            self._suspects[work] = reading, trial

    def _may_be_a_victim(self, work: Work, trial: Trial) -> bool:
        is_first = trial.order.entries[0].test == work.test
        return trial.order.goes_on and not is_first and work.test not in self.seen_to_fail

    def _look_into(self, work: Work, reading: TrialReading, trial: Trial) -> None:
        """It has failed and then passed. It is flaky, unless another marked test is shown to be the cause."""
        replayer = Replayer(
            self._runner, work.test, trial.start, reading.failure, self._meter.deadline(self._left(work))
        )

        def explain() -> Replayed | None:
            with suppress(OutOfTime):
                return replayer.explain([entry.test for entry in trial.order.entries], trial.order.seed, rounds=3)
            return None

        self._in_question.add(work)
        self._diagnoses.append((explain, partial(self._take_explanation, work, reading, trial)))

    def _take_explanation(self, work: Work, reading: TrialReading, trial: Trial, replayed: Replayed | None) -> None:
        self._in_question.remove(work)
        if replayed and replayed.reproduction.kind is Dependence.POLLUTED:
            work.part = next(self._parts)
            return
        super()._count(work, reading, trial)
        self._store(trial, has_company=False)

    def _count_suspicions(self) -> None:
        for work, (reading, trial) in self._suspects.items():
            super()._count(work, reading, trial)
            self._store(trial, has_company=False)
        super()._count_suspicions()
