"""Replaying one test's failure, and shrinking its company to the fewest tests that still fail."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from reprieve.history.reproductions import Dependence, Reproduction
from reprieve.release.trials.readings import death_of, read_trial
from reprieve.results.outcomes import Failure
from reprieve.runners.trials import MOST_NAMED_TESTS, Trial, TrialOrder, TrialRunner, TrialStart
from reprieve.runners.watch import Deadline
from reprieve.waivers.ids import file_of

_MOST_CULPRITS = 8


class OutOfTime(Exception):
    """A sweep's budget ended the work."""


class Replayed(NamedTuple):
    """A failure that was seen again."""

    reproduction: Reproduction
    failure: Failure
    trial: Trial
    command: str


def with_later_files(order: Sequence[str], test: str) -> list[str]:
    """What ran before `test`, itself, and one test of each later file: importing a file can pollute too."""
    end = order.index(test) + 1 if test in order else len(order)
    first = list(dict.fromkeys([*order[:end], test]))
    imported = set(map(file_of, first))
    later = {file_of(one): one for one in reversed(order[end:]) if file_of(one) not in imported}
    return first + list(reversed(later.values()))


def fewest(candidates: Sequence[str], holds: Callable[[list[str]], bool]) -> list[str] | None:
    """A few of `candidates`, in their order, for which `holds`. It must not hold for none of them.

    One culprit is the rule, and halving finds it while running each test only once. Failing that, each search for the
    shortest beginning that holds finds one more of several, whatever tests in between undo their work.
    """
    if not candidates:
        return None
    rest = list(candidates)
    while len(rest) > 1:
        half = len(rest) // 2
        rest = rest[:half] if holds(rest[:half]) else rest[half:]
    if holds(rest):
        return rest
    if len(candidates) == 1 or not holds(list(candidates)):
        return None
    rest, needed = list(candidates), list[str]()
    while rest and len(needed) < _MOST_CULPRITS:
        too_short, enough = 0, len(rest)
        while enough - too_short > 1:
            middle = (too_short + enough) // 2
            too_short, enough = (too_short, middle) if holds(rest[:middle] + needed) else (middle, enough)
        rest, needed = rest[: enough - 1], [rest[enough - 1], *needed]
        if not rest or holds(needed):
            return needed
    return rest + needed


class Replayer:
    """Runs one test again and again under one failure's conditions. Such runs are never counted as clean ones."""

    def __init__(
        self,
        runner: TrialRunner,
        test: str,
        start: TrialStart,
        like: Failure | None,
        deadline: Deadline | None = None,
        on_run: Callable[[int], None] = lambda runs: None,
    ) -> None:
        """Only a failure of the same type as `like` is taken for the same."""
        self.trials: list[Trial] = []
        self.other_failure: Failure | None = None
        self.doubt: str | None = None
        self._runner = runner
        self._test = test
        self._start = start
        self._like = like
        self._deadline = deadline
        self._on_run = on_run
        self._last_failure: tuple[Failure, Trial] | None = None

    def explain(self, order: Sequence[str], seed: int, rounds: int = 2) -> Replayed | None:
        """`order` has the test among its company. A chance failure is unlikely to get through `rounds` checks."""
        test = self._test
        if self.fails([test], seed):
            return self._confirm(Dependence.ALONE, [test], seed, rounds)
        others = [one for one in order if one != test]

        def with_test(some: list[str]) -> list[str]:
            wanted = {*some, test}
            return [one for one in order if one in wanted]

        if self.doubt or not (culprits := fewest(others, lambda some: self.fails(with_test(some), seed))):
            return self._found(Dependence.FLAKY)
        return self._confirm(Dependence.POLLUTED, with_test(culprits), seed, rounds)

    def confirm_pollution(self, known: Reproduction) -> Replayed | None:
        """Whether the test still passes alone, and fails in that company."""
        if self.fails(list(known.tests), known.hash_seed) and not self.fails([self._test], known.hash_seed):
            return self._found(Dependence.POLLUTED)
        return None

    def needed_first(self, candidates: Sequence[str], seed: int) -> list[str]:
        """For a test that fails alone: the fewest after which it passes."""

        def passes(some: list[str]) -> bool:
            return read_trial(self._run([*some, self._test], seed), self._test).passed

        if not candidates or not passes(list(candidates)):
            return []
        return fewest(candidates, passes) or []

    def fails(self, tests: list[str], seed: int, *, by_name: bool = False) -> bool:
        trial = self._run(tests, seed, by_name=by_name)
        reading = read_trial(trial, self._test)
        failure = reading.failure
        if failure is None and trial.ended_badly and not by_name:
            failure = death_of(trial, "outside the test")
        if len(tests) == 1 and not by_name:
            self.doubt = reading.doubt
        if failure and not self._is_alike(failure):
            self.other_failure = failure
        elif failure:
            self._last_failure = failure, trial
        return failure is not None and self._is_alike(failure)

    def _confirm(self, kind: Dependence, tests: list[str], seed: int, rounds: int) -> Replayed | None:
        by_name = len(tests) <= MOST_NAMED_TESTS
        for _ in range(rounds - 1):
            if len(tests) > 1 and self.fails([self._test], seed):
                return self._found(Dependence.FLAKY)
            if by_name and self.fails(tests, seed, by_name=True):
                continue
            by_name = False  # pytest cannot be given every id as an argument
            if not self.fails(tests, seed):
                return self._found(Dependence.FLAKY)
        return self._found(kind, by_name=by_name)

    def _found(self, kind: Dependence, *, by_name: bool = True) -> Replayed | None:
        """From the last trial that failed, if any did."""
        if self._last_failure is None:
            return None
        failure, trial = self._last_failure
        tests = tuple(entry.test for entry in trial.order.entries)
        found = Reproduction(self._test, kind, tests, self._start.launch, trial.order.seed)
        return Replayed(found, failure, trial, self._runner.command_to_repeat(trial, by_name=by_name))

    def _run(self, tests: list[str], seed: int, *, by_name: bool = False) -> Trial:
        company = set(tests) - {self._test}
        trial = self._runner.run_tests(
            tests, TrialOrder((), seed, self._start, company, self._deadline, is_by_name=by_name)
        )
        self.trials.append(trial)
        self._on_run(len(self.trials))
        if trial.was_cut:
            raise OutOfTime
        return trial

    def _is_alike(self, failure: Failure) -> bool:
        like = self._like
        if like is None or not like.type or (like.timed_out and failure.timed_out):
            return True
        return like.type == failure.type
