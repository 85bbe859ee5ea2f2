"""What `sync` takes from the history, and how it puts in what other clones have stored."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from sqlalchemy import func, select, text, update

from reprieve.history.bulk import Inserter
from reprieve.history.database import Database
from reprieve.history.queries import FailedAttempt, History, StoredReport
from reprieve.history.schema import attempts, reports, results, runs, tests
from reprieve.history.storing import UNFINISHED, failure_row
from reprieve.results.outcomes import Failure

# Results are keyed by test, so the way to one report's is through every test.
_RESULTS_OF_A_REPORT = text("""
    SELECT t.name, t.is_node_id, outcome, attempts, seconds, is_collateral, xfail, position, process
    FROM tests t CROSS JOIN results r WHERE r.test = t.id AND r.report = :report""")
_GAINS_ITS_PLACE = """(test, report) DO UPDATE
    SET position = excluded.position, process = excluded.process, seconds = coalesce(results.seconds, excluded.seconds)
    WHERE results.position IS NULL AND excluded.position IS NOT NULL"""


class OwnResult(NamedTuple):
    """How one test ended in a report that this clone stored."""

    test: str
    is_node_id: bool
    outcome: int
    attempts: int
    seconds: float | None
    is_collateral: bool
    xfail: int | None
    position: int | None
    process: int | None


class OwnReport(NamedTuple):
    """All that is stored of one report, but for its metrics."""

    report: StoredReport
    results: list[OwnResult]
    errors: list[FailedAttempt]


class KnownReport(NamedTuple):
    """A report that the history has."""

    id: int
    is_synced: bool
    is_pruned: bool
    is_dirty: bool
    is_stand_in: bool
    launch: str | None
    run: int


def known_reports(database: Database) -> dict[str, KnownReport]:
    """By identity, oldest first."""
    run = select(func.min(runs.c.run)).where(runs.c.report == reports.c.id).scalar_subquery()
    facts = (*reports.c["id", "is_synced", "is_pruned", "is_dirty"], reports.c.problem == UNFINISHED, reports.c.launch)
    rows = database.connection.execute(select(reports.c.identity, *facts, run).order_by(reports.c.id))
    return {row[0]: KnownReport._make(row[1:]) for row in rows}


def own_reports(database: Database, numbers: Iterable[int]) -> Iterator[OwnReport]:
    history = History(database)
    for number in numbers:
        report, rows = history.report(number), database.connection.execute(_RESULTS_OF_A_REPORT, {"report": number})
        yield OwnReport(report, list(map(OwnResult._make, rows)), history.errors_in(report))


def tests_that_failed_here(database: Database) -> set[str]:
    own = select(attempts.c.test).where(attempts.c.report.in_(select(reports.c.id).where(~reports.c.is_synced)))
    return set(database.connection.scalars(select(tests.c.name).where(tests.c.id.in_(own))))


class Importer:
    """Adds rows from elsewhere, within the caller's transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._run = database.connection.execute
        if database.is_sqlite:
            database.connection.exec_driver_sql("PRAGMA main.cache_size = -64000")  # in KB

    def add_reports(self, rows: Sequence[Mapping[str, object]], run_names: Sequence[str]) -> None:
        """Those with the same name of a run become one run. Runs are numbered in the order in which they end."""
        if not rows:
            return
        Inserter(self._database, "reports", list(rows[0])).add_all(row.values() for row in rows)
        ids = dict(self._run(select(reports.c.identity, reports.c.id).where(reports.c.is_synced)).all())
        first = (self._run(select(func.max(runs.c.run))).scalar() or 0) + 1
        numbers = dict(zip(reversed(dict.fromkeys(reversed(run_names))), count(first)))
        pairs = ((numbers[name], ids[row["identity"]]) for row, name in zip(rows, run_names, strict=True))
        Inserter(self._database, "runs", ("run", "report")).add_all(pairs)

    def set_launch(self, report: int, launch: str | None) -> None:
        self._run(update(reports).where(reports.c.id == report).values(launch=launch))

    def add_tests(self, is_node_id: Mapping[str, bool]) -> dict[str, int]:
        """Returns the id of every test."""
        known = set(self._run(select(tests.c.name)).scalars())
        new = (pair for pair in is_node_id.items() if pair[0] not in known)
        Inserter(self._database, "tests", ("name", "is_node_id")).add_all(new)
        return dict(self._run(select(tests.c.name, tests.c.id)).all())

    def add_failures(self, failures: Iterable[Failure]) -> dict[Failure, object]:
        """Returns their digests."""
        rows = {one: failure_row(one) | {"timed_out": one.timed_out} for one in failures}
        inserter = Inserter(self._database, "failures", list(failure_row(Failure("", ""))), "DO NOTHING")
        inserter.add_all(row.values() for row in rows.values())
        return {one: row["digest"] for one, row in rows.items()}

    def results(self) -> Inserter:
        """It takes all the table's columns. A row that is there stays as it is, but may gain its place in the run."""
        return Inserter(self._database, "results", results.c.keys(), _GAINS_ITS_PLACE)

    def plain_results(self, *columns: str) -> Inserter:
        """The same for those with one attempt and no error. It takes a test, a report, an outcome and `columns`."""
        usual = {"attempts": "1", "is_collateral": "FALSE"}
        return Inserter(self._database, "results", ("test", "report", "outcome", *columns), _GAINS_ITS_PLACE, usual)

    def attempts(self) -> Inserter:
        return Inserter(self._database, "attempts", attempts.c.keys())
