"""The tests that come and go on the main branch."""

from dataclasses import dataclass
from itertools import pairwise

from reprieve.history import browsing
from reprieve.history.database import Database
from reprieve.history.queries import History
from reprieve.history.schema import FAILED, FLAKY, PASSED, SKIPPED
from reprieve.project import Project
from reprieve.results.kinds import looks_like_outage

_MOST_SUSPECTS, _MOST_FLAKY = 200, 10


@dataclass(frozen=True)
class FlakyTest:
    test: str
    flakes: int
    runs: int


def flakiest(project: Project, database: Database) -> list[FlakyTest]:
    """A flake is a pass on retry, or a spell of failures that ended. One such spell is a break and its fix."""
    history, found = History(database), []
    for test in browsing.lately_failing(database, project.config.mains, _MOST_SUSPECTS):
        by_platform: dict[str, list[int]] = {}
        for past in history.recent(test):
            report = past.report
            is_main = report.branch in project.config.mains or not (report.branch or report.commit_sha)
            is_void = past.outcome == SKIPPED or past.is_collateral or looks_like_outage(report.failed, report)
            if is_main and not is_void and not report.is_trial and not report.is_dirty:
                by_platform.setdefault(report.platform, []).append(past.outcome)
        flakes = 0
        for outcomes in by_platform.values():
            spells = sum(pair == (FAILED, PASSED) for pair in pairwise(outcomes))
            flakes += outcomes.count(FLAKY) + (spells if spells > 1 else 0)
        found += [FlakyTest(test, flakes, sum(map(len, by_platform.values())))] if flakes else []
    return sorted(found, key=lambda one: (-one.flakes / one.runs, one.test))[:_MOST_FLAKY]
