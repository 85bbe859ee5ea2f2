"""The tests that come and go on the main branch."""

from dataclasses import dataclass
from itertools import pairwise

from reprieve.history import browsing
from reprieve.history.database import Database
from reprieve.history.main_branch import MainBranch
from reprieve.history.queries import History
from reprieve.history.schema import FAILED, FLAKY, PASSED, SKIPPED

_MOST_SUSPECTS, _MOST_FLAKY = 200, 10


@dataclass(frozen=True)
class FlakyTest:
    test: str
    flakes: int
    runs: int


def flakiest(main: MainBranch, database: Database) -> list[FlakyTest]:
    """A flake is a pass on retry, or a spell of failures that ended. One such spell is a break and its fix."""
    history, found = History(database), []
    for test in browsing.lately_failing(database, main, _MOST_SUSPECTS):
        by_platform: dict[str, list[int]] = {}
        for past in history.recent(test):
            report = past.report
            is_void = past.outcome == SKIPPED or past.is_collateral or report.is_outage or report.is_trial
            if main.has(report) and not is_void:
                by_platform.setdefault(report.platform, []).append(past.outcome)
        flakes = 0
        for outcomes in by_platform.values():
            spells = sum(pair == (FAILED, PASSED) for pair in pairwise(outcomes))
            flakes += outcomes.count(FLAKY) + (spells if spells > 1 else 0)
        if flakes:
            found.append(FlakyTest(test, flakes, sum(map(len, by_platform.values()))))
    return sorted(found, key=lambda one: (-one.flakes / one.runs, one.test))[:_MOST_FLAKY]
