"""What each sweep found on its leg, from which `sweep --combine` makes one edit."""

import json
from typing import NamedTuple

from sqlalchemy import insert, select

from reprieve.history.database import Database
from reprieve.history.environments import add_environment, read_environments
from reprieve.history.schema import sweeps
from reprieve.machine.scopes import Versions


class Finding(NamedTuple):
    """One sweep's word on one line. It holds no failure's text."""

    line: str  # as it stood
    decision: str
    tests: list[str]  # that rely on the line there
    cleared: dict[str, str]  # those that may run there again, each with its route
    is_changed: bool  # the sweep would edit the line
    is_rehearsed: bool = False


class StoredSweep(NamedTuple):
    """One sweep that ran to its end."""

    time: float
    code: str  # a fingerprint of the tracked files
    platform: str
    platforms: str
    versions: Versions
    findings: list[Finding]


def add_sweep(database: Database, sweep: StoredSweep) -> None:
    row = {name: getattr(sweep, name) for name in ("time", "code", "platform", "platforms")}
    with database.writing() as connection:
        row |= {"environment": add_environment(connection, sweep.versions), "findings": json.dumps(sweep.findings)}
        connection.execute(insert(sweeps).values(row))


def sweeps_of(database: Database, code: str | None = None, since: float = 0) -> list[StoredSweep]:
    """Oldest first. By default, of any code."""
    query = select(sweeps).where(sweeps.c.time >= since).order_by(sweeps.c.time)
    rows = database.connection.execute(query if code is None else query.where(sweeps.c.code == code)).all()
    versions = read_environments(database.connection, (row.environment for row in rows))
    return [
        StoredSweep(
            row.time,
            row.code,
            row.platform,
            row.platforms,
            versions[row.environment],
            [Finding(*one) for one in json.loads(row.findings)],
        )
        for row in rows
    ]
