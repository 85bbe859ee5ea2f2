"""What the release rule asks besides a test's results: which tests a line has, their releases and their replays."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, insert, or_, select

from reprieve.history.database import Database
from reprieve.history.queries import at_or_below
from reprieve.history.schema import releases, reports, tests

PAROLE = "parole"  # as the route of a release
EVERYWHERE = "*"  # the platform of a release by hand
_IDS_IN_A_QUERY = 100  # SQLite limits the depth of an expression


class StoredRelease(NamedTuple):
    """One test that was taken off the list on one platform."""

    test: str
    platform: str
    time: float
    commit_sha: str | None
    route: str
    line: str
    ways: str


_ALL_RELEASES = select(*releases.c[StoredRelease._fields]).order_by(releases.c.time, releases.c.id)
_RELEASES = _ALL_RELEASES.where(releases.c.test == bindparam("test"))


def tests_below(database: Database, ids: Iterable[str]) -> list[str]:
    conditions, found = [at_or_below(one, database.is_sqlite) for one in ids], list[str]()
    for start in range(0, len(conditions), _IDS_IN_A_QUERY):
        wanted = or_(*conditions[start : start + _IDS_IN_A_QUERY])
        found += database.connection.scalars(select(tests.c.name).where(wanted, tests.c.is_node_id))
    return list(dict.fromkeys(found))


def is_empty(database: Database) -> bool:
    return database.connection.scalar(select(reports.c.id).limit(1)) is None


def released_tests(database: Database) -> set[str]:
    return set(database.connection.scalars(select(releases.c.test).distinct()))


def releases_of(database: Database, test: str) -> list[StoredRelease]:
    """Oldest first."""
    return [one for one in releases_and_paroles_of(database, test) if one.route != PAROLE]


def releases_and_paroles_of(database: Database, test: str) -> list[StoredRelease]:
    return [StoredRelease(*row) for row in database.connection.execute(_RELEASES, {"test": test})]


def all_releases(database: Database) -> list[StoredRelease]:
    return [StoredRelease(*row) for row in database.connection.execute(_ALL_RELEASES)]


def add_releases(database: Database, released: Iterable[StoredRelease]) -> None:
    if rows := [one._asdict() for one in released]:
        with database.writing() as connection:
            connection.execute(insert(releases), rows)
