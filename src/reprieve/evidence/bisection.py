"""Bisection where a failure is certain, and a pass may be luck."""

from itertools import accumulate
from math import exp, log, log1p
from typing import NamedTuple

# The rates that a test may fail at, with their prior weights. Most broken tests always fail.
_RATES = {0.999: 8.0} | {0.01 * 1.3**step: 1.0 for step in range(18)}
_PRIOR_OF_A_WRONG_START = 0.05
_DOUBT_THAT_MOVES_ON = 0.3


class Estimate(NamedTuple):
    """The first failing position is one of `first` to `last`; they differ only where positions cannot run."""

    first: int
    last: int
    chance: float


class Bisection:
    """Position 0 should pass, and the last fails. From some position on, all fail at one rate."""

    def __init__(self, size: int) -> None:
        self.passes = [0] * size
        self.failures = [0] * size
        self.skipped: set[int] = set()
        self._chances: list[float] = []
        self._rate = 1.0

    def add(self, position: int, *, failed: bool) -> None:
        (self.failures if failed else self.passes)[position] += 1
        self._chances = []

    @property
    def earliest_failure(self) -> int:
        return next((position for position, count in enumerate(self.failures) if count), len(self.failures) - 1)

    @property
    def rate(self) -> float:
        """The estimate of how often the test fails, where it does."""
        self._weigh()
        return self._rate

    def finding(self) -> Estimate:
        chances, first, best = self._weigh(), 0, Estimate(0, 0, -1)
        for last in range(len(chances)):
            if last not in self.skipped or last == len(chances) - 1:
                best = max(best, Estimate(first, last, sum(chances[first : last + 1])), key=lambda one: one.chance)
                first = last + 1
        return best

    def next_position(self) -> int:
        """Where a few trials tell most. Call it only while the finding is in doubt."""
        failing = list(accumulate(self._weigh()))
        usable = (position for position in range(self.earliest_failure) if position not in self.skipped)
        return min(usable, key=lambda position: abs(failing[position] - 0.5))

    def trials_for_a_visit(self, doubt: float = _DOUBT_THAT_MOVES_ON) -> int:
        """Moving costs a build, so stay until a run of passes means something."""
        return max(1, round(log(doubt) / log1p(-self.rate)))

    def _weigh(self) -> list[float]:
        """The chance of each position being the first that fails, over all rates."""
        if self._chances:
            return self._chances
        end, failures = self.earliest_failure + 1, sum(self.failures)
        lucky = list(accumulate(reversed(self.passes)))[::-1][:end]  # the passes at or after each position
        logs = {
            (passes, rate): log(weight) + failures * log(rate) + passes * log1p(-rate)
            for passes in set(lucky)
            for rate, weight in _RATES.items()
        }
        greatest = max(logs.values())
        weights = {passes: [exp(logs[passes, rate] - greatest) for rate in _RATES] for passes in set(lucky)}
        priors = [_PRIOR_OF_A_WRONG_START * (len(self.passes) - 1), *[1.0] * (end - 1)]
        sums = {passes: sum(row) for passes, row in weights.items()}
        means = {passes: sum(map(float.__mul__, row, _RATES)) for passes, row in weights.items()}
        total = sum(prior * sums[passes] for prior, passes in zip(priors, lucky, strict=True))
        self._rate = sum(prior * means[passes] for prior, passes in zip(priors, lucky, strict=True)) / total
        self._chances = [prior * sums[passes] / total for prior, passes in zip(priors, lucky, strict=True)]
        return self._chances
