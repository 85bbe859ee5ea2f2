"""The runs that one test still needs under one setup, and the company that they are made in."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

from reprieve.release.ledger import Ledger
from reprieve.release.standing import Company, Proof
from reprieve.release.trials.readings import TrialRecord
from reprieve.waivers.entry import SKIP

# Company that takes no longer than this, about the cost of starting pytest, is in every trial.
_CHEAP_SECONDS, _CHEAP_TESTS = 2, 1000


@dataclass(eq=False)
class Work:
    """One test under one setup."""

    record: TrialRecord
    proof: Proof  # as it stood at the start
    is_isolated: bool
    wanted: int = 0
    done: int = 0
    under_way: int = 0
    awaits_company: bool = False  # it needs a pass in its company, and no such trial is under way
    part: int = 0  # only works of one part share a process

    @property
    def test(self) -> str:
        return self.record.test

    @property
    def has_passed(self) -> bool:
        return self.done > 0 or self.proof.tally.streak > 0


class Companies:
    """Reads the company of failures from the history, as far as it still runs today."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._traits = ledger.machine.traits
        self._is_left_out = cache(self._ask_if_left_out)
        self.seconds_before = cache(self._seconds_before)

    def for_next_trial(self, work: Work) -> Company | None:
        """Dear company is replayed once, and only for a test that has passed without it."""
        company = work.proof.company
        if company is None or company.tests or self.seconds_before(work.test, company) <= _CHEAP_SECONDS:
            return company
        return company if work.awaits_company and work.has_passed else None

    def order(self, company: Company, tests: Iterable[str]) -> list[str]:
        """`tests` among their company, as they ran then."""
        own = set(tests)
        order = list(company.tests or self._ledger.ran_in(company.report, company.process))
        while not company.tests and order and order[-1] not in own:
            order.pop()
        order = [test for test in order if test in own or not self._is_left_out(test)]
        return order + sorted(own.difference(order))

    def _ask_if_left_out(self, test: str) -> bool:
        """Skipping a polluter is a fix. But one that is skipped for a failure of its own is meant to come back."""
        line = self._ledger.matcher.sure_winner(test, self._traits)
        if line is None or line.action != SKIP:
            return False
        failure = self._ledger.standing(test, line).failure
        return bool(line.permanent) or failure is None or self._ledger.project.kinds.is_lethal(failure)

    def _seconds_before(self, test: str, company: Company) -> float:
        ran = self._ledger.ran_in(company.report, company.process)
        before = list(takewhile(test.__ne__, ran))
        return max(sum(map(ran.__getitem__, before)), _CHEAP_SECONDS * len(before) / _CHEAP_TESTS)
