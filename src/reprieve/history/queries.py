"""Questions for the history."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, bindparam, func, or_, select, true

from reprieve.history.database import Database
from reprieve.history.schema import COUNTS, attempts, failures, reports, results, runs, tests, totals
from reprieve.results.outcomes import Failure
from reprieve.waivers.ids import WHOLE_SUITE

RECENT = 200  # results of one test that a verdict looks at

_FAILURE = (failures.c.type, failures.c.message, failures.c.text, failures.c.phase, failures.c.timed_out)
_NEWEST = (
    select(results)
    .where(results.c.test == select(tests.c.id).where(tests.c.name == bindparam("name")).scalar_subquery())
    .order_by(results.c.report.desc())
    .limit(RECENT)
    .subquery()
)
_RECENT = select(_NEWEST.c.outcome, _NEWEST.c.failure, _NEWEST.c.is_collateral, _NEWEST.c.report)


@dataclass(frozen=True)
class StoredReport:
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


@dataclass(frozen=True)
class PastResult:
    report: StoredReport
    outcome: int
    failure: int | None
    is_collateral: bool


class History:
    def __init__(self, database: Database) -> None:
        self._run = database.connection.execute
        self._is_sqlite = database.is_sqlite
        self._reports: dict[int, StoredReport] = {}
        self._failures: dict[int, Failure | None] = {}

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

    def recent(self, test: str) -> list[PastResult]:
        """The last results of a test that were stored, oldest first."""
        rows = self._run(_RECENT, {"name": test}).all()
        if missing := {row[3] for row in rows} - self._reports.keys():
            self._select_reports(reports.c.id.in_(missing))
        found = [PastResult(self._reports[report], *rest) for *rest, report in rows]
        return sorted(found, key=lambda past: (past.report.time, past.report.id))

    def failure(self, digest: int | None) -> Failure | None:
        if digest is not None and digest not in self._failures:
            row = self._run(select(*_FAILURE).where(failures.c.digest == digest)).first()
            self._failures[digest] = Failure(*row) if row else None
        return None if digest is None else self._failures[digest]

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
        found = [StoredReport(**row._asdict()) for row in rows]
        self._reports |= {report.id: report for report in found}
        return found


def at_or_below(test: str, is_sqlite: bool) -> ColumnElement[bool]:
    if test == WHOLE_SUITE:
        return true()
    name: Any = tests.c.name if is_sqlite else tests.c.name.collate("C")
    boundaries = () if test.endswith("]") else ("[", "::") if "::" in test else ("/", "::")
    ranges = ((name >= test + one) & (name < test + one[:-1] + chr(ord(one[-1]) + 1)) for one in boundaries)
    return or_(tests.c.name == test, *ranges)
