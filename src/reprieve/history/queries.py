"""Questions for the history."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, or_, select, text, true

from reprieve.history.bulk import in_parts
from reprieve.history.database import Database
from reprieve.history.environments import read_environments
from reprieve.history.schema import COUNTS, SKIPPED, attempts, failures, reports, results, runs, tests, totals
from reprieve.machine import Groups, with_groups
from reprieve.machine.installed import PYTHON
from reprieve.machine.scopes import Traits, Versions
from reprieve.results.conditions import Conditions, Launch
from reprieve.results.kinds import looks_like_outage
from reprieve.results.outcomes import Failure
from reprieve.waivers.ids import WHOLE_SUITE

RECENT = 200  # results of one test that a verdict looks at

_FAILURE = tuple(failures.c["type", "message", "text", "phase", "timed_out", "output", "shared_by"])
_ALL = 2**31 - 1
_REPORT_COLUMNS = reports.c.keys()
_read_launch = lru_cache(Launch.from_json)
_RESULT = ("report", "outcome", "xfail", "is_collateral", "seconds", "failure", "position", "process")
_RESULTS = (
    select(*results.c[_RESULT])
    .where(results.c.test == select(tests.c.id).where(tests.c.name == bindparam("name")).scalar_subquery())
    .order_by(results.c.report.desc())
    .offset(bindparam("offset"))
    .limit(bindparam("limit"))
)


@dataclass(frozen=True)
class StoredMachine:
    """What a report says of its machine. Many reports share one, so it is the key of what is worked out from it."""

    platform: str
    platforms: str
    python: str | None
    environment: int | None
    versions: Versions | None = field(compare=False)

    def traits(self, groups: Groups) -> Traits:
        known = self.versions or ({PYTHON: self.python} if self.python else {})
        return Traits(with_groups(self.platforms.split(), groups), known, self.versions is not None, groups)


@dataclass(frozen=True, kw_only=True)
class StoredReport(Conditions):
    """Where, when and how one report's tests ran."""

    id: int
    identity: str
    source: str
    is_trial: bool
    has_company: bool = False
    time: float
    platform: str  # what its evidence is counted under; empty if unknown
    platforms: str
    host: str | None
    problem: str | None
    is_pruned: bool
    passed: int
    failed: int
    skipped: int
    flaky: int
    only_measures: bool
    environment: int | None = None  # the same for the same versions
    is_synced: bool = False
    told_launch: Launch | None = None  # of a synced report: to compare, and never to run

    @classmethod
    def of_row(cls, row: Sequence[Any], versions: Mapping[int | None, Versions] = {}) -> "StoredReport":
        """From all the columns of `reports`, in their order. `versions` are by environment."""
        fields = dict(zip(_REPORT_COLUMNS, row, strict=True))
        fields["versions"] = versions.get(fields["environment"])
        for name in ("launch", "told_launch"):
            fields[name] = fields[name] and _read_launch(fields[name])
        fields["untracked"] = tuple(json.loads(fields["untracked"])) if fields["untracked"] else ()
        # Thousands are read for one answer, and a frozen class's constructor takes most of that time.
        vars(report := cls.__new__(cls)).update(fields)
        return report

    @property
    def whole_launch(self) -> Launch | None:
        return self.told_launch or self.launch

    @property
    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in COUNTS}

    @property
    def ran(self) -> int:
        return self.passed + self.flaky + self.failed

    @property
    def size(self) -> int:
        return self.ran + self.skipped

    @cached_property
    def is_outage(self) -> bool:
        return looks_like_outage(self.failed, self.ran)

    @cached_property
    def machine(self) -> StoredMachine:
        return StoredMachine(self.platform, self.platforms, self.python, self.environment, self.versions)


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
    position: int | None = None  # None in results that were stored before places were
    process: int | None = None

    @property
    def error(self) -> str | None:
        return self.failure.headline if self.failure else None


