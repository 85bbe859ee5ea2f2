"""Sharing a budget fairly: among the kinds of trial, and among the tests."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from reprieve.config.values import Budget
from reprieve.release.trials.meter import Meter
from reprieve.runners.watch import Deadline
from reprieve.waivers.ids import split_parameters

_QUANTUM = 1 / 200  # of the budget. All that is quicker costs the same, so that timing seldom changes a seed's trials.
_MOST_OF_ONE_TRIAL = 1 / 3  # of what is left, while other tests wait
_HEAD_START = 1 / 3  # of the budget, for the runs alone
_OVERTIME = 1 / 4  # of the budget, to explain failures
_MOST_TESTS = 500  # in one trial
# A test that has passed is taken to hang after so many times its slowest trial, and so many seconds more.
HANG_FACTOR, _HANG_SECONDS, _LONGEST_WAIT = 5, 20, 60


class Turn(Enum):
    """What the budget is spent on."""

    ALONE = auto()
    COMPANY = auto()
    INQUIRY = auto()
    TOGETHER = auto()


class Shares:
    """Whatever has had the least goes next."""

    def __init__(self, budget: Budget, jobs: int) -> None:
        self.meter = Meter(budget)
        self.overhead = 0.0  # of a process, in seconds
        self.too_slow: dict[str, float] = {}  # the seconds after which a test was cut off
        self._at_once = jobs if budget.is_gpu_time else 1
        self._quantum = budget.seconds * _QUANTUM
        self._spent: dict[Turn | str, float] = defaultdict(float)
        self._seconds: dict[str, float] = {}  # of each test's slowest pass
        self._slowest_trial: dict[str, float] = {}  # in which it passed, less what other tests took

    def turns(self) -> list[Turn]:
        """Runs alone go first, before other tests have left anything on disk."""
        has_head_start = self._spent[Turn.ALONE] < self.meter.total * _HEAD_START
        return sorted(Turn, key=lambda turn: (not (has_head_start and turn is Turn.ALONE), self._spent[turn]))

    def charge(self, turn: Turn, seconds: float, gpus: int) -> None:
        self._spent[turn] += seconds if turn is Turn.ALONE else max(seconds, self._quantum)
        self.meter.charge(seconds, gpus)

    def note_run(self, test: str, seconds: float, *, has_passed: bool) -> None:
        self._spent[test] += max(seconds, self._quantum)
        if has_passed:
            self._seconds[test] = max(seconds, self._seconds.get(test, 0))
            self._slowest_trial[test] = max(seconds + self.overhead, self._slowest_trial.get(test, 0))
            if self.too_slow.get(test, 0) <= 2 * self._slowest_trial[test]:  # it was only slow
                self.too_slow.pop(test, None)

    def note_cut(self, test: str, seconds: float) -> None:
        """The end of the budget cuts healthy tests off too."""
        if seconds > 2 * self._slowest_trial.get(test, self.overhead):
            self.too_slow[test] = seconds

    def able(self, tests: Iterable[str], gpus: int) -> list[str]:
        """Those that there is time for. One that was cut off waits for all others, and for much more than it had."""
        left = self._left(gpus) - self.overhead
        found = [one for one in tests if self._seconds.get(one, 1.5 * self.too_slow.get(one, 0)) < left]
        return [one for one in found if one not in self.too_slow] or found[:1]

    def next_tests(self, tests: Sequence[str], gpus: int) -> list[str]:
        """For one process. A slow test sits out until the others have had as much time.

        Where there is no room for all, a function's cases have one share together.
        """
        functions = {test: split_parameters(test)[0] for test in tests}
        cases = Counter(functions.values())
        first, *others = sorted(tests, key=lambda one: (self._spent[one] + self._quantum) * cases[functions[one]])
        found, room = [first], self._left(gpus) * _MOST_OF_ONE_TRIAL / 2 - self._seconds.get(first, 0)
        for test in others:
            seconds = self._seconds.get(test, 0)
            if seconds <= room and (
                seconds <= self._quantum or self._spent[test] <= self._spent[first] + self._quantum
            ):
                found.append(test)
                room -= seconds
        return found[:_MOST_TESTS]

    def for_company(self, gpus: int) -> float:
        return self._left(gpus) * _MOST_OF_ONE_TRIAL / 4

    def deadline(self, tests: Sequence[str], gpus: int, *, others_wait: bool) -> Deadline:
        left, expected = self._left(gpus), self.overhead + sum(self._seconds.get(test, 0) for test in tests)
        seconds = min(left, max(left * _MOST_OF_ONE_TRIAL, 2 * expected)) if others_wait else left
        limits = {test: limit for test in tests if (limit := self.hangs_after(test))}
        if len(limits) == len(tests):  # nothing is gained by waiting for longer
            seconds = min(seconds, 2 * (expected + self.for_company(gpus)) + _HANG_SECONDS)
        return self.meter.deadline(seconds, limits)

    def hangs_after(self, test: str) -> float | None:
        """None for a test that has not passed, or that is too slow to be waited for so long."""
        if test not in self._slowest_trial:
            return None
        limit = HANG_FACTOR * self._slowest_trial[test] + _HANG_SECONDS
        return limit if limit <= max(_LONGEST_WAIT, self.meter.total * _OVERTIME) else None

    def for_inquiry(self, gpus: int, waiting: int) -> Deadline | None:
        """None once the overtime is spent too."""
        left = (self.meter.left(gpus) + self.meter.total * _OVERTIME / self.meter.cost(1, gpus)) / self._at_once
        return self.meter.deadline(left / min(waiting + 1, 2)) if left > self.overhead else None

    def _left(self, gpus: int) -> float:
        return self.meter.left(gpus) / self._at_once
