"""Finding out why a trial failed, and whether the change is to blame."""

import random
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from reprieve.history.reproductions import Dependence
from reprieve.release.changed.fork import Fork
from reprieve.release.trials.readings import is_nobodys_failure
from reprieve.release.trials.replay import OutOfTime, Replayed, Replayer
from reprieve.results.outcomes import FAILURES, Failure
from reprieve.runners.trials import Trial, TrialOrder, TrialRunner
from reprieve.runners.watch import Deadline, has_run_all

_ROUNDS = 3
# An old test that fails at random is then taken for a victim in less than one inquiry of a thousand.
_ROUNDS_TO_BLAME = 5


@dataclass
class Finding:
    """As far as an inquiry came."""

    replayed: Replayed | None = None
    is_old: bool = False  # it happens without the change too
    is_whole: bool = False  # the budget did not end the inquiry
    unfit: set[str] = field(default_factory=set)  # neighbours that fail with no changed test
    broken: set[str] = field(default_factory=set)  # those of them that pass at the fork point


def has_failed_as_a_whole(trial: Trial) -> bool:
    """Whether it failed on import, in a shared tear-down or at exit, or would not end."""
    if trial.was_cut:
        return has_run_all(trial.journal)
    return is_nobodys_failure(trial) or any(one.failure and one.failure.shared_by for one in trial.journal.attempts())


def _failed_in(trial: Trial) -> set[str]:
    return {test for test, result in trial.journal.results.items() if result.failure}


class Inquiry:
    """Into one failure in one trial. Its own trials are never counted as runs."""

    def __init__(self, runner: TrialRunner, fork: Fork, trial: Trial, test: str, failure: Failure) -> None:
        self.test = test
        self.trial = trial
        self._runner = runner
        self._fork = fork
        self._failure = failure
        self._chance = random.Random(trial.order.seed)
        self._order = [entry.test for entry in trial.order.entries]

    def at_fork(self, deadline: Deadline) -> Finding:
        """Whether the same trial fails there, which is the cheapest answer of all."""
        with suppress(OutOfTime):
            return Finding(is_old=self._fails_at_fork(self._order, deadline), is_whole=True)
        return Finding()

    def into_changed_test(self, helpers: Sequence[Sequence[str]], runs: int, deadline: Deadline) -> Finding:
        """`helpers` are orders after which it may pass. An old flake has `runs` chances to show at the fork point."""
        finding, replayer = Finding(), self._replayer(deadline)
        with suppress(OutOfTime):
            rounds = _ROUNDS if len(self._order) > 1 else 1  # alone, other hash seeds tell more
            replayed = replayer.explain(self._order, self.trial.order.seed, rounds)
            if replayed and replayed.reproduction.kind is Dependence.ALONE:
                replayed = self._with_setup(replayed, replayer, helpers)
            finding.replayed, finding.is_whole = replayed, True
            if replayed is None or replayed.reproduction.kind is not Dependence.POLLUTED:
                is_flaky = replayed is None or replayed.reproduction.kind is Dependence.FLAKY
                finding.is_old = self._is_old_flake(runs if is_flaky else _ROUNDS, deadline)
            else:
                finding.is_old = self._fails_at_fork(replayed.reproduction.tests, deadline)
        return finding

    def into_neighbour(self, changed: Collection[str], deadline: Deadline) -> Finding:
        """It is replayed only if a changed test is among the fewest that make it fail."""
        finding, replayer, seed = Finding(), self._replayer(deadline), self.trial.order.seed
        with suppress(OutOfTime):
            unchanged = [test for test in self._order if test not in changed]
            if replayer.fails(unchanged, seed):
                finding.unfit = _failed_in(replayer.trials[-1])
                finding.broken = self._failing_only_here(finding.unfit, unchanged, replayer, deadline)
            elif replayed := replayer.explain(self._order, seed, _ROUNDS_TO_BLAME):
                found = replayed.reproduction
                if found.kind is Dependence.POLLUTED and any(test in changed for test in found.others):
                    finding.replayed = replayed
                    finding.is_old = self._fails_at_fork(found.tests, deadline)
            finding.is_whole = True
        return finding

    def into_company(self, deadline: Deadline) -> Finding:
        """For a process that failed outside its tests: whether it does so with no changed test in it."""
        order = self.trial.order
        entries = [entry for entry in order.entries if entry.test in order.company]
        # One that does not end must not take all that an inquiry may.
        soon = deadline._replace(moment=min(deadline.moment, time.monotonic() + self.trial.seconds * 2))
        control = self._runner.run(order._replace(entries=entries, deadline=soon))
        has_failed = has_failed_as_a_whole(control) or any(
            one.outcome in FAILURES for one in control.journal.attempts()
        )
        return Finding(unfit=set(order.company) if has_failed else set())

    def _failing_only_here(
        self, failed: set[str], tests: list[str], replayer: Replayer, deadline: Deadline
    ) -> set[str]:
        """The change's code has broken them, or a file that one of its tests left behind in an earlier trial."""
        order = self.trial.order._replace(start=self.trial.start, deadline=deadline)
        for _ in range(_ROUNDS):
            failed = failed and failed & self._fork.passing(tests, order)
            if failed:
                replayer.fails(tests, order.seed)
                failed &= _failed_in(replayer.trials[-1])
        return failed

    def _with_setup(self, replayed: Replayed, replayer: Replayer, helpers: Sequence[Sequence[str]]) -> Replayed:
        """For a test that fails alone with one hash seed: it may pass with another, or after other tests."""
        seed = replayed.reproduction.hash_seed
        if not all(replayer.fails([self.test], self._new_seed()) for _ in range(_ROUNDS)):
            return replayed._replace(reproduction=replayed.reproduction._replace(kind=Dependence.FLAKY))
        for candidates in helpers:
            if needs := replayer.needed_first(candidates, seed):
                # A test that fails at random seems to need whatever ran before its pass.
                is_sure = replayer.fails([self.test], seed) and replayer.needed_first(needs, seed) == needs
                kind, needs = (Dependence.NEEDS_SETUP, needs) if is_sure else (Dependence.FLAKY, [])
                return replayed._replace(reproduction=replayed.reproduction._replace(kind=kind, needs=tuple(needs)))
        return replayed

    def _is_old_flake(self, runs: int, deadline: Deadline) -> bool:
        for _ in range(runs):
            order = TrialOrder((), self._new_seed(), self.trial.start, deadline=deadline)
            if (answer := self._fork.fails_alike(self.test, self._failure, [self.test], order)) is not False:
                return bool(answer)
        return False

    def _fails_at_fork(self, tests: Sequence[str], deadline: Deadline) -> bool:
        order = self.trial.order._replace(start=self.trial.start, deadline=deadline)
        return bool(self._fork.fails_alike(self.test, self._failure, tests, order))

    def _new_seed(self) -> int:
        return self._chance.randrange(1, 2**32)

    def _replayer(self, deadline: Deadline) -> Replayer:
        return Replayer(self._runner, self.test, self.trial.start, self._failure, deadline)
