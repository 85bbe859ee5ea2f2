"""Questions for the history."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, or_, select, true

from reprieve.history.database import Database
from reprieve.history.schema import COUNTS, attempts, failures, reports, results, runs, tests, totals
from reprieve.machine import Groups, with_groups
from reprieve.results.kinds import looks_like_outage
from reprieve.results.outcomes import Failure
from reprieve.waivers.ids import WHOLE_SUITE

RECENT = 200  # results of one test that a verdict looks at

_FAILURE = (failures.c.type, failures.c.message, failures.c.text, failures.c.phase, failures.c.timed_out)
_ALL = 2**31 - 1
_RESULTS = (
    select(*(results.c[name] for name in ("report", "outcome", "xfail", "is_collateral", "seconds", "failure")))
    .where(results.c.test == select(tests.c.id).where(tests.c.name == bindparam("name")).scalar_subquery())
    .order_by(results.c.report.desc())
    .offset(bindparam("offset"))
    .limit(bindparam("limit"))
)


class StoredReport(NamedTuple):
    """Where and when one report's tests ran."""

    id: int
    identity: str
    source: str
    is_trial: bool
    time: float
    commit_sha: str | None
    is_dirty: bool
    code: str | None
    branch: str | None
    stage: str | None
    platform: str
    platforms: str
    host: str | None
    hash_seed: int | None
    problem: str | None
    is_pruned: bool
    passed: int
    failed: int
    skipped: int
    flaky: int
    only_measures: bool

    @property
    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in COUNTS}

    @property
    def ran(self) -> int:
        return self.passed + self.flaky + self.failed

    @property
    def is_outage(self) -> bool:
        return looks_like_outage(self.failed, self.ran)

    def names(self, groups: Groups) -> set[str]:
        """All that its machine answered to."""
        return with_groups(self.platforms.split(), groups)


@dataclass(frozen=True)
class FailedAttempt:
    """An attempt that ended in an error."""

    report: StoredReport
    position: int
    test: str
    is_node_id: bool
    outcome: int  # of the attempt
    result: int  # of the test, with all its attempts
    failure: Failure
    culprit: int | None


class StoredResult(NamedTuple):
    """How one test ended in one report, with its attempts taken together."""

    report: StoredReport
    outcome: int
    xfail: int | None  # PASSED or FAILED, if it is known to have run as an expected failure
    is_collateral: bool  # it says nothing about the test
    seconds: float | None
    failure: Failure | None  # of the first attempt that had one

    @property
    def error(self) -> str | None:
        return self.failure.headline if self.failure else None


class History:
    """Reads results, and keeps the reports and failures that they share."""

    def __init__(self, database: Database) -> None:
        self._run = database.connection.execute
        self._is_sqlite = database.is_sqlite
        self._reports: dict[int, StoredReport] = {}
        self._failures: dict[int, Failure] = {}

    def newest_run(self) -> int | None:
        newest = select(runs.c.run).join(reports, reports.c.id == runs.c.report).where(~reports.c.is_trial)
        newest = newest.order_by(runs.c.run.desc()).limit(1)
        return self._run(newest).scalar()

    def reports_of_run(self, run: int) -> list[StoredReport]:
        return self._select_reports(reports.c.id.in_(select(runs.c.report).where(runs.c.run == run)))

    def report(self, number: int) -> StoredReport:
        return self._select_reports(reports.c.id == number)[0]

    def report_with(self, identity: str) -> StoredReport | None:
        return next(iter(self._select_reports(reports.c.identity == identity)), None)

    def reports_of_commit(self, commit: str) -> list[StoredReport]:
        return self._select_reports(reports.c.commit_sha.startswith(commit, autoescape=True) & ~reports.c.is_trial)

    def errors_in(self, report: StoredReport) -> list[FailedAttempt]:
        columns = (attempts.c.position, tests.c.name, tests.c.is_node_id, attempts.c.outcome, results.c.outcome)
        query = (
            select(*columns, attempts.c.culprit, *_FAILURE)
            .join_from(attempts, tests, tests.c.id == attempts.c.test)
            .join(results, (results.c.test == attempts.c.test) & (results.c.report == attempts.c.report))
            .join(failures, failures.c.digest == attempts.c.failure)
            .where(attempts.c.report == report.id)
            .order_by(attempts.c.position)
        )
        return [
            FailedAttempt(report, position, test, is_node_id, outcome, result, Failure(*failure), culprit)
            for position, test, is_node_id, outcome, result, culprit, *failure in self._run(query)
        ]

    def results(self, test: str, offset: int, limit: int | None) -> list[StoredResult]:
        """The last to be stored come first."""
        rows = self._run(_RESULTS, {"name": test, "offset": offset, "limit": limit or _ALL}).all()
        for some in _in_parts({row.report for row in rows} - self._reports.keys()):
            self._select_reports(reports.c.id.in_(some))
        for some in _in_parts({row.failure for row in rows} - self._failures.keys() - {None}):
            for digest, *fields in self._run(select(failures.c.digest, *_FAILURE).where(failures.c.digest.in_(some))):
                self._failures[digest] = Failure(*fields)
        return [StoredResult._make((self._reports[row[0]], *row[1:-1], self._failures.get(row[-1]))) for row in rows]

    def recent(self, test: str, most: int | None = RECENT) -> list[StoredResult]:
        """The last results that were stored, in the order in which they ran."""
        return sorted(self.results(test, 0, most), key=lambda one: (one.report.time, one.report.id))

    def counts(self, ids: Iterable[str]) -> dict[str, dict[str, int]]:
        """By platform, every result ever of the tests at or below `ids`, pruned ones included."""
        wanted = select(tests.c.id).where(or_(*(at_or_below(one, self._is_sqlite) for one in ids)))
        kept = (
            select(reports.c.platform, results.c.outcome, func.count())
            .join_from(results, reports, reports.c.id == results.c.report)
            .where(results.c.test.in_(wanted))
            .group_by(reports.c.platform, results.c.outcome)
        )
        pruned = select(totals.c.platform, totals.c.outcome, totals.c["count"]).where(totals.c.test.in_(wanted))
        found: dict[str, Counter[int]] = {}
        for platform, outcome, count in (*self._run(kept), *self._run(pruned)):
            found.setdefault(platform, Counter())[outcome] += count
        return {name: {key: found[name][code] for code, key in enumerate(COUNTS)} for name in sorted(found)}

    def _select_reports(self, condition: ColumnElement[bool]) -> list[StoredReport]:
        rows: Sequence[Any] = self._run(select(reports).where(condition).order_by(reports.c.id)).all()
        found = [StoredReport(*row) for row in rows]
        self._reports |= {report.id: report for report in found}
        return found


def _in_parts(keys: set[int]) -> Iterator[list[int]]:
    """A statement can take only so many values."""
    values = list(keys)
    return (values[start : start + 5000] for start in range(0, len(values), 5000))


def at_or_below(test: str, is_sqlite: bool) -> ColumnElement[bool]:
    if test == WHOLE_SUITE:
        return true()
    name: Any = tests.c.name if is_sqlite else tests.c.name.collate("C")
    if test.endswith("]"):
        return tests.c.name == test
    boundaries = ("[", "::") if "::" in test else ("/", "::")
    ranges = ((name >= test + one) & (name < test + one[:-1] + chr(ord(one[-1]) + 1)) for one in boundaries)
    return or_(tests.c.name == test, *ranges)
