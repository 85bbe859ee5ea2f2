"""What replaying a test's failure has shown."""

import json
from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, insert, select

from reprieve.history.bulk import in_parts
from reprieve.history.database import Database
from reprieve.history.schema import reproductions
from reprieve.results.conditions import Launch
from reprieve.text import capped


class Dependence(StrEnum):
    """What a failure depends on."""

    ALONE = "alone"  # nothing
    POLLUTED = "polluted"  # other tests that run in its process
    NEEDS_SETUP = "needs_setup"  # it fails alone, and passes after other tests
    POLLUTES = "pollutes"  # it passes, and makes another test fail
    FLAKY = "flaky"  # chance: the same command does not always fail


class Reproduction(NamedTuple):
    """A way to see one test's failure."""

    test: str
    kind: Dependence
    tests: tuple[str, ...]  # the fewest that are known to fail, in the order in which they run
    launch: Launch
    hash_seed: int
    needs: tuple[str, ...] = ()  # the tests that must run first; or, if it pollutes, its victim
    platform: str = ""
    time: float = 0
    commit_sha: str | None = None

    @property
    def others(self) -> list[str]:
        return [test for test in self.tests if test != self.test]

    @property
    def summary(self) -> str:
        if self.kind is Dependence.POLLUTED:
            return f"it passes alone, and is polluted by {_some(self.others)}"
        if self.kind is Dependence.NEEDS_SETUP:
            return f"it fails alone, and passes only after {_some(self.needs)}"
        if self.kind is Dependence.POLLUTES:
            return f"it passes, and then breaks {_some(self.needs)}"
        return "it fails alone" if self.kind is Dependence.ALONE else "it is flaky: the same command may also pass"


def add_reproduction(database: Database, found: Reproduction) -> None:
    texts = {"tests": json.dumps(found.tests), "needs": json.dumps(found.needs), "launch": found.launch.as_json()}
    with database.writing() as connection:
        connection.execute(insert(reproductions).values(found._asdict() | texts))


def all_reproductions(database: Database, condition: ColumnElement[bool] | None = None) -> Iterator[Reproduction]:
    """Oldest first."""
    query = select(*reproductions.c[Reproduction._fields]).order_by(*reproductions.c["time", "id"])
    rows = database.connection.execute(query if condition is None else query.where(condition))
    for test, kind, order, launch, seed, needs, *rest in rows.all():
        order, needs = tuple(json.loads(order)), tuple(json.loads(needs))
        yield Reproduction(test, Dependence(kind), order, Launch.from_json(launch), seed, needs, *rest)


def latest_reproductions(database: Database, tests: Collection[str]) -> dict[str, Reproduction]:
    conditions = (reproductions.c.test.in_(some) for some in in_parts(tests))
    return {one.test: one for condition in conditions for one in all_reproductions(database, condition)}


def known_pollutions(database: Database) -> dict[str, Reproduction]:
    """By victim."""
    kinds = (Dependence.POLLUTED, Dependence.POLLUTES)
    tests = set(database.connection.scalars(select(reproductions.c.test).where(reproductions.c.kind.in_(kinds))))
    latest = (one for one in latest_reproductions(database, tests).values() if one.kind in kinds)
    return {one.needs[0] if one.kind is Dependence.POLLUTES else one.test: one for one in latest}


def _some(tests: Collection[str]) -> str:
    return ", ".join(capped(list(tests), 3))
