"""The rows that the release rule works from: a test's whole record, and its releases."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import insert, or_, select

from reprieve.history.database import Database
from reprieve.history.queries import at_or_below
from reprieve.history.schema import releases, reports, results, tests

EVERYWHERE = "*"  # the platform of a release by hand


class Row(NamedTuple):
    """One result of one test."""

    outcome: int
    xfail: int | None
    failure: int | None
    is_collateral: bool
    seconds: float | None
    time: float
    is_trial: bool
    commit_sha: str | None
    is_dirty: bool
    code: str | None
    branch: str | None
    platform: str
    platforms: str
    # Of the whole report.
    passed: int
    failed: int
    flaky: int
    only_measures: bool


class StoredRelease(NamedTuple):
    test: str
    platform: str
    time: float
    commit_sha: str | None
    route: str
    line: str
    ways: str


def whole_record(database: Database, test: str) -> list[Row]:
    """Oldest first."""
    columns = [results.c[name] if name in results.c else reports.c[name] for name in Row._fields]
    query = (
        select(*columns)
        .join_from(results, reports, reports.c.id == results.c.report)
        .where(results.c.test == select(tests.c.id).where(tests.c.name == test).scalar_subquery())
        .order_by(reports.c.time, reports.c.id)
    )
    return [Row(*row) for row in database.connection.execute(query)]


def tests_below(database: Database, ids: Iterable[str]) -> list[str]:
    wanted = or_(*(at_or_below(one, database.is_sqlite) for one in ids))
    return list(database.connection.scalars(select(tests.c.name).where(wanted, tests.c.is_node_id)))


def is_empty(database: Database) -> bool:
    return database.connection.scalar(select(reports.c.id).limit(1)) is None


def releases_of(database: Database, test: str) -> list[StoredRelease]:
    """Oldest first."""
    query = select(*(releases.c[name] for name in StoredRelease._fields)).where(releases.c.test == test)
    return [StoredRelease(*row) for row in database.connection.execute(query.order_by(releases.c.id))]


def add_releases(database: Database, released: Iterable[StoredRelease]) -> None:
    if rows := [one._asdict() for one in released]:
        with database.writing() as connection:
            connection.execute(insert(releases), rows)
