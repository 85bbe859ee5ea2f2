"""The release rule: when a test has earned its way off the list. docs/release-rule.md has the proof."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import count
from math import ceil, log, log1p
from typing import NamedTuple

from reprieve.errors import ReprieveError
from reprieve.evidence.binomial import upper_bound

FAILURES_OF_A_BROKEN_TEST, RUNS_AFTER_A_FIX = 5, 10
# Shares of the chance of a wrong release. Most tests need one round, so that one is the cheapest.
_FIRST_ROUND, _LATER_ROUNDS, _FIXED_ROUTE = 0.80, 0.19, 0.01
# Later rounds begin after 0.6 / rate passes, which a test that fails often seldom reaches.
_WARM_UP = 0.6


class Health(StrEnum):
    """The verdict of `verify` on one test."""

    HEALTHY = "healthy"
    FAILING = "failing"
    INCONCLUSIVE = "inconclusive"


class Route(StrEnum):
    """The ways back into the suite."""

    PROVEN = "proven"
    FIXED = "fixed"
    PAROLE = "parole"  # no release: the test goes back under XFAIL


class Tally(NamedTuple):
    """All that the rule needs to know of one test's runs on one platform."""

    streak: int = 0  # passes since the last failure
    lost_rounds: int = 0
    failures: int = 0
    is_flaky: bool = False  # it has failed after a pass, or passed on the code that it failed on

    def after_passes(self, number: int = 1, *, on_new_code: bool) -> "Tally":
        """`on_new_code`: the code differs from that of the last failure."""
        return self._replace(streak=self.streak + number, is_flaky=self.is_flaky or (number > 0 and not on_new_code))

    @property
    def was_broken(self) -> bool:
        return self.failures >= FAILURES_OF_A_BROKEN_TEST and not self.is_flaky


@dataclass(frozen=True)
class ReleaseRule:
    """However often it is asked, it releases a test that fails at `max_rate` in at most 1 - `confidence` of cases."""

    max_rate: float = 0.05
    confidence: float = 0.95

    def __post_init__(self) -> None:
        for name, value in (("highest failure rate", self.max_rate), ("confidence", self.confidence)):
            if not 1e-9 <= value < 1:
                raise ReprieveError(f"the {name} must lie between 0 and 1, as in 0.05 or 0.95, not {value:g}")

    @property
    def runs_needed(self) -> int:
        """By a test that has no record."""
        return self.streak_to_prove(0)

    def warm_up(self, lost_rounds: int) -> int:
        """The passes that open a round. They are no evidence, and a failure among them costs nothing."""
        return ceil(_WARM_UP / self.max_rate) if lost_rounds else 1

    def streak_to_prove(self, lost_rounds: int) -> int:
        share = _LATER_ROUNDS / (lost_rounds * (lost_rounds + 1)) if lost_rounds else _FIRST_ROUND
        return self.warm_up(lost_rounds) + ceil(log(share * (1 - self.confidence)) / log1p(-self.max_rate))

    @cached_property
    def streak_after_a_fix(self) -> int:
        """Ten, unless the confidence is so high that a flaky test could look broken and then fixed."""
        # The first failure is given, since it is why the test was waived; and some pass is sure to come.
        failures = FAILURES_OF_A_BROKEN_TEST - 1

        def worst_chance(passes: int) -> float:
            rate = max(self.max_rate, failures / (failures + passes))
            return rate**failures * (1 - rate) ** passes

        return next(n for n in count(RUNS_AFTER_A_FIX) if worst_chance(n - 1) <= _FIXED_ROUTE * (1 - self.confidence))

    def after_failure(self, tally: Tally) -> Tally:
        is_lost = tally.streak >= self.warm_up(tally.lost_rounds)
        return Tally(0, tally.lost_rounds + is_lost, tally.failures + 1, tally.is_flaky or tally.streak > 0)

    def route(self, tally: Tally) -> Route | None:
        if tally.streak >= self.streak_to_prove(tally.lost_rounds):
            return Route.PROVEN
        return Route.FIXED if tally.was_broken and tally.streak >= self.streak_after_a_fix else None

    def runs_left(self, tally: Tally, *, on_new_code: bool) -> int:
        """The clean runs that would release the test."""
        if self.route(tally):
            return 0
        needed = self.streak_to_prove(tally.lost_rounds)
        if tally.was_broken and on_new_code:
            needed = min(needed, self.streak_after_a_fix)
        return needed - tally.streak

    def bound(self, failures: int, runs: int) -> float:
        return upper_bound(failures, runs, self.confidence)
