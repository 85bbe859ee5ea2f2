"""Whether the loop pays: the tests that came back, how soon, and whether they stayed."""

import time
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

from reprieve.dashboard.timeline import Timeline
from reprieve.history import evidence
from reprieve.history.browsing import turning_points
from reprieve.history.database import Database
from reprieve.history.evidence import PAROLE
from reprieve.history.main_branch import MainBranch
from reprieve.history.queries import History
from reprieve.project import Project
from reprieve.source.answers import Presence
from reprieve.text import printable
from reprieve.triage.flaky.survey import FlakyTest
from reprieve.triage.list_past import ListPast
from reprieve.triage.relapses import Probation
from reprieve.waivers.document import Document
from reprieve.waivers.grammar import read_if_possible
from reprieve.waivers.ids import id_key
from reprieve.waivers.matching import Matcher

DAYS, MOST_TESTS = 90, 500


@dataclass(frozen=True)
class Return:
    """One test that was given back. Its fix came between its last failure and its first pass."""

    test: str
    time: float
    seconds_since_pass: float | None
    seconds_since_failure: float | None
    has_relapsed: bool


@dataclass(frozen=True)
class Payoff:
    """Over the last `days`. The flakes are those that `triage --flaky` counts."""

    days: int = DAYS
    given_back: int = 0
    returns: list[Return] = field(default_factory=list)  # the newest, on which the next three figures rest
    relapses: int = 0
    least_seconds_to_return: float | None = None  # medians
    most_seconds_to_return: float | None = None
    flaky_tests: int = 0
    lost_runs: int = 0
    lost_minutes: float = 0


def read_payoff(
    project: Project,
    database: Database,
    main: MainBranch,
    document: Document,
    timeline: Timeline,
    flaky: list[FlakyTest],
) -> Payoff:
    since = time.time() - DAYS * 86400
    latest = _removed_by_hand(project, database, document, timeline, since) | _released(
        project, database, document, timeline, since
    )
    history, probation, returns = History(database), Probation(project, database, project.kinds), []
    for test, moment in sorted(latest.items(), key=lambda pair: -pair[1])[:MOST_TESTS]:
        failed, passed, later = turning_points(database, main, test, moment)
        again = history.errors_of(test, list(map(history.reports_numbered(later).__getitem__, later)))
        waits = passed and moment - passed, failed and moment - failed
        returns.append(Return(test, moment, *waits, any(map(probation.relapse, again))))
    timed = [(one.seconds_since_pass, one.seconds_since_failure) for one in returns if one.seconds_since_failure]
    least, most = (median(one or 0 for one in side) for side in zip(*timed, strict=True)) if timed else (None, None)
    lost = sum(one.red_runs for one in flaky), round(sum(one.minutes for one in flaky), 1)
    return Payoff(DAYS, len(latest), returns, sum(one.has_relapsed for one in returns), least, most, len(flaky), *lost)


def _released(
    project: Project, database: Database, document: Document, timeline: Timeline, since: float
) -> dict[str, float]:
    """By test: when. A line that has never left the list waits for its pull request."""
    waiting = {line.key for line in document.waivers} - {stay.line.key for stay in timeline.past}
    found, past = {}, ListPast(project)
    for one in evidence.all_releases(database):
        if one.time > since and one.route != PAROLE and past.has(one):
            line = read_if_possible(one.line)
            if line is None or line.key not in waiting:
                found[one.test] = one.time
    return found


def _removed_by_hand(
    project: Project, database: Database, document: Document, timeline: Timeline, since: float
) -> dict[str, float]:
    """By test: the end of that day, which is all that git tells. A deleted test has not come back."""
    found, listed = dict[str, float](), Matcher(document.waivers, project.dialect)
    for stay in timeline.past[:MOST_TESTS]:
        moment = (
            min(datetime.combine(stay.removed.day, datetime.max.time()).timestamp(), time.time()) if stay.removed else 0
        )
        if moment > since and not stay.line.has_expression:
            for test in evidence.tests_below(database, (id_key(printable(path)) for path in stay.line.paths)):
                if not listed.covering([test]) and project.index.answer(test).state is not Presence.MISSING:
                    found.setdefault(test, moment)
    return found
