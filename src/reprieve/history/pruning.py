"""Dropping old detail while every count stays."""

from collections.abc import Iterable

from sqlalchemy import Column, Integer, MetaData, Table, insert, select, text, true

from reprieve.history.database import Database
from reprieve.history.queries import at_or_below
from reprieve.history.schema import tests
from reprieve.waivers.ids import WHOLE_SUITE

_SPARED = Table("spared", MetaData(), Column("test", Integer), prefixes=["TEMPORARY"])


# A waived test's last failure in an ordinary run keeps its company, which trials replay.
_COMPANY = """SELECT max(r.report) FROM spared s JOIN results r ON r.test = s.test JOIN reports p ON p.id = r.report
    WHERE r.failure IS NOT NULL AND r.position > r.process AND NOT p.is_trial GROUP BY r.test, p.platform"""
_OLD = f"""report IN (SELECT id FROM reports WHERE time < :before EXCEPT {_COMPANY})
    AND test NOT IN (SELECT test FROM spared)"""


_STEPS = (
    f"""INSERT INTO totals (test, platform, outcome, count)
        SELECT test, platform, outcome, count(*) FROM results JOIN reports ON reports.id = results.report
        WHERE {_OLD} GROUP BY test, platform, outcome
        ON CONFLICT (test, platform, outcome) DO UPDATE SET count = totals.count + excluded.count""",
    f"DELETE FROM results WHERE {_OLD}",
    f"DELETE FROM attempts WHERE {_OLD}",
    "DELETE FROM failures WHERE digest IN (SELECT digest FROM failures EXCEPT SELECT failure FROM attempts)",
    "DELETE FROM stage_runs WHERE pipeline IN (SELECT id FROM pipelines WHERE time < :before)",
    # The report's own row stays: it has its counts, and keeps the same file from being taken again.
    "UPDATE reports SET is_pruned = TRUE WHERE time < :before AND NOT is_pruned",
)


def prune(database: Database, before: float, waived: Iterable[str], *, apply: bool) -> tuple[int, int]:
    """How many reports have results older than `before`, and how many results. With `apply`, those go.

    The tests at or below `waived` keep theirs, or the release rule would forget their lost rounds.
    """
    count = f"SELECT count(DISTINCT report), count(*) FROM results WHERE {_OLD}"
    with database.writing() as connection:
        _SPARED.create(connection)
        for test in set(waived):
            wanted = true() if test == WHOLE_SUITE else at_or_below(test, database.is_sqlite)
            connection.execute(insert(_SPARED).from_select(["test"], select(tests.c.id).where(wanted)))
        reports, results = connection.execute(text(count), {"before": before}).one()
        if apply and reports:
            for step in _STEPS:
                connection.execute(text(step), {"before": before})
        _SPARED.drop(connection)
    if apply and reports and database.is_sqlite:
        database.connection.exec_driver_sql("VACUUM")  # or the file never shrinks
    return reports, results
