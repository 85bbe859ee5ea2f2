"""What the release rule asks besides a test's results: which tests a line has, and their releases."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import insert, or_, select

from reprieve.history.database import Database
from reprieve.history.queries import at_or_below
from reprieve.history.schema import releases, reports, tests

EVERYWHERE = "*"  # the platform of a release by hand


class StoredRelease(NamedTuple):
    """One test that was taken off the list on one platform."""

    test: str
    platform: str
    time: float
    commit_sha: str | None
    route: str
    line: str
    ways: str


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