class History:
    """Reads results, and keeps the reports and failures that they share."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._run = database.connection.execute
        self._versions: dict[int | None, Versions] = {}
        self._is_sqlite = database.is_sqlite
        self._reports: dict[int, StoredReport] = {}
        self._failures: dict[int, Failure] = {}

    @property
    def commits_read(self) -> set[str]:
        return {report.commit_sha for report in self._reports.values() if report.commit_sha}

    def newest_run(self) -> int | None:
        """This clone's own, if it has stored any."""
        newest = select(runs.c.run).join(reports, reports.c.id == runs.c.report).where(~reports.c.is_trial)
        newest = newest.order_by(runs.c.run.desc()).limit(1)
        return self._run(newest.where(~reports.c.is_synced)).scalar() or self._run(newest).scalar()

    def reports_of_run(self, run: int) -> list[StoredReport]:
        return self._select_reports(reports.c.id.in_(select(runs.c.report).where(runs.c.run == run)))

    def report(self, number: int) -> StoredReport:
        return self._select_reports(reports.c.id == number)[0]

    def report_with(self, identity: str) -> StoredReport | None:
        return next(iter(self._select_reports(reports.c.identity == identity)), None)

    def reports_of_commit(self, commit: str) -> list[StoredReport]:
        return self._select_reports(reports.c.commit_sha.startswith(commit, autoescape=True) & ~reports.c.is_trial)

    def reports_numbered(self, numbers: Iterable[int]) -> Mapping[int, StoredReport]:
        """These, and any that were read before."""
        for some in in_parts(set(numbers).difference(self._reports)):
            self._select_reports(reports.c.id.in_(some))
        return self._reports

    def errors_in(self, report: StoredReport) -> list[FailedAttempt]:
        return self._errors_in([report], true())

    def errors_of(self, test: str, among: Sequence[StoredReport]) -> list[FailedAttempt]:
        return self._errors_in(among, tests.c.name == test) if among else []

    def _errors_in(self, among: Sequence[StoredReport], condition: ColumnElement[bool]) -> list[FailedAttempt]:
        known = {report.id: report for report in among}
        columns = (attempts.c.position, tests.c.name, tests.c.is_node_id, attempts.c.outcome, results.c.outcome)
        query = (
            select(attempts.c.report, *columns, attempts.c.culprit, failures.c.digest, *_FAILURE)
            .join_from(attempts, tests, tests.c.id == attempts.c.test)
            .join(results, (results.c.test == attempts.c.test) & (results.c.report == attempts.c.report))
            .join(failures, failures.c.digest == attempts.c.failure)
            .where(attempts.c.report.in_(known), condition)
            .order_by(attempts.c.position)
        )
        found = []
        for report, position, test, is_node_id, outcome, result, culprit, digest, *fields in self._run(query).all():
            failure = self._failures.setdefault(digest, Failure(*fields))
            found.append(FailedAttempt(known[report], position, test, is_node_id, outcome, result, failure, culprit))
        return found

    def results(self, test: str, offset: int, limit: int | None) -> list[StoredResult]:
        """The last to be stored come first."""
        return self._results_in(self._run(_RESULTS, {"name": test, "offset": offset, "limit": limit or _ALL}).all())

    def ran_in(self, report: int, process: int, *, with_skipped: bool = False) -> dict[str, float]:
        """The tests that one process ran, in their order, each with its seconds."""
        # Results are keyed by test, so the way to one report's is through every test.
        query = text(f"""SELECT t.name, coalesce(r.seconds, 0) FROM tests t CROSS JOIN results r
            WHERE r.test = t.id AND r.report = :report AND r.process = :process AND t.is_node_id
                AND (r.outcome != {SKIPPED} OR r.xfail IS NOT NULL OR :with_skipped) ORDER BY r.position""")
        rows = self._run(query, {"report": report, "process": process, "with_skipped": with_skipped})
        return {name: seconds for name, seconds in rows if "::" in name}

    def outcomes_in(self, among: Sequence[StoredReport]) -> dict[int, dict[str, int]]:
        """By report, and then by test."""
        query = text("""SELECT r.report, t.name, r.outcome FROM tests t CROSS JOIN results r
            WHERE r.test = t.id AND r.report BETWEEN :first AND :last AND t.is_node_id""")
        found: dict[int, dict[str, int]] = {report.id: {} for report in among}
        for report, test, outcome in self._run(query, {"first": min(found), "last": max(found)}) if found else ():
            found.get(report, {})[test] = outcome
        return found

    def recent(self, test: str, most: int | None = RECENT) -> list[StoredResult]:
        """The last results that were stored, in the order in which they ran."""
        return sorted(self.results(test, 0, most), key=attrgetter("report.time", "report.id"))

    def recent_of_each(self, names: set[str]) -> Iterator[tuple[str, StoredResult]]:
        """What `recent` gives, with few queries. Each test's come in the order in which they were stored."""
        # Found through the key, so that a test's older results are never read.
        own = results.alias()
        newest_first = select(own.c.report).where(own.c.test == tests.c.id).order_by(own.c.report.desc())
        first = func.coalesce(newest_first.offset(RECENT - 1).limit(1).scalar_subquery(), 0)
        query = (
            select(tests.c.name, *results.c[_RESULT])
            .join_from(tests, results, results.c.test == tests.c.id)
            .where(tests.c.name.in_(bindparam("names")), results.c.report >= first)
            .order_by(results.c.report)
        )
        for some in in_parts(names):
            rows = self._run(query, {"names": some}).all()
            yield from zip((row[0] for row in rows), self._results_in([row[1:] for row in rows]), strict=True)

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

    def _results_in(self, rows: Sequence[Sequence[Any]]) -> list[StoredResult]:
        for some in in_parts({row[5] for row in rows if row[5] not in self._failures} - {None}):
            for digest, *fields in self._run(select(failures.c.digest, *_FAILURE).where(failures.c.digest.in_(some))):
                self._failures[digest] = Failure(*fields)
        known, failure = self.reports_numbered(row[0] for row in rows), self._failures.get
        return [
            StoredResult(known[report], outcome, xfail, is_collateral, seconds, failure(digest), position, process)
            for report, outcome, xfail, is_collateral, seconds, digest, position, process in rows
        ]

    def _select_reports(self, condition: ColumnElement[bool]) -> list[StoredReport]:
        rows: Sequence[Any] = self._run(select(reports).where(condition).order_by(reports.c.id)).all()
        self._versions |= read_environments(
            self.database.connection, {row.environment for row in rows} - self._versions.keys()
        )
        found = [StoredReport.of_row(row, self._versions) for row in rows]
        self._reports |= {report.id: report for report in found}
        return found


def at_or_below(test: str, is_sqlite: bool) -> ColumnElement[bool]:
    if test == WHOLE_SUITE:
        return true()
    name: Any = tests.c.name if is_sqlite else tests.c.name.collate("C")
    if test.endswith("]"):
        return tests.c.name == test
    boundaries = ("[", "::") if "::" in test else ("/", "::")
    ranges = ((name >= test + one) & (name < test + one[:-1] + chr(ord(one[-1]) + 1)) for one in boundaries)
    return or_(tests.c.name == test, *ranges)
